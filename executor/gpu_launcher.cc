#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "executor/gpu_copier.h"
#include "ir/bounded.h"
#include "kernels/gpu/lowered.h"
#include "kernels/gpu/module.h"
#include "support/fork.h"

namespace tuneyard {
namespace {

constexpr int64_t kWorkspaceAlignment = 256;

/// Where things lie in a call's workspace, which starts with the kernel's own scratch memory.
struct Workspace {
  int64_t bytes = 0;
  std::optional<int64_t> fault;
  std::vector<std::pair<int, int64_t>> copies;  // An argument's number, and its place.

  int64_t reserve(int64_t more) {
    return std::exchange(bytes, bytes + round_up(more, kWorkspaceAlignment));
  }
};

/// What lives on the device.
struct DeviceState {
  std::unique_ptr<gpu::Context> context;
  std::optional<gpu::Module> module;
  std::optional<GpuCopier> copier;
  /// By stream. Memory that was outgrown stays, since a graph or a queued call may use it.
  std::map<std::pair<void*, std::thread::id>, std::vector<std::pair<int64_t, gpu::Handle>>> memory;
};

struct Abandoned {
  std::mutex mutex;
  std::vector<std::unique_ptr<DeviceState>> all;
};

class GpuLauncher final : public Launcher {
 public:
  GpuLauncher(const Path& binary, const Kernel& kernel, const gpu::Gpu& gpu, Compile builder)
      : model_(gpu.target.model),
        builder_(std::move(builder)),
        may_fault_(std::ranges::any_of(compiled_form(kernel).statements, gpu::has_checks,
                                       &Statement::value)),
        numbers_{kernel.input_count, compiled_form(kernel).input_count},
        own_(std::make_unique<DeviceState>(DeviceState{gpu.attach()})),
        context_(*own_->context) {
    const gpu::ContextScope scope(context_, nullptr);
    module_ = &own_->module.emplace(context_, binary);
  }
  GpuLauncher(const GpuLauncher&) = delete;
  GpuLauncher& operator=(const GpuLauncher&) = delete;

  // A graph may launch the kernel at any later time, and a forked child cannot use the driver. A
  // program with an allocator, such as PyTorch, may be capturing now, which freeing would spoil.
  ~GpuLauncher() override {
    if (manages_memory_ && !was_captured_ && fork_depth() == depth_ && unload()) return;
    auto& abandoned = of_this_process<Abandoned>();
    const std::lock_guard lock(abandoned.mutex);
    abandoned.all.push_back(std::move(own_));
  }

  std::optional<int> run(const Kernel& kernel, std::span<const Argument> arguments,
                         const Call& call) override {
    if (fork_depth() != depth_) throw Error("a GPU cannot be used after a fork; spawn instead");
    const Workspace workspace = plan(kernel, arguments, call);
    // Before the lock is taken, since an allocator may need one of its own, such as Python's.
    void* memory = workspace.bytes > 0 && call.allocate != nullptr
                       ? (*call.allocate)(workspace.bytes)
                       : nullptr;
    const std::lock_guard lock(turn_);
    const gpu::ContextScope scope(context_, call.stream);
    const bool is_captured = context_.is_capturing();
    was_captured_ = was_captured_ || is_captured;
    manages_memory_ = manages_memory_ || call.allocate == nullptr;
    try {
      if (workspace.bytes > 0 && memory == nullptr)
        memory = kept_memory(call.stream, workspace.bytes, is_captured);
      return enqueue(kernel, arguments, workspace, static_cast<std::byte*>(memory), is_captured);
    } catch (const std::bad_alloc&) {
      throw Error("{} has too little free memory for {}", model_, kernel.name);
    }
  }

  // A tensor in host memory is copied anyway, and had better leave its gaps behind.
  bool takes_stride(const Argument& given, int64_t stride, int64_t widest) const override {
    return given.is_on_gpu && stride <= gpu::kMostStrideGrowth * widest;
  }

  bool is_capturing(void* stream) override {
    const std::lock_guard lock(turn_);
    const gpu::ContextScope scope(context_, stream);
    return context_.is_capturing();
  }

