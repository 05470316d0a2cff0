#include "executor/kernel_executor.h"

#include <algorithm>
#include <cstdlib>

#include "ir/bounds.h"

namespace tuneyard {
namespace {

bool is_laid_out_as(const Tensor& tensor, const TensorInfo& info) {
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    if (info.shape[axis] > 1 && tensor.strides[axis] != info.strides[axis]) return false;
  }
  return reinterpret_cast<uintptr_t>(tensor.data) % bytes_of(info.type) == 0;
}

/// The bytes from a tensor's lowest address to its highest; half-open.
std::pair<const std::byte*, const std::byte*> span_of(const Tensor& tensor) {
  int64_t low = 0;
  int64_t high = 1;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    (tensor.strides[axis] < 0 ? low : high) += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return {tensor.data + low * bytes_of(tensor.type), tensor.data + high * bytes_of(tensor.type)};
}

bool may_repeat_elements(const Shape& shape, const Shape& strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return true;
    reach += stride * (extent - 1);
  }
  return false;
}

}  // namespace

void KernelExecutor::check(const std::vector<Tensor>& arguments) const {
  for (int id = 0; id < count_of(arguments); ++id) {
    const Tensor& given = arguments[id];
    const TensorInfo& info = kernel_.tensors[id];
    if (given.type != info.type || given.shape != info.shape) {
      throw InputError("'{}' must be {}, but is {}", info.name, info.describe(),
                       TensorInfo{.type = given.type, .shape = given.shape}.describe());
    }
    if (given.data == nullptr || given.strides.size() != given.shape.size()) {
      throw InputError("'{}' needs data, and a stride for each dimension", info.name);
    }
    if (info.fixed_value && given.get({}).integer != *info.fixed_value) {
      throw InputError("the kernel was made for {} = {}, not {}", info.name, *info.fixed_value,
                       given.get({}).integer);
    }
    const bool is_output = id >= kernel_.input_count;
    // Neither a result nor a copy fits in a layout with fewer places than elements.
    if (is_output ? may_repeat_elements(given.shape, given.strides)
                  : given.strides != info.strides && !is_laid_out_as(given, info) &&
                        may_repeat_elements(info.shape, info.strides)) {
      throw InputError("'{}' has strides that {}", info.name,
                       is_output ? "put several of its elements in one place"
                                 : "differ from the expanded ones that the kernel was made for");
    }
    for (int other = 0; other < id && is_output; ++other) {
      const auto [low, high] = span_of(given);
      const auto [other_low, other_high] = span_of(arguments[other]);
      if (low < other_high && other_low < high) {
        throw InputError("the output '{}' overlaps '{}' in memory", info.name,
                         kernel_.tensors[other].name);
      }
    }
  }
}

std::vector<Tensor> KernelExecutor::run(const std::vector<Tensor>& inputs,
                                        std::vector<Tensor> outputs) {
  if (count_of(inputs) != kernel_.input_count ||
      (!outputs.empty() && count_of(outputs) != kernel_.output_count)) {
    throw InputError("{} takes {} inputs and {} outputs, but was given {} and {}", kernel_.name,
                     kernel_.input_count, kernel_.output_count, inputs.size(), outputs.size());
  }
  while (count_of(outputs) < kernel_.output_count) {
    outputs.push_back(Tensor::allocate(kernel_.tensors[inputs.size() + outputs.size()]));
  }
  std::vector<Tensor> arguments = inputs;
  arguments.insert(arguments.end(), outputs.begin(), outputs.end());
  check(arguments);

  std::vector<void*> addresses;
  for (int id = 0; id < count_of(arguments); ++id) {
    if (!is_laid_out_as(arguments[id], kernel_.tensors[id])) {
      arguments[id] = Tensor::allocate(kernel_.tensors[id]);
      if (id < kernel_.input_count) copy_elements(inputs[id], arguments[id]);
    }
    addresses.push_back(arguments[id].data);
  }
  const std::lock_guard lock(turn_);
  if (const auto tensor = launcher_->run(addresses)) {
    throw read_out_of_range(kernel_.tensors.at(*tensor));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& written = arguments[inputs.size() + i];
    if (written.data != outputs[i].data) copy_elements(written, outputs[i]);
  }
  return outputs;
}

}  // namespace tuneyard
