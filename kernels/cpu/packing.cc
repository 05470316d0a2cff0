#include "kernels/cpu/packing.h"

#include <algorithm>

namespace tuneyard::cpu {
namespace {

constexpr int64_t kStepsOfNarrowCopy = 8;

}  // namespace

Pack::Pack(nest::NestBuilder& builder, const Layouts& layouts, ExprPtr operand, int id,
           const std::vector<int>& order, Shape tile, Vectors vectors, int widest_lanes,
           nest::Storage storage)
    : builder_(builder),
      operand_(std::move(operand)),
      buffer_(builder.add_buffer({operand_->type, storage})),
      tile_(std::move(tile)),
      copy_tile_(tile_) {
  std::vector<ExprPtr> subscripts;
  int fastest = -1;  // Within a tile.
  for (const int axis : order) {
    if (!operand_->uses(axis)) continue;
    axes_.push_back(axis);
    subscripts.push_back(make_index(axis));
    if (tile_[axis] > 1) fastest = axis;
  }
  read_ = make_read(id, operand_->type, std::move(subscripts));
  copy_order_ = axes_;
  if (axes_.empty()) return;

  // The copy writes whole vectors along the axis that is contiguous in the pack.
  padded_ = vectors.axis >= 0 && operand_->uses(vectors.axis);
  if (padded_) {
    copy_vectors_ = vectors;
  } else if (fastest >= 0) {
    const auto fitting = static_cast<int>(ceil_power_of_two(tile_[fastest]));
    copy_vectors_ = {fastest, std::min(widest_lanes, std::max(fitting, 4))};
  } else {
    copy_vectors_ = {axes_.back(), widest_lanes};
    copy_tile_[axes_.back()] = widest_lanes;
  }
  // It follows the source's contiguous axis, taking enough at a time to transpose in registers.
  const std::vector<ExprPtr> sources = reads_in(operand_);
  if (sources.empty()) return;
  const auto is_contiguous = [&](int axis) {
    return stride_along(sources[0], axis, layouts.at(sources[0]->id).strides) == 1;
  };
  const auto contiguous = is_contiguous(copy_vectors_.axis)
                              ? std::ranges::find(copy_order_, copy_vectors_.axis)
                              : std::ranges::find_if(copy_order_, is_contiguous);
  if (contiguous == copy_order_.end()) return;
  if (copy_tile_[*contiguous] == 1) copy_tile_[*contiguous] = copy_vectors_.lanes;
  // A narrow tile takes several steps at a time, or else each store would go to another line.
  const int64_t row_bytes = tile_[*contiguous] * bytes_of(operand_->type);
  if (*contiguous == copy_vectors_.axis && !padded_ && *contiguous != axes_.back() &&
      tile_[axes_.back()] == 1 && 2 * row_bytes <= kCacheLine)
    copy_tile_[axes_.back()] = kStepsOfNarrowCopy;
  std::rotate(contiguous, contiguous + 1, copy_order_.end());
}

void Pack::lay_out(const Box& box, Layouts& layouts) {
  Layout layout{{.buffer = buffer_, .strides = Shape(axes_.size())}, Shape(axes_.size()), padded_};
  int64_t elements = axes_.empty() ? 1 : tile_[copy_vectors_.axis];
  for (int i = count_of(axes_) - 1; i >= 0; --i) {
    const bool is_fastest = axes_[i] == copy_vectors_.axis;
    layout.strides_in_tile[i] = is_fastest ? 1 : elements;
    if (!is_fastest) elements *= tile_[axes_[i]];
  }
  for (int i = count_of(axes_) - 1; i >= 0; --i) {
    const int axis = axes_[i];
    // Corners are multiples of the tile, so the number of a corner's tile needs no division.
    layout.strides[i] = elements / tile_[axis];
    if (tile_[axis] == 1) layout.strides_in_tile[i] = elements;
    layout.offset += box[axis].begin * -layout.strides[i];
    elements *= ceil_div(box[axis].longest(), tile_[axis]);
  }
  nest::Buffer& buffer = builder_.buffer(buffer_);
  buffer.bytes = std::max(buffer.bytes, elements * bytes_of(buffer.type));
  layouts[read_->id] = std::move(layout);
}

Shape Pack::grains() const {
  Shape grains(tile_.size());
  for (const int axis : axes_) grains[axis] = copy_tile_[axis];
  return grains;
}

void Pack::fill_from(size_t level, const Box& box, const Layouts& layouts) {
  if (level < copy_order_.size()) {
    const int axis = copy_order_[level];
    for_each_fixed_piece(builder_, box, axis, copy_tile_[axis], 1, copy_vectors_.lanes_along(axis),
                         [&](const Box& piece) { fill_from(level + 1, piece, layouts); });
    return;
  }
  // One vector's width at a time, so that a transposition fits in the registers.
  const int axis = copy_vectors_.axis;
  RegisterTile tile(builder_, layouts, box, axes_, copy_vectors_);
  std::vector<TileCell> cells = tile.cells();
  if (axis >= 0)
    std::ranges::stable_sort(cells, {}, [&](const TileCell& cell) { return cell.offsets[axis]; });
  for (const TileCell& cell : cells) tile.store(read_, cell, tile.evaluate(operand_, cell));
}

}  // namespace tuneyard::cpu
