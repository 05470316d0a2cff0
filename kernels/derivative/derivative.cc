#include "kernels/derivative/derivative.h"

#include <algorithm>

#include "kernels/derivative/chain_rule.h"
#include "kernels/derivative/inversion.h"
#include "kernels/derivative/text.h"
#include "kernels/pipeline.h"
#include "support/text.h"

namespace tuneyard::derivative {
namespace {

using Texts = std::vector<std::string>;
using Extents = std::map<std::string, int64_t>;

Extents axes_of(const Shape& extents) {
  Extents all;
  for (int axis = 0; axis < count_of(extents); ++axis) all[index_name(axis)] = extents[axis];
  return all;
}

class Differentiator {
 public:
  explicit Differentiator(const Kernel& kernel)
      : pipeline_(make_pipeline(kernel)),
        is_active_(pipeline_.buffers.size()),
        terms_(pipeline_.buffers.size()) {}

  Backward run(const std::vector<int>& seeded, const std::vector<int>& wanted) && {
    for (int input = 0; input < pipeline_.input_count; ++input) declare(buffer_name(input), input);
    for (const int output : seeded) {
      const int buffer = checked(output, pipeline_.input_count, pipeline_.argument_count);
      declare(terms_[buffer].emplace_back(fmt::format("Seed{}", buffer)), buffer);
    }
    for (const int input : wanted) is_active_[checked(input, 0, pipeline_.input_count)] = true;
    for (const Stage& stage : pipeline_.stages) {
      is_active_[stage.buffer] = depends_on(stage.value, is_active_);
      repeat(stage);
    }
    for (int i = count_of(pipeline_.stages) - 1; i >= 0; --i) {
      const Stage& stage = pipeline_.stages[i];
      if (is_active_[stage.buffer] && !terms_[stage.buffer].empty()) reverse(stage);
    }
    for (int input = 0; input < pipeline_.input_count; ++input) {
      if (terms_[input].empty()) continue;
      outputs_.push_back(add_up(input, pipeline_.buffers[input].type));
      backward_.parts.push_back({input});
    }
    if (!outputs_.empty()) {
      backward_.source = fmt::format("def gradients({}) -> ({}) {{\n{}}}\n", join(parameters_),
                                     join(outputs_), body_);
    }
    return std::move(backward_);
  }

 private:
  /// The buffer that is number `position` from `first`.
  int checked(int position, int first, int end) const {
    if (position < 0 || position >= end - first ||
        !is_float(pipeline_.buffers[first + position].type))
      throw InputError("only a kernel's tensors of floats have gradients");
    return first + position;
  }

  /// Sizes have names, so that the defs for all shapes have one structure.
  void declare(const std::string& name, int buffer) {
    const TensorInfo& info = pipeline_.buffers[buffer];
    Texts dimensions;
    for (const int64_t extent : info.shape)
      dimensions.push_back(sizes_.emplace(extent, fmt::format("N{}", sizes_.size())).first->second);
    parameters_.push_back(fmt::format("{}{} {}", name_of(info.type),
                                      dimensions.empty() ? "" : "(" + join(dimensions, ",") + ")",
                                      name));
  }

  void write(const std::string& statement, const Extents& indices, Texts clauses = {}) {
    for (const auto& [name, extent] : indices) {
      clauses.push_back(fmt::format(
          "{} in 0:{}", name, sizes_.contains(extent) ? sizes_[extent] : std::to_string(extent)));
    }
    body_ += fmt::format("    {}{}{}\n", statement, clauses.empty() ? "" : "\n        where ",
                         join(clauses));
  }

  std::string new_name(std::string_view kind) { return fmt::format("{}{}", kind, names_++); }

  /// Writes a tensor over the stage's result, and gives its element.
  std::string reduce(const Stage& stage, const std::string& name, std::string_view sign,
                     const std::string& value) {
    std::string element = element_of(name, stage.rank);
    write(fmt::format("{} {} {}", element, sign, value), axes_of(stage.extents));
    return element;
  }

  void repeat(const Stage& stage) {
    static const std::map<Op, std::string_view> signs{
        {Op::Add, "+=!"}, {Op::Multiply, "*=!"}, {Op::Min, "min=!"}, {Op::Max, "max=!"}};
    reduce(stage, buffer_name(stage.buffer), stage.reduction ? signs.at(*stage.reduction) : "=",
           text_of(stage.value));
  }

  /// Writes the sum of a buffer's terms, and gives its name.
  std::string add_up(int buffer, ScalarType type) {
    const Shape& shape = pipeline_.buffers[buffer].shape;
    Texts elements;
    for (const std::string& name : terms_[buffer])
      elements.push_back(element_of(name, count_of(shape)));
    std::string name = fmt::format("Gradient{}", buffer);
    write(fmt::format("{} = {}({})", element_of(name, count_of(shape)), name_of(type),
                      join(elements, " + ")),
          axes_of(shape));
    return name;
  }

