#include "runtime/api/problem.h"

#include <cmath>

#include "ir/limits.h"
#include "ir/parser.h"
#include "kernels/derivative/derivative.h"
#include "runtime/api/dlpack.h"
#include "runtime/api/errors.h"
#include "support/text.h"

namespace tuneyard::tc {
namespace {

Source source_of(const std::string& text) {
  if (std::ssize(text) > kMaxSourceBytes)
    throw InputError("the source has more than {}", format_bytes(kMaxSourceBytes));
  return {"<source>", text};
}

ScalarType declared_type(const syntax::Parameter& input) {
  return input.type.value_or(ScalarType::Float32);
}

/// A kernel may be specialised on it, and else is at least tuned with it.
void note_scalar(const Argument& given, const TensorInfo& declared, Workload& workload) {
  const Scalar value = converted(given, declared);
  if (!is_float(declared.type)) {
    workload.scalars[declared.name] = fmt::format("{}", widen(value, declared.type));
  } else if (std::isfinite(value.real)) {
    workload.scalars[declared.name] = fmt::format("{}", value.real);
  }
}

/// Returns its shape.
Shape note_input(const Argument& given, const syntax::Parameter& input, Workload& workload) {
  const Tensor tensor = given.tensor();
  if (std::ranges::any_of(tensor.shape, [](int64_t extent) { return extent < 1; }))
    throw InputError("'{}' is empty, which kernels do not allow", input.name.text);
  const TensorInfo dense{input.name.text, declared_type(input), tensor.shape,
                         dense_strides(tensor.shape)};
  if (tensor.shape.empty() && !given.is_on_gpu) {
    if (given.data != nullptr) note_scalar(given, dense, workload);
  } else if (given.type != dense.type) {
    throw InputError("'{}' must be {}, but is {}", dense.name, name_of(dense.type),
                     name_of(given.type));
  }
  // One that runs backwards is copied at each call.
  if (!given.has_strides_of(dense) && std::ranges::min(tensor.strides) >= 0)
    workload.strides[dense.name] = tensor.strides;
  return tensor.shape;
}

}  // namespace

Problem::Problem(const std::string& source, const std::string& entry, Tensors inputs)
    : place(place_of(inputs)), workload{source_of(source), entry} {
  const ResolvedDef def = resolve(parse_entry(workload.source, entry), workload.source);
  if (count_of(inputs) != def.input_count)
    throw InputError("{} takes {}, but was given {}", def.name, counted(def.input_count, "input"),
                     inputs.size());
  std::vector<Shape> shapes(inputs.size());
  for (int id = 0; id < def.input_count; ++id) {
    const syntax::Parameter& input = def.tensors[id];
    if (inputs[id].ndim > kMaxRank)
      throw InputError("'{}' has more than {} dimensions", input.name.text, kMaxRank);
    shapes[id] = note_input(view_of(inputs[id], input.name.text, place), input, workload);
  }
  workload.sizes = sizes_from_shapes(def, shapes);
  analysis = analyse(workload);
}

std::vector<TensorSpec> outputs_of(const Kernel& kernel) {
  std::vector<TensorSpec> specs(kernel.output_count);
  for (int i = 0; i < kernel.output_count; ++i) {
    const TensorInfo& output = kernel.tensors[kernel.input_count + i];
    specs[i] = {output.name, to_dlpack(output.type), output.shape};
  }
  return specs;
}

std::vector<TensorSpec> infer_outputs(const std::string& source, const std::string& entry,
                                      Tensors inputs) {
  return publicly([&] { return Problem(source, entry, inputs).outputs(); });
}

Backward differentiate(const std::string& source, const std::string& entry, Tensors inputs,
                       const std::vector<int>& seeded, const std::vector<int>& wanted) {
  derivative::Backward found = publicly([&] {
    return derivative::differentiate(Problem(source, entry, inputs).analysis.kernel, seeded,
                                     wanted);
  });
  Backward backward{std::move(found.source)};
  for (const auto& [input, is_scattered] : found.parts)
    backward.parts.push_back({input, is_scattered});
  return backward;
}

std::vector<Def> parse_defs(const std::string& source) {
  std::vector<Def> defs;
  for (const syntax::Def& parsed : publicly([&] { return parse(source_of(source)); })) {
    Def& def = defs.emplace_back(Def{parsed.name.text});
    for (const syntax::Parameter& input : parsed.inputs) {
      def.inputs.push_back(
          {input.name.text, to_dlpack(declared_type(input)), input.dimensions.empty()});
    }
    for (const syntax::Parameter& output : parsed.outputs) def.outputs.push_back(output.name.text);
  }
  std::ranges::sort(defs, {}, &Def::name);
  return defs;
}

}  // namespace tuneyard::tc
