#include "kernels/cpu/streams.h"

#include <algorithm>

namespace tuneyard::cpu {
namespace {

/// A longer row is a long enough stream.
constexpr int64_t kMostRowBytes = 64 << 10;
/// Streams that are a multiple of this apart share their set in the level-1 cache.
constexpr int64_t kWayBytes = 4096;

}  // namespace

int64_t streamed_row_bytes(nest::NestBuilder& builder, const Layouts& layouts, const Stage& stage,
                           int axis) {
  if (stage.operands.empty()) return 0;
  int64_t row_bytes = 0;
  for (const ExprPtr& read : reads_in(stage.value)) {
    if (!read->uses(axis)) continue;
    const Layout& layout = layouts.at(read->id);
    // A packed operand has neighbouring rows in its tiles.
    if (!layout.strides_in_tile.empty() || layout.strides.empty()) return 0;
    const nest::Buffer& buffer = builder.buffer(layout.buffer);
    const int64_t stride = stride_along(read, axis, layout.strides).value_or(0);
    if (buffer.storage == nest::Storage::Input && buffer.bytes >= kLeastStreamedBytes)
      row_bytes = std::max(row_bytes, stride * bytes_of(buffer.type));
  }
  return row_bytes >= kCacheLine && row_bytes <= kMostRowBytes ? row_bytes : 0;
}

void for_each_spaced_piece(nest::NestBuilder& builder, const Box& box, int axis, int64_t size,
                           int64_t row_bytes, const BoxBody& body) {
  const Extent& whole = box[axis];
  for (const int64_t length : whole.lengths) {
    int64_t spacing = length / size;
    if (spacing > 1 && spacing * row_bytes % kWayBytes == 0 && row_bytes % kWayBytes != 0)
      --spacing;
    const Affine excess = whole.lengths.size() == 1 ? 0 : whole.end - whole.begin - length;
    builder.branch({excess, excess * -1}, [&] {
      Box piece = box;
      builder.loop({whole.begin, whole.begin + spacing}, [&](const Affine& begin) {
        piece[axis] = {begin, begin + (size - 1) * spacing + 1, {size}};
        piece[axis].spacing = spacing;
        body(piece);
      });
      piece[axis] = Extent::fixed(whole.begin + size * spacing, length - size * spacing);
      for_each_fixed_piece(builder, piece, axis, size, 1, 1, body);
    });
  }
}

}  // namespace tuneyard::cpu
