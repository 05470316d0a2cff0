// Python's tensors, by way of DLPack's exchange API, so that nothing here is built against PyTorch.
#pragma once

#include "python/bindings/bindings.h"
#include "tuneyard/executor.h"
#include "tuneyard/model.h"

namespace tuneyard::python {

/// Views of a tuple or a list of tensors and numbers, which it keeps alive. It needs the GIL,
/// except for `tensors`, and throws std::invalid_argument.
class Views {
 public:
  /// `what` is "input", "output" or "argument". `is_checked` refuses tensors whose memory is not
  /// their value.
  Views(nb::handle sequence, const char* what, bool is_checked = true);

  tc::Tensors tensors() const { return {views_.data(), views_.size()}; }
  const nb::tuple& objects() const { return objects_; }

  /// The first tensor that is on `device`, if that is a GPU and any is.
  nb::handle first_on(DLDevice device) const;

 private:
  nb::tuple objects_;
  std::vector<DLTensor> views_;
  std::vector<int64_t> numbers_;
};

bool is_tensor(nb::handle object);

/// An uninitialised tensor on the device of `like`, or on the CPU if that is null.
nb::object allocate(nb::handle like, std::span<const int64_t> shape, DLDataType type);

/// PyTorch's tensor on the same memory, which keeps its owner alive.
nb::object adopt(tt::OwnedTensor tensor);

/// The stream on which the library of `tensor` now queues work for `device`.
void* current_stream(nb::handle tensor, DLDevice device);

/// PyTorch tells OpenMP of `set_num_threads` on each thread, when that first asks.
void adopt_thread_count();

/// Quick, and false unless something is watching PyTorch's operators.
bool may_be_traced();

/// Whether autograd would record an operator of these tensors and numbers.
bool wants_gradients(const nb::tuple& inputs);

nb::handle torch_type(DLDataType type);
/// Throws std::invalid_argument if kernels do not take it.
DLDataType from_torch_type(nb::handle dtype);

}  // namespace tuneyard::python
