// The part of RegisterTile that reads and writes: it picks the quickest way that an access
// pattern allows.
#include <algorithm>

#include "kernels/cpu/blocks.h"
#include "kernels/cpu/limits.h"
#include "kernels/cpu/register_tile.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

using nest::Code;
using nest::kNone;
using nest::Register;

namespace {

/// Row `row` once the blocks of every size up to `size` have been swapped across the diagonal.
Register swapped_row(nest::NestBuilder& builder, const std::vector<Register>& rows, int row,
                     int size) {
  if (size == 0) return row < count_of(rows) ? rows[row] : nest::kNone;
  const Register upper = swapped_row(builder, rows, row & ~size, size / 2);
  if (upper == nest::kNone) return upper;
  const Register lower = swapped_row(builder, rows, row | size, size / 2);
  if (lower == nest::kNone && (row & size) == 0) return upper;
  const int lanes = builder.type_of(upper).lanes;
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    picks[lane] = ((lane & size) != 0 ? lanes : 0) + (lane & ~size) + (row & size);
  }
  return builder.shuffle(upper, lower == nest::kNone ? upper : lower, std::move(picks));
}

/// `count` elements that lie `stride` apart. It touches nothing outside of the first and last.
Register load_strided(nest::NestBuilder& builder, int buffer, const Affine& address, int64_t stride,
                      int lanes, int count) {
  const int64_t lowest = std::min<int64_t>(0, stride * (count - 1));
  const int64_t span = std::abs(stride) * (count - 1) + 1;
  std::vector<int64_t> places(count);  // Of each lane's element: in the span, then in `result`.
  for (int lane = 0; lane < count; ++lane) places[lane] = lane * stride - lowest;
  Register result = nest::kNone;
  for (int64_t done = 0; done < span; done += lanes) {
    // The last load steps back to be a whole one.
    const int64_t start = std::max<int64_t>(0, std::min(done, span - lanes));
    const Register next = builder.load(buffer, address + lowest + start, lanes,
                                       static_cast<int>(std::min<int64_t>(lanes, span)));
    if (done == 0) {
      result = next;
      if (span > lanes) continue;
    }
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < count; ++lane) {
      if (places[lane] >= done + lanes) continue;
      picks[lane] =
          static_cast<int>(places[lane] < done ? places[lane] : lanes + places[lane] - start);
      places[lane] = lane;
    }
    result = builder.shuffle(result, next, std::move(picks));
  }
  return result;
}

/// The first `count` lanes of `rows` in turns: lane 0 of each, then lane 1 of each.
void store_interleaved(nest::NestBuilder& builder, int buffer, const Affine& address,
                       const std::vector<Register>& rows, int count) {
  const int lanes = builder.type_of(rows[0]).lanes;
  const int stride = count_of(rows);
  for (int done = 0; done < stride * count; done += lanes) {
    Register result = rows[0];
    for (int row = 1; row < stride; ++row) {
      std::vector<int> picks(lanes);
      for (int lane = 0; lane < lanes; ++lane) {
        const int source = (done + lane) / stride;
        picks[lane] = (done + lane) % stride == row ? lanes + source : row == 1 ? source : lane;
      }
      result = builder.shuffle(result, rows[row], std::move(picks));
    }
    builder.store(buffer, address + done, result, std::min(lanes, stride * count - done));
  }
}

/// Column `column` of the square matrix whose first rows are `rows`. Its lanes beyond those rows
/// hold anything. The columns of one matrix share their shuffles.
Register column_of(nest::NestBuilder& builder, const std::vector<Register>& rows, int column) {
  return swapped_row(builder, rows, column, builder.type_of(rows[0]).lanes / 2);
}

}  // namespace

std::optional<int64_t> RegisterTile::stride_of(const ExprPtr& access, int axis) const {
  const Layout& layout = layouts_.at(access->id);
  for (const auto& varying : layout.varying_strides) {
    // Any number will do that is taken for far apart.
    const ExprPtr& subscript = access->args[varying.first];
    if (subscript->uses(axis) && stride_along(access, axis, layout.strides)) return INT32_MAX;
  }
  return stride_along(access, axis,
                      layout.strides_in_tile.empty() ? layout.strides : layout.strides_in_tile);
}

