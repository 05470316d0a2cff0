#include "kernels/cpu/vector_memory.h"

#include <algorithm>

namespace tuneyard::cpu {
namespace {

using nest::Register;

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

}  // namespace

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

Register column_of(nest::NestBuilder& builder, const std::vector<Register>& rows, int column) {
  return swapped_row(builder, rows, column, builder.type_of(rows[0]).lanes / 2);
}

Register reduce_lanes(nest::NestBuilder& builder, Op op, Register vector) {
  const int lanes = builder.type_of(vector).lanes;
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = lane ^ distance;
    vector = builder.operate(op, {vector, builder.shuffle(vector, vector, std::move(picks))});
  }
  return builder.lane(vector, 0);
}

}  // namespace tuneyard::cpu
