// Writes a widening's formulas out in the statement that reads them.
#include <algorithm>

#include "ir/graph/widening.h"

namespace tuneyard::graph {
namespace {

/// A read of a formula has this and the number of the value in the place of a tensor's name.
constexpr char kMark = '@';
/// Groups, and the pairs of nibbles in a group's bytes.
constexpr int kMostSplits = 2;

using Bindings = std::map<std::string, Term>;

Term substituted(Term term, const Bindings& bindings) {
  if (term.op == Op::Index && bindings.contains(term.name))
    return bracketed(bindings.at(term.name));
  for (Term& arg : term.args) arg = substituted(std::move(arg), bindings);
  return term;
}

/// A place in a root's memory: `offset`, plus each of `terms` times its stride.
struct Position {
  int64_t offset = 0;
  Subscripts terms;
  Shape strides;
  Shape extents;

  void add(Term term, int64_t stride, int64_t extent) {
    terms.push_back(std::move(term));
    strides.push_back(stride);
    extents.push_back(extent);
  }
};

}  // namespace

class InlinedRoots::Expander {
 public:
  Expander(const InlinedRoots& roots, const Domain& domain, const Domain& reduced) : roots_(roots) {
    for (const Domain* each : {&domain, &reduced}) {
      for (size_t i = 0; i < each->indices.size(); ++i)
        extents_[each->indices[i].name] = each->extents[i];
    }
  }

  Term expanded(Term term) {
    for (Term& arg : term.args) arg = expanded(std::move(arg));
    if (term.op != Op::Read || term.name[0] != kMark) return term;
    const int value = std::stoi(term.name.substr(1));
    const auto& [domain, formula] = roots_.formulas_.at(roots_.graph_.root_of(value));
    const Subscripts at =
        subscripts_at(position_of(roots_.graph_.values[value], term.args), domain.extents);
    Bindings bindings;
    for (size_t i = 0; i < at.size(); ++i) bindings[domain.indices[i].name] = at[i];
    return expanded(substituted(formula, bindings));
  }

  /// By index: a divisor of its extent by which a subscript has had to divide it.
  std::map<std::string, int64_t> divisors;

 private:
  Position position_of(const Value& view, const Subscripts& at) const {
    Position position{view.offset};
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (view.shape[axis] == 1 || view.strides[axis] == 0) continue;
      if (Position longer = position; add_affine(at[axis], view.strides[axis], longer)) {
        position = std::move(longer);
      } else {
        position.add(bracketed(at[axis]), view.strides[axis], view.shape[axis]);
      }
    }
    return position;
  }

  /// False unless `term` is a sum of multiples of indices.
  bool add_affine(const Term& term, int64_t stride, Position& position) const {
    const auto is_count = [](const Term& x) { return x.op == Op::Constant && x.integer >= 0; };
    if (term.op == Op::Index) position.add(term, stride, extents_.at(term.name));
    if (is_count(term)) position.offset += stride * term.integer;
    if (term.op == Op::Multiply && is_count(term.args[0]) && term.args[0].integer > 0)
      return add_affine(term.args[1], stride * term.args[0].integer, position);
    if (term.op != Op::Add) return term.op == Op::Index || is_count(term);
    return add_affine(term.args[0], stride, position) && add_affine(term.args[1], stride, position);
  }

  /// In a dense tensor of `extents`.
  Subscripts subscripts_at(const Position& whole, const Shape& extents) {
    const Shape steps = dense_strides(extents);
    Position parts{whole.offset};
    Term flat = whole.offset;
    for (size_t i = 0; i < whole.terms.size(); ++i) {
      Term term = whole.terms[i];
      int64_t stride = whole.strides[i];
      int64_t extent = whole.extents[i];
      flat = combined(stride, term, flat);
      for (int axis = count_of(steps) - 2; axis >= 0; --axis) {
        const int64_t room = steps[axis] / stride;
        if (room <= 1 || room >= extent || steps[axis] % stride != 0) continue;
        if (term.op == Op::Index && extent % room == 0) divisors.emplace(term.name, room);
        parts.add(bracketed(term % room), stride, room);
        term = bracketed(term / room);
        stride *= room;
        extent = ceil_div(extent, room);
      }
      parts.add(term, stride, extent);
    }
    if (const auto axes = axes_of_view(parts.extents, parts.strides, parts.offset, extents))
      return TensorRef{.shape = parts.extents, .axes = *axes}.at(parts.terms).args;
    Subscripts at;
    for (size_t axis = 0; axis < steps.size(); ++axis)
      at.push_back(axis == 0 ? flat / steps[axis] : flat / steps[axis] % extents[axis]);
    return at;
  }

  const InlinedRoots& roots_;
  std::map<std::string, int64_t> extents_;  // By index.
};

TensorRef InlinedRoots::read(int value, ScalarType type) const {
  TensorRef tensor{kMark + std::to_string(value), type, graph_.values[value].shape};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    tensor.axes.push_back({0, Shape(tensor.shape.size())});
    tensor.axes.back().factors[axis] = tensor.shape[axis] > 1 ? 1 : 0;
  }
  return tensor;
}

Term InlinedRoots::expand(Term term, const Domain& domain, Domain& reduced) const {
  for (int splits = 0; !formulas_.empty(); ++splits) {
    Expander expander(*this, domain, reduced);
    Term result = expander.expanded(term);
    const auto outer = std::ranges::find_if(
        reduced.indices, [&](const Term& index) { return expander.divisors.contains(index.name); });
    if (outer == reduced.indices.end() || splits == kMostSplits) return result;
    const int64_t divisor = expander.divisors[outer->name];
    const Term inner(Op::Index, ScalarType::Int32, fmt::format("r{}", reduced.indices.size()));
    term = substituted(std::move(term), {{outer->name, combined(divisor, *outer, inner)}});
    const auto extent = reduced.extents.begin() + (outer - reduced.indices.begin());
    *extent /= divisor;
    reduced.extents.insert(extent + 1, divisor);
    reduced.indices.insert(outer + 1, inner);
  }
  return term;
}

}  // namespace tuneyard::graph