int RegisterTile::contiguous_axis(const ExprPtr& access) const {
  for (int axis = 0; axis < count_of(lengths_); ++axis) {
    if (spacings_[axis] > 1) continue;
    if (lengths_[axis] >= kFewestTransposedColumns && stride_of(access, axis) == 1) return axis;
  }
  return -1;
}

int RegisterTile::interleaved_axis(const ExprPtr& target) const {
  const int64_t stride = stride_of(target, vectors_.axis).value_or(0);
  if (ragged_ || stride < 2 || stride > kLongestShuffledStride) return -1;
  for (int axis = 0; axis < count_of(lengths_); ++axis) {
    if (spacings_[axis] == 1 && lengths_[axis] == stride && stride_of(target, axis) == 1)
      return axis;
  }
  return -1;
}

TileCell RegisterTile::lane_of(TileCell cell, int lane) const {
  cell.offsets[vectors_.axis] += lane;
  cell.single = true;
  cell.mask = kNone;
  return cell;
}

Affine RegisterTile::address_of(const ExprPtr& access, const TileCell& cell) {
  const Layout& layout = layouts_.at(access->id);
  Affine address = layout.offset;
  for (int i = 0; i < count_of(access->args); ++i) {
    const bool checked = ((access->checked >> i) & 1) != 0;
    if (const auto form = checked ? std::nullopt : as_affine(access->args[i])) {
      Affine corner = form->constant;
      Affine within;
      for (const auto& [axis, factor] : form->terms) {
        corner += corner_[axis] * factor;
        within += position_of(cell, axis) * factor;
      }
      address += layout.strides_in_tile.empty()
                     ? builder_.distance(layout, i, corner + within)
                     : corner * layout.strides[i] + within * layout.strides_in_tile[i];
      continue;
    }
    Register subscript = builder_.cast(evaluate(access->args[i], cell), ScalarType::Int64);
    if (checked) subscript = builder_.checked(layout, i, subscript);
    address += builder_.distance(layout, i, Affine::variable(subscript));
  }
  return address;
}

Register RegisterTile::read(const ExprPtr& expr, const TileCell& cell) {
  const Layout& layout = layouts_.at(expr->id);
  if (!varies(expr, cell)) return builder_.load(layout.buffer, address_of(expr, cell), 1, 1);
  const int lanes = vectors_.lanes;
  const bool masked = cell.mask != kNone && expr->may_fault;
  const std::optional<int64_t> stride = stride_of(expr, vectors_.axis);
  if (!stride && vectors_.is_aligned && layout.varying_strides.empty()) {
    if (const auto step = stride_in_blocks(expr, vectors_.axis, layout.shape, layout.strides)) {
      const int count = *step == 1 ? lanes : 1;
      return builder_.broadcast(
          builder_.load(layout.buffer, address_of(expr, lane_of(cell, 0)), count, count), lanes);
    }
  }
  // A check on a subscript that all lanes share must not fire for lanes that are all masked off.
  if (!stride || (masked && (stride != 1 || expr->checked != 0)))
    return read_lane_by_lane(expr, cell);
  if (masked)
    return builder_.load(layout.buffer, address_of(expr, cell), lanes, lanes,
                         with_exact_lanes(cell).mask);
  if (stride == 1 && is_ragged(cell) && !layout.padded) {
    return builder_.load(layout.buffer, address_of(expr, cell), lanes, lanes,
                         with_exact_lanes({cell.offsets, cell.count}).mask);
  }
  if (stride == 1)
    return builder_.load(layout.buffer, address_of(expr, cell), lanes,
                         layout.padded ? lanes : cell.count);
  if (std::abs(*stride) <= kLongestShuffledStride && !is_ragged(cell)) {
    return load_strided(builder_, layout.buffer, address_of(expr, cell), *stride, lanes,
                        cell.count);
  }
  // A guard that holds at this cell may not hold at its neighbours.
  const int across = expr->may_fault ? -1 : contiguous_axis(expr);
  return across >= 0 ? read_transposed(expr, cell, across) : read_lane_by_lane(expr, cell);
}

