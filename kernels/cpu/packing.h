// Copies an operand into the order in which a stage's register tiles read it. If the operand is an
// inlined producer, this is where it is computed.
#pragma once

#include <vector>

#include "kernels/cpu/register_tile.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

class Pack {
 public:
  /// `order` has the stage's long axes as its loops nest; `tile` is its register tile. The copy is
  /// read as buffer `id`, which no other layout may use.
  Pack(nest::NestBuilder& builder, const Layouts& layouts, ExprPtr operand, int id,
       const std::vector<int>& order, Shape tile, Vectors vectors, int widest_lanes,
       nest::Storage storage);

  const ExprPtr& operand() const { return operand_; }
  /// What stands for the operand in the stage's value.
  const ExprPtr& read() const { return read_; }

  /// Makes room for the operand's part of `box`, and tells `layouts` where that is.
  void lay_out(const Box& box, Layouts& layouts);
  /// Fills the part of the room that `box` covers.
  void fill(const Box& box, const Layouts& layouts) { fill_from(0, box, layouts); }

  /// Where `fill` can be cut into tasks, by axis.
  Shape grains() const;

 private:
  void fill_from(size_t level, const Box& box, const Layouts& layouts);

  nest::NestBuilder& builder_;
  ExprPtr operand_;
  ExprPtr read_;
  int buffer_;
  std::vector<int> axes_;  // The operand's, outermost first.
  Shape tile_;
  bool padded_ = false;
  // How the copy itself runs.
  std::vector<int> copy_order_;
  Shape copy_tile_;
  Vectors copy_vectors_;
};

}  // namespace tuneyard::cpu
