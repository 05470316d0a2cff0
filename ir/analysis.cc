#include "ir/analysis.h"

#include <algorithm>
#include <charconv>

#include "ir/bounded.h"
#include "ir/limits.h"
#include "ir/parser.h"
#include "ir/specialise.h"
#include "support/text.h"

namespace tuneyard {
namespace {

template <typename Map>
void refuse_unknown(const Map& given, const std::vector<std::string>& known, std::string_view what,
                    const ResolvedDef& def) {
  for (const auto& [name, value] : given) {
    if (std::ranges::count(known, name) > 0) continue;
    throw InputError("{} has no {} called '{}' (it has {}){}", def.name, what, name,
                     known.empty() ? "none" : join(known), suggest(name, known));
  }
}

void check_names(const ResolvedDef& def, const Workload& workload) {
  std::vector<std::string> sizes;
  std::vector<std::string> inputs;
  std::vector<std::string> scalars;
  for (int id = 0; id < def.input_count; ++id) {
    const syntax::Parameter& input = def.tensors[id];
    inputs.push_back(input.name.text);
    if (input.dimensions.empty()) scalars.push_back(input.name.text);
    for (const syntax::Dimension& dimension : input.dimensions) {
      const std::string& name = dimension.name.text;
      if (!name.empty() && std::ranges::count(sizes, name) == 0) sizes.push_back(name);
    }
  }
  refuse_unknown(workload.sizes, sizes, "size", def);
  refuse_unknown(workload.scalars, scalars, "scalar", def);
  refuse_unknown(workload.values, inputs, "input", def);
  refuse_unknown(workload.strides, inputs, "input", def);
  std::erase_if(sizes, [&](const std::string& name) { return workload.sizes.contains(name); });
  if (!sizes.empty()) {
    throw InputError("{} needs a value for {}, as in --size {}=128 or a manifest's 'sizes'",
                     def.name, join(sizes), join(sizes, "=128,"));
  }
  for (const auto& [name, size] : workload.sizes) {
    if (size < 1 || size > kMaxExtent) {
      throw InputError("the size {} is {}, but must be from 1 to {}", name, size, kMaxExtent);
    }
  }
  for (const BoundedSize& bound : def.bounds)
    check_within(bound, workload.sizes.at(bound.name.text));
}

TensorInfo bind_input(const ResolvedDef& def, int id, const Workload& workload) {
  const syntax::Parameter& parameter = def.tensors[id];
  TensorInfo input{.name = parameter.name.text,
                   .type = parameter.type.value_or(ScalarType::Float32)};
  for (const syntax::Dimension& dimension : parameter.dimensions) {
    input.shape.push_back(dimension.literal > 0 ? dimension.literal
                                                : workload.sizes.at(dimension.name.text));
  }
  input.strides = dense_strides(input.shape);
  const auto given = workload.strides.find(input.name);
  if (given == workload.strides.end()) return input;
  const auto legal = [](int64_t stride) { return stride >= 0 && stride <= kMaxTensorBytes; };
  if (given->second.size() != input.shape.size() || !std::ranges::all_of(given->second, legal)) {
    throw InputError("'{}' needs {} strides from 0 up, not ({})", input.name, input.shape.size(),
                     join(given->second));
  }
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    // The stride of a dimension of 1 is never used, and should not cause a miss.
    const auto is_its_bound = [&](const BoundedSize& bound) {
      return bound.name.text == parameter.dimensions[axis].name.text;
    };
    if (input.shape[axis] > 1 || std::ranges::any_of(def.bounds, is_its_bound))
      input.strides[axis] = given->second[axis];
  }
  return input;
}

std::optional<Wide> parse_whole(const std::string& text) {
  if (const auto value = parse_integer(text)) return *value;
  uint64_t large = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), large);
  if (error == std::errc() && end == text.data() + text.size()) return large;
  return std::nullopt;
}

}  // namespace

Analysis analyse(const Workload& workload) {
  const ResolvedDef def = resolve(parse_entry(workload.source, workload.entry), workload.source);
  check_names(def, workload);
  std::vector<TensorInfo> inputs;
  std::map<int, Scalar> scalars;
  for (int id = 0; id < def.input_count; ++id) {
    const TensorInfo& input = inputs.emplace_back(bind_input(def, id, workload));
    const auto given = workload.scalars.find(input.name);
    if (given != workload.scalars.end()) scalars[id] = parse_scalar(given->second, input);
  }
  Analysis analysis{{def.name, structure_hash(def)}};
  analysis.kernel = specialise(def, std::move(inputs), scalars, workload.source, analysis.warnings);
  analysis.signature = signature_of(analysis.kernel);
  if (!def.bounds.empty()) {
    analysis.kernel.bounded =
        std::make_shared<BoundedKernel>(def, workload.source, analysis.kernel);
  }
  return analysis;
}

Scalar parse_scalar(const std::string& text, const TensorInfo& input) {
  if (is_float(input.type)) {
    if (const auto value = parse_real(text)) return {.real = round_to(*value, input.type)};
  } else if (const std::string word = lowercase(text);
             input.type == ScalarType::Bool && (word == "true" || word == "false")) {
    return {word == "true"};
  } else if (const auto value = parse_whole(text)) {
    if (*value >= lowest_of(input.type) && *value <= highest_of(input.type))
      return wrap(*value, input.type);
  }
  throw InputError("'{}' is not a value for '{}', which is {}", text, input.name,
                   name_of(input.type));
}

std::map<std::string, int64_t> sizes_from_shapes(const ResolvedDef& def,
                                                 const std::vector<Shape>& shapes) {
  std::map<std::string, int64_t> sizes;
  std::map<std::string, std::string> origins;
  for (int id = 0; id < def.input_count; ++id) {
    const syntax::Parameter& input = def.tensors[id];
    const std::string& name = input.name.text;
    const Shape& shape = shapes[id];
    if (shape.size() != input.dimensions.size()) {
      throw InputError("'{}' must have rank {}, but its shape is ({})", name,
                       input.dimensions.size(), join(shape, ","));
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto& [size, literal] = input.dimensions[axis];
      if (literal > 0) {
        if (literal == shape[axis]) continue;
        throw InputError("dimension {} of '{}' must be {}, but its shape is ({})", axis + 1, name,
                         literal, join(shape, ","));
      }
      origins.emplace(size.text, name);
      const int64_t known = sizes.emplace(size.text, shape[axis]).first->second;
      if (known != shape[axis]) {
        throw InputError("the size {} is {} in '{}' but {} in '{}'", size.text, known,
                         origins[size.text], shape[axis], name);
      }
    }
  }
  return sizes;
}

}  // namespace tuneyard
