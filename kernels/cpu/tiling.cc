#include "kernels/cpu/tiling.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "ir/interval.h"

namespace tuneyard::cpu {
namespace {

std::set<int64_t> leftovers(const Extent& whole, int64_t size) {
  std::set<int64_t> lengths;
  for (const int64_t length : whole.lengths) lengths.insert(length % size);
  return lengths;
}

/// For each count of vectors that what is left can take, the longest that takes so many.
std::set<int64_t> varying_leftovers(const Extent& whole, int64_t size, int lanes) {
  std::set<int64_t> lengths;
  const int64_t most = std::min(whole.longest(), size - 1);
  for (int64_t length = whole.longest() < size ? whole.shortest() : 1; length <= most; ++length)
    lengths.insert(std::min(round_up(length, lanes), most));
  return lengths;
}

/// The piece of `whole` that starts at `begin`, a multiple of `size` from its start.
Extent piece_of(nest::NestBuilder& builder, const Extent& whole, const Affine& begin,
                int64_t size) {
  if (whole.longest() <= size) return whole;
  if (whole.varies)
    return {begin, builder.combine(Op::Min, begin + size, whole.end), {1, size}, true};
  std::set<int64_t> lengths = leftovers(whole, size);
  lengths.erase(0);
  if (lengths.empty()) return Extent::fixed(begin, size);
  lengths.insert(size);
  return {begin, builder.combine(Op::Min, begin + size, whole.end), lengths};
}

}  // namespace

Box whole_box(const Shape& extents) {
  Box box;
  for (const int64_t extent : extents) box.push_back(Extent::fixed(0, extent));
  return box;
}

Extent whole_axis(nest::NestBuilder& builder, int64_t extent) {
  if (!builder.varies(extent)) return Extent::fixed(0, extent);
  return {0, builder.extent_in_call(extent), {1, extent}, true};
}

void for_each_piece(nest::NestBuilder& builder, Box box, int axis, int64_t size,
                    const BoxBody& body) {
  const Extent whole = box[axis];
  if (whole.longest() <= size) {
    body(box);
    return;
  }
  builder.loop({whole.begin, whole.end, size}, [&](const Affine& begin) {
    box[axis] = piece_of(builder, whole, begin, size);
    body(box);
  });
}

void for_each_piece_between(nest::NestBuilder& builder, Box box, int axis, int64_t extent,
                            int64_t size, const Affine& begin, const Affine& end,
                            const BoxBody& body) {
  const Extent whole = whole_axis(builder, extent);
  const Affine last =
      whole.varies
          ? builder.combine(Op::Min, end, builder.combine(Op::Divide, whole.end + (size - 1), size))
          : end;
  builder.loop({.begin = begin, .end = last, .may_be_empty = true, .carries_memory = true},
               [&](const Affine& number) {
                 box[axis] = piece_of(builder, whole, number * size, size);
                 body(box);
               });
}

void for_each_fixed_piece(nest::NestBuilder& builder, Box box, int axis, int64_t size,
                          int64_t unroll, int lanes, const BoxBody& body) {
  const Extent whole = box[axis];
  const std::set<int64_t> rests =
      whole.varies ? varying_leftovers(whole, size, lanes) : leftovers(whole, size);
  const Affine rest = rests.size() == 1 && !whole.varies
                          ? *rests.begin()
                          : builder.combine(Op::Modulo, whole.end - whole.begin, size);
  const auto build = [&](const Affine& begin, int64_t length) {
    box[axis] = Extent::fixed(begin, length);
    body(box);
  };
  if (whole.longest() >= size) {
    builder.loop({whole.begin, whole.end - rest, size, unroll, whole.shortest() < size},
                 [&](const Affine& begin) { build(begin, size); });
  }
  for (const int64_t length : rests) {
    if (length == 0) continue;
    const int64_t least = whole.varies ? (length - 1) / lanes * lanes + 1 : length;
    builder.branch({rest - least, length - rest}, [&] {
      if (least == length) return build(whole.end - length, length);
      box[axis] = {whole.end - rest, whole.end, {least, length}, true};
      body(box);
    });
  }
}

TaskGrid::TaskGrid(const Shape& extents, const Shape& grains, int64_t wanted, int first_axis)
    : extents_(extents), chunks_(extents) {
  std::vector<int> axes(extents.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase_if(axes, [&](int axis) { return grains[axis] == 0; });
  const auto cut_into = [&](int axis, int64_t pieces) {
    chunks_[axis] = round_up(ceil_div(extents[axis], pieces), grains[axis]);
  };
  if (first_axis >= 0) {
    std::ranges::stable_partition(axes, [&](int axis) { return axis == first_axis; });
    for (const int axis : axes) cut_into(axis, ceil_div(wanted, count()));
    return;
  }
  // Give each prime factor to the axis with the longest chunks, which keeps tasks square.
  Shape pieces(extents.size(), 1);
  for (int64_t left = wanted, factor = 2; left > 1;) {
    std::erase_if(axes, [&](int axis) { return chunks_[axis] <= grains[axis]; });
    if (axes.empty()) break;
    while (left % factor != 0) ++factor;
    left /= factor;
    const int axis = std::ranges::max(axes, {}, [&](int each) { return chunks_[each]; });
    cut_into(axis, pieces[axis] *= factor);
  }
}

int64_t TaskGrid::count() const {
  int64_t tasks = 1;
  for (int axis = 0; axis < count_of(extents_); ++axis) tasks *= parts(axis);
  return tasks;
}

Affine TaskGrid::part_of(nest::NestBuilder& builder, const Affine& task, int axis) const {
  if (parts(axis) == 1) return 0;
  int64_t inner = 1;
  for (int later = axis + 1; later < count_of(extents_); ++later) inner *= parts(later);
  const Affine outer = builder.combine(Op::Divide, task, inner);
  return inner * parts(axis) == count() ? outer : builder.combine(Op::Modulo, outer, parts(axis));
}

void TaskGrid::with_box(nest::NestBuilder& builder, const Affine& task, const Shape& grains,
                        const BoxBody& body) const {
  Box box;
  std::vector<Affine> has_work;
  for (int axis = 0; axis < count_of(extents_); ++axis) {
    const Extent whole = whole_axis(builder, extents_[axis]);
    const Affine part = part_of(builder, task, axis);
    if (!whole.varies || parts(axis) == 1) {
      box.push_back(piece_of(builder, whole, part * chunks_[axis], chunks_[axis]));
      continue;
    }
    const int64_t round = grains[axis] * parts(axis);
    const Affine count = builder.combine(Op::Divide, whole.end + (round - 1), round);
    const Affine begin = builder.combine(Op::Multiply, part, count) * grains[axis];
    const Affine end = builder.combine(Op::Min, begin + count * grains[axis], whole.end);
    box.push_back({begin, end, {1, round_up(chunks_[axis], grains[axis])}, true});
    has_work.push_back(end - begin - 1);
  }
  builder.branch(has_work, [&] { body(box); });
}

Interior::Interior(const ExprPtr& value, const Shape& extents) : value_(value) {
  KnownBounds anywhere;
  for (const int64_t extent : extents) anywhere.ranges.push_back({0, extent});
  unguarded_ = rewrite(value, [&](const ExprPtr& node) {
    if (node->op != Op::Select) return node;
    const ExprPtr& taken = node->args[1];
    const ExprPtr& otherwise = node->args[2];
    const bool outcome = std::pair(taken->may_fault, taken->size) >=
                         std::pair(otherwise->may_fault, otherwise->size);
    KnownBounds inside = anywhere;
    if (!inside.assume(node->args[0], outcome)) return node;
    for (const Affine& fact : inside.facts) {
      if (anywhere.interval(fact).low < 0) conditions_.push_back(fact);
    }
    return outcome ? taken : otherwise;
  });
}

bool Interior::depends_on(int axis) const {
  return std::ranges::any_of(conditions_,
                             [&](const Affine& each) { return each.coefficient(axis) != 0; });
}

void Interior::specialise(nest::NestBuilder& builder, const Box& box,
                          const std::function<void(const ExprPtr&)>& body) const {
  std::vector<Affine> at_worst;
  for (const Affine& condition : conditions_) {
    Affine& least = at_worst.emplace_back(condition.constant);
    for (const auto& [axis, factor] : condition.terms)
      least += (factor > 0 ? box[axis].begin : box[axis].end - 1) * factor;
  }
  builder.branch(at_worst, [&] { body(unguarded_); }, [&] { body(value_); });
}

}  // namespace tuneyard::cpu