void RegisterTile::prefetch(const ExprPtr& read, const TileCell& cell, int64_t ahead) {
  builder_.prefetch(
      {layouts_.at(read->id).buffer, address_of(read, cell), ahead, nest::Prefetch::Use::Once});
}

Register RegisterTile::read_lane_by_lane(const ExprPtr& expr, const TileCell& cell) {
  nest::Operation vector{Code::Assemble, {expr->type, vectors_.lanes}};
  // A subscript that is not affine may be anything in a lane beyond the end.
  const bool leaves_out = is_ragged(cell) && (expr->may_fault || !stride_of(expr, vectors_.axis));
  const Register mask = leaves_out ? with_exact_lanes(cell).mask : cell.mask;
  for (int lane = 0; lane < cell.count; ++lane) {
    if (!leaves_out && (mask == kNone || !expr->may_fault)) {
      vector.args.push_back(read(expr, lane_of(cell, lane)));
      continue;
    }
    const Register value =
        vector.args.emplace_back(builder_.variable(builder_.constant(expr->type, {})));
    builder_.branch(builder_.lane(mask, lane),
                    [&] { builder_.assign(value, read(expr, lane_of(cell, lane))); });
  }
  return builder_.define(std::move(vector));
}

Register RegisterTile::read_transposed(const ExprPtr& expr, const TileCell& cell, int across) {
  const int lanes = vectors_.lanes;
  const auto column = static_cast<int>(cell.offsets[across] % lanes);
  TileCell first = cell;
  first.offsets[across] -= column;
  const auto columns =
      static_cast<int>(std::min<int64_t>(lanes, lengths_[across] - first.offsets[across]));
  std::vector<Register> rows(cell.count);
  for (int lane = 0; lane < cell.count; ++lane) {
    rows[lane] = builder_.load(layouts_.at(expr->id).buffer, address_of(expr, lane_of(first, lane)),
                               lanes, columns);
  }
  return column_of(builder_, rows, column);
}

void RegisterTile::store(const ExprPtr& target, const TileCell& cell, Register value) {
  const Layout& layout = layouts_.at(target->id);
  const Register fewer =
      is_ragged(cell) && !layout.padded ? builder_.address(lanes_of_ragged(cell)) : kNone;
  builder_.store(layout.buffer, address_of(target, cell), builder_.broadcast(value, vectors_.lanes),
                 layout.padded ? vectors_.lanes : cell.count, fewer);
}

void RegisterTile::store(const ExprPtr& target, const std::vector<Register>& values) {
  const Layout& layout = layouts_.at(target->id);
  const int lanes = vectors_.lanes;
  const std::vector<TileCell> all = cells();
  const bool contiguous = lanes == 1 || stride_of(target, vectors_.axis) == 1;
  const int between = contiguous ? -1 : interleaved_axis(target);
  const int across = contiguous || between >= 0 ? between : contiguous_axis(target);
  // The rows that are stored together.
  const int64_t group = between >= 0 ? lengths_[between] : lanes;
  for (size_t i = 0; i < all.size(); ++i) {
    const TileCell& cell = all[i];
    if (contiguous) {
      store(target, cell, values[i]);
      continue;
    }
    if (across >= 0 && cell.offsets[across] % group != 0) continue;
    std::vector<Register> rows;  // This cell's value, and those of the cells that follow it across.
    Shape next = cell.offsets;
    for (size_t j = i; across >= 0 && j < all.size() && count_of(rows) < group; ++j) {
      if (all[j].offsets != next) continue;
      rows.push_back(builder_.broadcast(values[j], lanes));
      ++next[across];
    }
    if (between >= 0) {
      store_interleaved(builder_, layout.buffer, address_of(target, cell), rows, cell.count);
      continue;
    }
    for (int lane = 0; lane < cell.count; ++lane) {
      const Register value =
          rows.empty() ? builder_.lane(values[i], lane) : column_of(builder_, rows, lane);
      const TileCell single = lane_of(cell, lane);
      std::vector<Affine> exists;
      if (is_ragged(single)) exists = {lanes_of_ragged(single) - 1};
      builder_.branch(exists, [&] {
        builder_.store(layout.buffer, address_of(target, single), value,
                       std::max(1, count_of(rows)));
      });
    }
  }
}

}  // namespace tuneyard::cpu
