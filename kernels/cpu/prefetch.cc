#include "kernels/cpu/prefetch.h"

#include <algorithm>

namespace tuneyard::cpu {
namespace {

/// A smaller matrix is in the cache, or soon read.
constexpr int64_t kLeastMatrixBytes = 64 << 10;
/// Longer rows would not stay in the cache until their turn, and need no help.
constexpr int64_t kMostTileBytes = 128 << 10;
/// Beyond the next tile, so that the shortest rows too arrive in time.
constexpr int64_t kLeadBytes = 1024;

void prefetch(nest::NestBuilder& builder, const Layout& layout, const Stage& stage,
              const ExprPtr& read, const Box& box) {
  const nest::Buffer& buffer = builder.buffer(layout.buffer);
  if (buffer.storage != nest::Storage::Input || buffer.bytes < kLeastMatrixBytes) return;
  const int64_t bytes = bytes_of(buffer.type);
  Shape strides;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    const auto stride = stride_along(read, axis, layout.strides);
    if (!stride) return;
    strides.push_back(*stride);
  }
  int64_t row = 1;
  int64_t step = 1;
  Affine along;
  for (int axis = stage.axis_count() - 1; axis >= stage.rank; --axis) {
    if (stage.extents[axis] == 1 || strides[axis] == 0) continue;
    if (strides[axis] != row) return;
    along += box[axis].begin * row;
    row *= stage.extents[axis];
    step *= box[axis].longest();
  }
  const std::vector<int> parallel = stage.parallel_axes();
  const auto across = std::ranges::find(parallel, row, [&](int axis) { return strides[axis]; });
  if (across == parallel.end() || step == 1) return;
  const int64_t rows = box[*across].longest();
  if (rows * row * bytes > kMostTileBytes) return;
  Affine address = layout.offset + (along + row) * rows + kLeadBytes / bytes;
  for (const int axis : parallel) address += box[axis].begin * strides[axis];
  for (int64_t done = 0; done < rows * step; done += kCacheLine / bytes) {
    builder.define({.code = nest::Code::Prefetch,
                    .type = {ScalarType::Int32},
                    .id = layout.buffer,
                    .address = address + done});
  }
}

}  // namespace

void prefetch_next_rows(nest::NestBuilder& builder, const Layouts& layouts, const Stage& stage,
                        const Box& box) {
  if (stage.operands.empty()) return;
  for (const ExprPtr& read : reads_in(stage.value))
    prefetch(builder, layouts.at(read->id), stage, read, box);
}

}  // namespace tuneyard::cpu
