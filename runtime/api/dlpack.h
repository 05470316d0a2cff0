// DLPack's tensors in our own terms. All of these throw InputError.
#pragma once

#include <optional>

#include "executor/argument.h"
#include "tuneyard/tensors.h"

namespace tuneyard::tc {

DLDataType to_dlpack(ScalarType type);

/// Pinned memory counts as the CPU's, and managed memory as its GPU's.
DLDevice place_of(const DLTensor& tensor);
/// That of the first which is not on the CPU, else the CPU.
DLDevice place_of(Tensors tensors);
inline bool is_same(DLDevice a, DLDevice b) {
  return a.device_type == b.device_type && a.device_id == b.device_id;
}
std::string backend_of(DLDevice device);
/// As in "cpu" or "cuda:0".
std::string describe(DLDevice device);
DLDevice device_named(const std::string& name);

/// `name` is for messages. Only a scalar may be on the host when `device` is not.
Argument view_of(const DLTensor& tensor, const std::string& name, DLDevice device);

/// The value of a scalar on the host in another type, unless that cannot hold such values.
Scalar converted(const Argument& scalar, const TensorInfo& wanted);

}  // namespace tuneyard::tc
