#include "runtime/api/dlpack.h"

#include <array>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard::tc {
namespace {

constexpr uint8_t kBoolCode = 6;  // Headers before DLPack 0.8 have no name for it.

/// By ScalarType.
constexpr std::array<DLDataType, 13> kTypes{{{kBoolCode, 8, 1},
                                             {kDLInt, 8, 1},
                                             {kDLInt, 16, 1},
                                             {kDLInt, 32, 1},
                                             {kDLInt, 64, 1},
                                             {kDLUInt, 8, 1},
                                             {kDLUInt, 16, 1},
                                             {kDLUInt, 32, 1},
                                             {kDLUInt, 64, 1},
                                             {kDLFloat, 16, 1},
                                             {kDLBfloat, 16, 1},
                                             {kDLFloat, 32, 1},
                                             {kDLFloat, 64, 1}}};

ScalarType type_of(DLDataType type, const std::string& name) {
  for (size_t i = kTypes.size(); i-- > 0;) {
    if (kTypes[i].code == type.code && kTypes[i].bits == type.bits && type.lanes == 1)
      return static_cast<ScalarType>(i);
  }
  throw InputError("'{}' has a type that kernels do not take, such as a complex or 8-bit float",
                   name);
}

}  // namespace

DLDataType to_dlpack(ScalarType type) { return kTypes.at(static_cast<size_t>(type)); }

DLDevice place_of(const DLTensor& tensor) {
  switch (tensor.device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return {kDLCPU, 0};
    case kDLCUDA:
    case kDLCUDAManaged: return {kDLCUDA, tensor.device.device_id};
    case kDLROCM: return tensor.device;
    default: throw InputError("a tensor is on a device other than the CPU, CUDA and ROCm");
  }
}

DLDevice place_of(Tensors tensors) {
  for (const DLTensor& tensor : tensors) {
    if (const DLDevice place = place_of(tensor); place.device_type != kDLCPU) return place;
  }
  return {kDLCPU, 0};
}

std::string backend_of(DLDevice device) {
  if (device.device_type == kDLCPU) return "cpu";
  return device.device_type == kDLCUDA ? "cuda" : "hip";
}

std::string describe(DLDevice device) {
  if (device.device_type == kDLCPU) return backend_of(device);
  return fmt::format("{}:{}", backend_of(device), device.device_id);
}

DLDevice device_named(const std::string& name) {
  if (name == "cpu") return {kDLCPU, 0};
  return {name.starts_with("cuda") ? kDLCUDA : kDLROCM,
          static_cast<int>(parse_integer(split(name, ':').back()).value_or(0))};
}

Argument view_of(const DLTensor& tensor, const std::string& name, DLDevice device) {
  const DLDevice place = place_of(tensor);
  if (!is_same(place, device) && (tensor.ndim != 0 || place.device_type != kDLCPU))
    throw InputError("'{}' is on {}, but must be on {}", name, describe(place), describe(device));
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr))
    throw InputError("'{}' has no shape", name);
  auto* data = static_cast<std::byte*>(tensor.data);
  return {type_of(tensor.dtype, name),
          {tensor.shape, static_cast<size_t>(tensor.ndim)},
          tensor.strides,
          data != nullptr ? data + tensor.byte_offset : nullptr,
          place.device_type != kDLCPU};
}

Scalar converted(const Argument& scalar, const TensorInfo& wanted) {
  const Scalar value = load_scalar(scalar.data, scalar.type);
  if (is_float(wanted.type)) return convert(value, scalar.type, wanted.type);
  if (is_float(scalar.type))
    throw InputError("'{}' must be {}, but is a float", wanted.name, name_of(wanted.type));
  const Wide whole = widen(value, scalar.type);
  if (whole < lowest_of(wanted.type) || whole > highest_of(wanted.type))
    throw InputError("{} is not a value for '{}', which is {}", whole, wanted.name,
                     name_of(wanted.type));
  return wrap(whole, wanted.type);
}

}  // namespace tuneyard::tc
