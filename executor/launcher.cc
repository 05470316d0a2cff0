#include "executor/launcher.h"

#include "ir/tensor.h"
#include "kernels/cpu/module.h"
#include "kernels/gpu/module.h"

namespace tuneyard {
namespace {

class CpuLauncher final : public Launcher {
 public:
  explicit CpuLauncher(const Path& binary)
      : module_(binary),
        scratch_(Tensor::allocate(ScalarType::UInt8, {module_.scratch_bytes() + 1})) {}

  std::optional<int> run(const std::vector<void*>& tensors) override {
    return module_.run(tensors.data(), scratch_.data, pool_);
  }

 private:
  cpu::Module module_;
  Tensor scratch_;
  cpu::ThreadPool pool_;
};

class GpuLauncher final : public Launcher {
 public:
  GpuLauncher(const Path& binary, const Kernel& kernel, const gpu::Gpu& gpu)
      : context_(gpu.open()),
        module_(*context_, binary),
        scratch_(context_->allocate(module_.scratch_bytes() + 1)),
        input_count_(kernel.input_count) {
    for (int id = 0; id < kernel.argument_count(); ++id) {
      sizes_.push_back(kernel.tensors[id].bytes());
      addresses_.push_back(memory_.emplace_back(context_->allocate(sizes_.back())).get());
    }
  }

  std::optional<int> run(const std::vector<void*>& tensors) override {
    context_->activate();
    for (int id = 0; id < input_count_; ++id)
      context_->upload(addresses_[id], tensors[id], sizes_[id]);
    module_.enqueue(addresses_, scratch_.get());
    if (const auto fault = module_.finish()) return fault;
    for (int id = input_count_; id < count_of(tensors); ++id)
      context_->download(tensors[id], addresses_[id], sizes_[id]);
    return std::nullopt;
  }

 private:
  std::unique_ptr<gpu::Context> context_;
  gpu::Module module_;
  gpu::Handle scratch_;
  int input_count_;
  std::vector<gpu::Handle> memory_;
  std::vector<void*> addresses_;
  Shape sizes_;
};

}  // namespace

std::unique_ptr<Launcher> load_on_cpu(const Path& binary) {
  return std::make_unique<CpuLauncher>(binary);
}

std::unique_ptr<Launcher> load_on_gpu(const Path& binary, const Kernel& kernel,
                                      const gpu::Gpu& gpu) {
  try {
    return std::make_unique<GpuLauncher>(binary, kernel, gpu);
  } catch (const std::bad_alloc&) {
    throw Error("{} has too little free memory for {}", gpu.target.model, kernel.name);
  }
}

}  // namespace tuneyard
