#include "executor/launcher.h"
#include "kernels/cpu/host_threads.h"
#include "kernels/cpu/module.h"

namespace tuneyard {
namespace {

/// A thread holds on to this much scratch memory between calls.
constexpr int64_t kMostKeptBytes = int64_t{256} << 20;

/// It has no state, so calls need no lock, which a fork could leave taken.
class CpuLauncher final : public Launcher {
 public:
  explicit CpuLauncher(const Path& binary) : module_(binary) {}

  std::optional<int> run(const Kernel& kernel, std::span<const Argument> arguments,
                         const Call& /*call*/) override {
    thread_local std::vector<void*> addresses;
    addresses.clear();
    std::vector<std::pair<int, Tensor>> copies;
    for (int id = 0; const Argument& given : arguments) {
      const TensorInfo& info = kernel.tensors[id];
      addresses.push_back(given.data);
      if (!given.has_strides_of(info) || !given.is_aligned_to(bytes_of(info.type))) {
        const Tensor& copy = copies.emplace_back(id, Tensor::allocate(info)).second;
        if (id < kernel.input_count) copy_elements(given.tensor(), copy);
        addresses.back() = copy.data;
      }
      ++id;
    }
    if (const auto fault = run(addresses)) return fault;
    for (const auto& [id, copy] : copies) {
      if (id >= kernel.input_count) copy_elements(copy, arguments[id].tensor());
    }
    return std::nullopt;
  }

  bool is_threaded() const override { return module_.threads() > 1; }

 private:
  std::optional<int> run(const std::vector<void*>& addresses) const {
    thread_local Tensor kept;
    Tensor passing;
    const int64_t bytes = module_.scratch_bytes();
    Tensor& scratch = bytes > kMostKeptBytes ? passing : kept;
    if (scratch.data == nullptr || scratch.shape[0] < bytes)
      scratch = Tensor::allocate(ScalarType::UInt8, {bytes + 1});
    return module_.run(addresses.data(), scratch.data, cpu::run_on_host_threads, nullptr);
  }

  cpu::Module module_;
};

}  // namespace

std::unique_ptr<Launcher> load_on_cpu(const Path& binary) {
  return std::make_unique<CpuLauncher>(binary);
}

}  // namespace tuneyard
