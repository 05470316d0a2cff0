#include "runtime/api/model/tensors.h"

#include <algorithm>

#include "runtime/api/dlpack.h"
#include "support/text.h"

namespace tuneyard::tt {
namespace {

/// DLPack's codes for what kernels do not have.
const std::map<std::string, uint8_t>& other_codes() {
  static const std::map<std::string, uint8_t> codes{
      {"complex32", 5},        {"complex64", 5},        {"complex128", 5},
      {"float8_e4m3fn", 10},   {"float8_e4m3fnuz", 11}, {"float8_e5m2", 12},
      {"float8_e5m2fnuz", 13}, {"float8_e8m0fnu", 14}};
  return codes;
}

bool is_same(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

std::string name_of(DLDataType type) {
  for (auto each = uint8_t{0}; each <= static_cast<uint8_t>(ScalarType::Float64); ++each) {
    if (is_same(tc::to_dlpack(static_cast<ScalarType>(each)), type))
      return std::string(tuneyard::name_of(static_cast<ScalarType>(each)));
  }
  return fmt::format("{}{}", type.code == other_codes().at("complex64") ? "complex" : "other",
                     type.bits);
}

ByteRange range_of(const graph::Value& value, const plan::Strided& tensor) {
  return ByteRange::of(tensor.data, value.shape, tensor.strides.data(), value.element_bytes);
}

}  // namespace

DLDataType type_of(const graph::Value& value) {
  if (const auto type = value.scalar_type()) return tc::to_dlpack(*type);
  const auto found = other_codes().find(value.type);
  if (found == other_codes().end())
    throw InputError("'{}' is {}, which cannot be passed to or from a model", value.name,
                     value.type);
  return {found->second, static_cast<uint8_t>(8 * value.element_bytes), 1};
}

plan::Strided strided(const DLTensor& tensor) {
  return {static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          tensor.strides != nullptr ? Shape(tensor.strides, tensor.strides + tensor.ndim)
                                    : dense_strides({tensor.shape, tensor.shape + tensor.ndim}),
          tc::describe(tc::place_of(tensor))};
}

plan::Strided strided(const OwnedTensor& tensor) {
  return {static_cast<std::byte*>(tensor.data), tensor.strides, tc::describe(tensor.device)};
}

std::vector<plan::Strided> views_of(const std::vector<OwnedTensor>& tensors) {
  std::vector<plan::Strided> views(tensors.size());
  for (size_t i = 0; i < views.size(); ++i) views[i] = strided(tensors[i]);
  return views;
}

OwnedTensor owned(const graph::Value& value, plan::Memory memory, const std::string& device) {
  return {memory.data,   tc::device_named(device), type_of(value),     value.shape,
          value.strides, std::move(memory.owner),  memory.is_libtorchs};
}

std::optional<std::string> mismatch(const DLTensor& tensor, const graph::Value& value,
                                    const std::string& device) {
  const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  const std::string place = tc::describe(tc::place_of(tensor));
  if (std::ranges::equal(shape, value.shape) && is_same(tensor.dtype, type_of(value)) &&
      (device.empty() || place == device)) {
    if (tensor.data != nullptr || value.bytes() == 0) return std::nullopt;
    return "it has no memory";
  }
  return fmt::format("expected {} on {}, but received {}({}) on {}", value.describe(),
                     device.empty() ? place : device, name_of(tensor.dtype),
                     join(Shape(shape.begin(), shape.end()), ","), place);
}

Weights::Weights(const graph::Graph& graph, std::vector<OwnedTensor> given)
    : tensors(std::move(given)) {
  for (size_t i = 0; i < tensors.size(); ++i)
    ranges.push_back(range_of(graph.values[graph.weights[i]], strided(tensors[i])));
}

plan::Strided given_as(int root, const graph::Graph& graph,
                       const std::vector<plan::Strided>& inputs, const Weights& weights) {
  const auto input = std::ranges::find(graph.inputs, root);
  if (input != graph.inputs.end()) return inputs[input - graph.inputs.begin()];
  return strided(
      weights.tensors.at(std::ranges::find(graph.weights, root) - graph.weights.begin()));
}

void check_writes(const graph::Graph& graph, const std::vector<const graph::Value*>& values,
                  const std::vector<plan::Strided>& inputs, const Weights& weights) {
  if (graph.writes.empty()) return;
  std::vector<ByteRange> of_inputs(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    of_inputs[i] = range_of(*values[graph.inputs[i]], inputs[i]);
  for (const graph::Graph::Write& write : graph.writes) {
    const graph::Value& value = *values[write.to];
    const plan::Strided written = given_as(write.to, graph, inputs, weights);
    if (value.bytes() > 0 && may_repeat_elements(value.shape, written.strides))
      throw InputError("'{}' is written to, but its elements overlap each other", value.name);
    const ByteRange range = range_of(value, written);
    const auto check_against = [&](const std::vector<ByteRange>& ranges,
                                   const std::vector<int>& roots) {
      for (size_t i = 0; i < ranges.size(); ++i) {
        if (!range.overlaps(ranges[i]) || roots[i] == write.to ||
            given_as(roots[i], graph, inputs, weights).device != written.device)
          continue;
        throw InputError("'{}' is written to, but overlaps '{}' in memory; pass a copy", value.name,
                         values[roots[i]]->name);
      }
    };
    check_against(of_inputs, graph.inputs);
    check_against(weights.ranges, graph.weights);
  }
}

}  // namespace tuneyard::tt