 private:
  bool unload() {
    try {
      const gpu::ContextScope scope(context_, nullptr);
      // Freeing memory waits for the device, so the code goes last.
      own_->memory.clear();
      own_->module.reset();
      own_->copier.reset();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  Workspace plan(const Kernel& kernel, std::span<const Argument> arguments,
                 const Call& call) const {
    Workspace workspace;
    workspace.reserve(module_->scratch_bytes());
    if (may_fault_ && call.is_checked) workspace.fault = workspace.reserve(sizeof(int));
    for (int id = 0; const Argument& given : arguments) {
      const TensorInfo& info = kernel.tensors[id];
      const bool is_number = id >= numbers_.begin && id < numbers_.end;
      if (!is_number && (!given.is_on_gpu || !given.has_strides_of(info) ||
                         !given.is_aligned_to(gpu::kVectorBytes)))
        workspace.copies.emplace_back(id, workspace.reserve(info.bytes()));
      ++id;
    }
    return workspace;
  }

  void* kept_memory(void* stream, int64_t bytes, bool is_captured) {
    auto& kept = own_->memory[{stream, gpu::thread_of(stream)}];
    if (kept.empty() || kept.back().first < bytes) {
      if (is_captured)
        throw InputError(
            "make this call once on the stream before capturing it, or give an "
            "allocator");
      // Sizes that grow from call to call must not leave memory behind at each.
      if (!kept.empty() && numbers_.extent() > 0)
        bytes = std::max(bytes, kept.back().first / 2 * 3);
      kept.emplace_back(bytes, context_.allocate(bytes));
    }
    return kept.back().second.get();
  }

  GpuCopier& copier(bool is_captured) {
    if (own_->copier) return *own_->copier;
    if (is_captured)
      throw InputError(
          "a tensor needs a copy for its layout; make this call once before capturing");
    return own_->copier.emplace(context_, builder_);
  }

  void copy_in(const Argument& given, const TensorInfo& info, const Argument& place,
               bool is_captured) {
    if (given.is_on_gpu) {
      copier(is_captured).enqueue(given, place);
    } else if (given.shape.empty()) {
      std::array<uint32_t, 2> words{};
      std::memcpy(words.data(), given.data, bytes_of(given.type));
      for (int at = 0; at < bytes_of(given.type); at += 4)
        context_.set_word(place.data + at, words.at(at / 4));
    } else {
      const Tensor packed = given.has_strides_of(info) ? given.tensor() : Tensor::allocate(info);
      if (packed.data != given.data) copy_elements(given.tensor(), packed);
      context_.upload(place.data, packed.data, info.bytes());
    }
  }

  void copy_out(const Argument& place, const TensorInfo& info, const Argument& given,
                bool is_captured) {
    if (given.is_on_gpu) {
      copier(is_captured).enqueue(place, given);
      return;
    }
    const Tensor packed = given.has_strides_of(info) ? given.tensor() : Tensor::allocate(info);
    context_.download(packed.data, place.data, info.bytes());
    if (packed.data != given.data) copy_elements(packed, given.tensor());
  }

  std::optional<int> enqueue(const Kernel& kernel, std::span<const Argument> arguments,
                             const Workspace& workspace, std::byte* memory, bool is_captured) {
    const auto place_of = [&](int id, int64_t offset) {
      const TensorInfo& info = kernel.tensors[id];
      return Argument{info.type, info.shape, info.strides.data(), memory + offset, true};
    };
    std::vector<void*> addresses(arguments.size());
    std::ranges::transform(arguments, addresses.begin(), &Argument::data);
    for (int64_t id = numbers_.begin; id < numbers_.end; ++id)
      addresses[id] = gpu::by_value(load_scalar(arguments[id].data, arguments[id].type).integer);
    for (const auto& [id, offset] : workspace.copies) {
      addresses[id] = memory + offset;
      if (id < kernel.input_count)
        copy_in(arguments[id], kernel.tensors[id], place_of(id, offset), is_captured);
    }
    void* fault = workspace.fault && !is_captured ? memory + *workspace.fault : nullptr;
    if (fault != nullptr) context_.set_word(fault, 0);
    module_->enqueue(addresses, memory, fault);
    if (fault != nullptr) {
      int tensor = 0;
      context_.download(&tensor, fault, sizeof tensor);
      if (tensor != 0) return tensor - 1;
    }
    for (const auto& [id, offset] : workspace.copies) {
      if (id >= kernel.input_count)
        copy_out(place_of(id, offset), kernel.tensors[id], arguments[id], is_captured);
    }
    return std::nullopt;
  }

  std::string model_;
  Compile builder_;
  bool may_fault_;
  Range numbers_;  // The inputs that bounds add.
  int depth_ = fork_depth();
  std::mutex turn_;
  std::unique_ptr<DeviceState> own_;
  gpu::Context& context_;
  gpu::Module* module_ = nullptr;
  bool was_captured_ = false;
  bool manages_memory_ = false;
};

}  // namespace

std::unique_ptr<Launcher> load_on_gpu(const Path& binary, const Kernel& kernel, const gpu::Gpu& gpu,
                                      Compile builder) {
  try {
    return std::make_unique<GpuLauncher>(binary, kernel, gpu, std::move(builder));
  } catch (const std::bad_alloc&) {
    throw Error("{} has too little free memory for {}", gpu.target.model, kernel.name);
  }
}

}  // namespace tuneyard