  /// The gradient of one iteration's value.
  std::string seed_of(const Stage& stage) {
    const TensorInfo& buffer = pipeline_.buffers[stage.buffer];
    const bool is_whole = terms_[stage.buffer].size() == 1 && !is_16_bit_float(buffer.type);
    std::string whole = element_of(
        is_whole ? terms_[stage.buffer][0] : add_up(stage.buffer, compute_type(buffer.type)),
        stage.rank);
    if (stage.reduction.value_or(Op::Add) == Op::Add) return whole;
    const std::string value = text_of(stage.value);
    const std::string result = element_of(buffer_name(stage.buffer), stage.rank);
    if (stage.reduction != Op::Multiply) {
      // Equal terms share it.
      const std::string wins = fmt::format("({0} == {1} || {0} != {0})", value, result);
      const std::string count = reduce(stage, new_name("Ties"), "+=!", "int32" + wins);
      return fmt::format("({} ? {} / {} : 0)", wins, whole, count);
    }
    const std::string zeros =
        reduce(stage, new_name("Zeros"), "+=!", fmt::format("int32({} == 0)", value));
    const std::string others =
        reduce(stage, new_name("Others"), "*=!", fmt::format("{0} == 0 ? 1 : {0}", value));
    return fmt::format("({0} * ({1} == 0 ? {2} / {3} : {1} == 1 && {3} == 0 ? {2} : 0))", whole,
                       zeros, others, value);
  }

  void reverse(const Stage& stage) {
    for (const Share& share : shares_of(stage.value, seed_of(stage), is_active_)) {
      const int buffer = share.read->id;
      Inversion inversion = invert(share.read, stage.extents, pipeline_.buffers[buffer].shape);
      if (!inversion.is_solved && buffer < pipeline_.input_count) {
        scatter(stage, share);
      } else {
        gather(share, std::move(inversion));
      }
    }
  }

  static std::string under(const Texts& conditions, const std::string& value) {
    return conditions.empty() ? value : fmt::format("{} ? {} : 0", join(conditions, " && "), value);
  }

  void gather(const Share& share, Inversion inversion) {
    const Shape& shape = pipeline_.buffers[share.read->id].shape;
    if (share.guard) inversion.conditions.push_back(text_of(share.guard));
    Extents indices = inversion.free;
    Texts left(shape.size());
    for (int dimension = 0; dimension < count_of(shape); ++dimension)
      indices[left[dimension] = element_index(dimension)] = shape[dimension];
    const std::string& name = terms_[share.read->id].emplace_back(new_name("Term"));
    write(fmt::format("{}({}) {} {}", name, join(left, ","), inversion.free.empty() ? "=" : "+=!",
                      under(inversion.conditions, share.text)),
          indices, inversion.bindings);
  }

  /// For subscripts that depend on the data.
  void scatter(const Stage& stage, const Share& share) {
    const uint64_t used = share.read->indices | (share.guard ? share.guard->indices : 0);
    Extents kept;
    Texts left;
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      if (((used >> axis) & 1) != 0)
        kept[left.emplace_back(index_name(axis))] = stage.extents[axis];
    }
    const Shape strides = dense_strides(pipeline_.buffers[share.read->id].shape);
    Texts steps;
    for (size_t i = 0; i < strides.size(); ++i)
      steps.push_back(fmt::format("int64({}) * {}", text_of(share.read->args[i]), strides[i]));
    const Texts guards = share.guard ? Texts{text_of(share.guard)} : Texts();
    write(
        fmt::format("{}({}) {} {}", outputs_.emplace_back(new_name("Terms")), join(left, ","),
                    count_of(left) == stage.axis_count() ? "=" : "+=!", under(guards, share.text)),
        axes_of(stage.extents));
    write(fmt::format("{}({}) = {}", outputs_.emplace_back(new_name("Positions")), join(left, ","),
                      under(guards, join(steps, " + "))),
          kept);
    backward_.parts.push_back({share.read->id, true});
  }

  Pipeline pipeline_;
  // By buffer.
  std::vector<bool> is_active_;
  std::vector<Texts> terms_;  // The tensors whose sum is its gradient.

  std::map<int64_t, std::string> sizes_;
  Texts parameters_;
  Texts outputs_;
  std::string body_;
  int names_ = 0;
  Backward backward_;
};

}  // namespace

Backward differentiate(const Kernel& kernel, const std::vector<int>& seeded,
                       const std::vector<int>& wanted) {
  return Differentiator(kernel).run(seeded, wanted);
}

}  // namespace tuneyard::derivative
