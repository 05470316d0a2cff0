// Tuneyard's C++ API on at::Tensor: Tuneyard::torch. It is all in this header, so that it is built
// against the LibTorch of the program that uses it. The rest is as in tuneyard/runtime.h.
#pragma once

#if __has_include(<torch/headeronly/version.h>)
#include <torch/headeronly/version.h>
#endif
#if !defined(TORCH_VERSION_MAJOR) || TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR < 211
#error "Tuneyard needs LibTorch 2.11 or later"
#endif

#include <ATen/DLConvertor.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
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
          tensor.is_nested() || tensor.is_neg() || tensor.is_conj() ||
          (tensor.storage().data() == nullptr && tensor.numel() > 0))
        throw std::invalid_argument("a kernel or a model takes only plain, strided tensors");
      at::toDLPackNonOwning(tensor, &views_[i]);
    }
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator tc::Tensors() const { return {views_.data(), views_.size()}; }

 private:
  std::vector<DLTensor> views_;
};

/// Kernels and models have no derivative, and a result that silently lacked one would be wrong.
inline void refuse_gradients(at::TensorList inputs) {
  for (const at::Tensor& input : inputs) {
    if (input.defined() && input.requires_grad() && c10::GradMode::is_enabled())
      throw std::invalid_argument(
          "an input requires a gradient, which this call cannot record; detach it, or call under "
          "at::NoGradGuard");
  }
}

/// On a GPU, it runs on PyTorch's current stream, with memory from PyTorch's allocator.
class Executor {
 public:
  Executor(tc::Executor executor, at::Device device)
      : executor_(std::move(executor)), device_(device) {}

  tc::Provenance provenance() const { return executor_.provenance(); }

  std::vector<at::Tensor> alloc_outputs() const { return allocate(executor_.outputs()); }
  /// For a call with `inputs`, whose sizes may be any within the def's bounds.
  std::vector<at::Tensor> alloc_outputs(at::TensorList inputs) const {
    return executor_.has_bounds() ? allocate(executor_.outputs(Views(inputs))) : alloc_outputs();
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
  std::vector<at::Tensor> allocate(const std::vector<tc::TensorSpec>& specs) const {
    std::vector<at::Tensor> outputs;
    outputs.reserve(specs.size());
    for (const tc::TensorSpec& spec : specs)
      outputs.push_back(
          at::empty(spec.shape, at::device(device_).dtype(at::toScalarType(spec.type))));
    return outputs;
  }

  std::vector<at::Tensor> call(decltype(&tc::Executor::run) method, at::TensorList inputs,
                               at::TensorList given) const {
    refuse_gradients(inputs);
    std::vector<at::Tensor> outputs = given.empty() ? alloc_outputs(inputs) : given.vec();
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

/// An artifact's models, called with flat inputs in the order that they were captured in. Copies
/// share them. Safe from several threads.
class Model {
 public:
  explicit Model(tt::Artifact artifact) : artifact_(std::move(artifact)) {}

  const tt::Artifact& artifact() const { return artifact_; }

  /// The one whose signature the inputs have. Throws std::invalid_argument if there is none.
  const tt::Model& model_for(at::TensorList inputs) const {
    const Views views(inputs);
    for (const tt::Model& model : artifact_.models) {
      if (model.takes(views)) return model;
    }
    std::string given;
    for (const at::Tensor& input : inputs)
      given += c10::str(given.empty() ? "" : ", ", input.scalar_type(), input.sizes(), " on ",
                        input.device());
    throw std::invalid_argument(
        "the artifact has no model for the inputs (" + given + ")" +
        (artifact_.models.empty()
             ? ""
             : "; of its first, " + artifact_.models[0].complaint_about(views)));
  }

  /// Returns the flat outputs. On a GPU it runs on PyTorch's current
  /// stream, with memory from PyTorch's allocator.
  std::vector<at::Tensor> run(at::TensorList inputs) const {
    refuse_gradients(inputs);
    // With one model, its own refusal says more.
    const tt::Model& model = artifact_.models.size() == 1 ? artifact_.models[0] : model_for(inputs);
    const std::vector<tt::OwnedTensor> made = model.run(Views(inputs));
    for (const int i : model.written_inputs()) {
      if (!inputs[i].is_inference()) inputs[i].unsafeGetTensorImpl()->bump_version();
    }
    std::vector<at::Tensor> results(made.size());
    for (size_t i = 0; i < made.size(); ++i) results[i] = tensor_of(made[i]);

    std::vector<at::Tensor> outputs;
    outputs.reserve(model.outputs().size());
    for (const tt::Output& output : model.outputs(Views(inputs))) {
      using Base = tt::Output::Base;
      at::Tensor base = output.base == Base::Result  ? results[output.index]
                        : output.base == Base::Input ? inputs[output.index].detach()
                                                     : tensor_of(model.weights()[output.index]);
      if (base.strides() != at::IntArrayRef(output.base_strides))
        base = base.new_empty_strided(base.sizes(), output.base_strides).copy_(base);
      outputs.push_back(
          base.as_strided(output.shape, output.strides, base.storage_offset() + output.offset));
    }
    return outputs;
  }

 private:
  static at::Tensor tensor_of(const tt::OwnedTensor& owned) {
    const at::Device device =
        owned.device.device_type == kDLCPU
            ? at::Device(at::kCPU)
            : at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(owned.device.device_id));
    const at::TensorOptions options = at::device(device).dtype(at::toScalarType(owned.type));
    if (!owned.is_libtorchs) {
      return at::from_blob(
          owned.data, owned.shape, owned.strides, [owner = owned.owner](void* /*data*/) {}, options,
          device);
    }
    // The allocator heeds `record_stream` only for a storage of its own.
    const c10::Storage storage(c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(
        static_cast<c10::StorageImpl*>(owned.owner.get())));
    return at::empty({0}, options).set_(storage, 0, owned.shape, owned.strides);
  }

  tt::Artifact artifact_;
};

inline Model load(const std::string& folder, bool refresh = false,
                  const tc::Settings& settings = {}, const tc::Watcher& watcher = {}) {
  return Model(tt::load(folder, refresh, settings, watcher));
}

}  // namespace tuneyard::aten
