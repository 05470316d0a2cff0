// Tuneyard's C++ API on at::Tensor: Tuneyard::torch. It is all in this header, so that it is built
// against the LibTorch of the program that uses it. The rest is as in tuneyard/runtime.h.
#pragma once

#include <ATen/DLConvertor.h>
#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "tuneyard/runtime.h"

namespace tuneyard::aten {

/// Tensors as the functions of `tuneyard::tc` take them. They must outlive it.
class Views {
 public:
  explicit Views(at::TensorList tensors) : views_(tensors.size()) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const at::Tensor& tensor = tensors[i];
      if (!tensor.defined() || tensor.layout() != at::kStrided || !tensor.has_storage() ||
          tensor.is_nested() || tensor.is_neg() || tensor.storage().data() == nullptr)
        throw std::invalid_argument("a kernel takes only plain, strided tensors");
      at::toDLPackNonOwning(tensor, &views_[i]);
    }
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator tc::Tensors() const { return {views_.data(), views_.size()}; }

 private:
  std::vector<DLTensor> views_;
};

/// On a GPU, it runs on PyTorch's current stream, with memory from PyTorch's allocator.
class Executor {
 public:
  Executor(tc::Executor executor, at::Device device)
      : executor_(std::move(executor)), device_(device) {}

  tc::Provenance provenance() const { return executor_.provenance(); }

  std::vector<at::Tensor> allocate_outputs() const {
    std::vector<at::Tensor> outputs;
    outputs.reserve(executor_.outputs().size());
    for (const tc::TensorSpec& spec : executor_.outputs())
      outputs.push_back(
          at::empty(spec.shape, at::device(device_).dtype(at::toScalarType(spec.type))));
    return outputs;
  }

  /// Both return `outputs`, or new tensors if there are none.
  std::vector<at::Tensor> run(at::TensorList inputs, at::TensorList outputs = {}) const {
    for (const at::Tensor& output : outputs) {
      if (output.defined() && output.requires_grad() && c10::GradMode::is_enabled())
        throw std::invalid_argument("an output that requires a gradient cannot be written to");
    }
    std::vector<at::Tensor> results = call(&tc::Executor::run, inputs, outputs);
    for (const at::Tensor& output : outputs) {
      if (!output.is_inference()) output.unsafeGetTensorImpl()->bump_version();
    }
    return results;
  }
  std::vector<at::Tensor> unchecked_run(at::TensorList inputs, at::TensorList outputs = {}) const {
    return call(&tc::Executor::unchecked_run, inputs, outputs);
  }

 private:
  std::vector<at::Tensor> call(decltype(&tc::Executor::run) method, at::TensorList inputs,
                               at::TensorList given) const {
    std::vector<at::Tensor> outputs = given.empty() ? allocate_outputs() : given.vec();
    at::get_num_threads();  // Which tells OpenMP of that number, on a new thread.
    at::Tensor workspace;
    tc::Stream stream;
    if (!device_.is_cpu()) {
      stream.handle =
          c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).native_handle();
      stream.allocate = [&](int64_t bytes) {
        workspace = at::empty({bytes}, at::device(device_).dtype(at::kByte));
        return workspace.data_ptr();
      };
    }
    (executor_.*method)(Views(inputs), Views(outputs), stream);
    return outputs;
  }

  tc::Executor executor_;
  at::Device device_;
};

inline Executor compile(const std::string& source, const std::string& entry, at::TensorList inputs,
                        const tc::MappingOptions& options, const tc::Settings& settings = {},
                        const tc::Watcher& watcher = {}) {
  tc::Executor executor = tc::compile(source, entry, Views(inputs), options, settings, watcher);
  at::Device device = at::kCPU;
  for (const at::Tensor& input : inputs) device = input.is_cpu() ? device : input.device();
  return {std::move(executor), device};
}

inline tc::Result tune(const std::string& source, const std::string& entry, at::TensorList inputs,
                       const tc::MappingOptions& start = "default",
                       const tc::TunerConfig& config = {}, const tc::Settings& settings = {},
                       const tc::Watcher& watcher = {}) {
  return tc::tune(source, entry, Views(inputs), start, config, settings, watcher);
}

inline tc::Result query(const std::string& source, const std::string& entry, at::TensorList inputs,
                        const tc::Settings& settings = {}) {
  return tc::query(source, entry, Views(inputs), settings);
}

}  // namespace tuneyard::aten
