// Cuts a box of iterations into tiles. Most sizes are known when a kernel is generated, so the
// few lengths that a span can have are known too, and each can be given code of its own.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "ir/kernel.h"
#include "kernels/nest_builder.h"

namespace tuneyard::cpu {

/// The part of one axis that the enclosing loops have selected.
struct Extent {
  Affine begin;
  Affine end;
  std::set<int64_t> lengths;  ///< Every value that end - begin can take.
  bool varies = false;        ///< Then it can take those between them too.
  /// From one element to the next. Only a register tile's can be more, and `lengths` then counts.
  int64_t spacing = 1;

  static Extent fixed(const Affine& begin, int64_t length) {
    return {begin, begin + length, {length}};
  }
  int64_t shortest() const { return *lengths.begin(); }
  int64_t longest() const { return *lengths.rbegin(); }
};

/// By axis.
using Box = std::vector<Extent>;
using BoxBody = std::function<void(const Box&)>;

/// At its widest.
Box whole_box(const Shape& extents);
/// As it is in a call.
Extent whole_axis(nest::NestBuilder& builder, int64_t extent);

/// Loops over pieces of `size` along `axis`. `body` is built once, for pieces of any length.
void for_each_piece(nest::NestBuilder& builder, Box box, int axis, int64_t size,
                    const BoxBody& body);

/// The same from piece number `begin` of a whole axis of `extent` to before number `end`. Nothing
/// is moved out of this loop, so it can carry values in memory.
void for_each_piece_between(nest::NestBuilder& builder, Box box, int axis, int64_t extent,
                            int64_t size, const Affine& begin, const Affine& end,
                            const BoxBody& body);

/// As `for_each_piece`, but `body` is built for each length, and sees only that one. Where the axis
/// varies, lengths that take as many vectors of `lanes` share a body.
void for_each_fixed_piece(nest::NestBuilder& builder, Box box, int axis, int64_t size,
                          int64_t unroll, int lanes, const BoxBody& body);

/// A box cut into tasks.
class TaskGrid {
 public:
  /// Makes about `wanted` tasks. Axis a is cut at multiples of `grains[a]`, or not at all if that
  /// is 0. `first_axis`, if it is not negative, is cut first, and then the others in order.
  TaskGrid(const Shape& extents, const Shape& grains, int64_t wanted, int first_axis);

  TaskGrid(Shape extents, Shape chunks)
      : extents_(std::move(extents)), chunks_(std::move(chunks)) {}

  const Shape& chunks() const { return chunks_; }

  int64_t parts(int axis) const { return ceil_div(extents_[axis], chunks_[axis]); }
  int64_t count() const;
  /// Which of an axis's parts a task has.
  Affine part_of(nest::NestBuilder& builder, const Affine& task, int axis) const;
  /// Builds `body` with the task's box, unless that is empty. An axis that varies is shared out
  /// anew in each call, at multiples of its grain.
  void with_box(nest::NestBuilder& builder, const Affine& task, const Shape& grains,
                const BoxBody& body) const;

 private:
  Shape extents_;
  Shape chunks_;
};

/// Guards such as a convolution's padding hold everywhere but at the borders. Testing them once for
/// a whole box lets its interior run without them.
class Interior {
 public:
  Interior(const ExprPtr& value, const Shape& extents);

  /// Whether some guard depends on `axis`.
  bool depends_on(int axis) const;

  /// Builds `body` with the unguarded value for when all of `box` is interior, and with the whole
  /// value for when it is not.
  void specialise(nest::NestBuilder& builder, const Box& box,
                  const std::function<void(const ExprPtr&)>& body) const;

 private:
  ExprPtr value_;
  ExprPtr unguarded_;
  std::vector<Affine> conditions_;  // Of the axes; each is at least 0 in the interior.
};

}  // namespace tuneyard::cpu
