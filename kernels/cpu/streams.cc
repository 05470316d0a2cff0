#include "kernels/cpu/streams.h"

#include <algorithm>
#include <span>

#include "ir/affine.h"

namespace tuneyard::cpu {
namespace {

/// A longer row is a long enough stream.
constexpr int64_t kMostRowBytes = 64 << 10;
/// Streams that are a multiple of this apart share their set in the level-1 cache.
constexpr int64_t kWayBytes = 4096;
/// Of each stream. Further ahead, a line may leave the first cache before its use.
constexpr int64_t kBytesAhead = 256;
/// No register tile has more rows than this.
constexpr int64_t kMostUses = 32;

/// By axis of its result, how many of the stage's elements may read the same one of `read`'s. Under
/// a subscript such as `head / 3`, any may.
Shape uses_of(const ExprPtr& read, const Stage& stage) {
  Shape uses = stage.output_shape();
  for (int axis = 0; axis < stage.rank; ++axis) {
    const auto moves_with_it = [&](const ExprPtr& subscript) {
      return subscript->uses(axis) && as_affine(subscript);
    };
    if (std::ranges::any_of(read->args, moves_with_it)) uses[axis] = 1;
  }
  return uses;
}

}  // namespace

bool may_stream(const Pipeline& pipeline) {
  return std::ranges::any_of(pipeline.stages, [&](const Stage& stage) {
    const auto is_streamed = [&](const ExprPtr& read) {
      return read->id < pipeline.input_count &&
             pipeline.buffers[read->id].bytes() >= kLeastStreamedBytes &&
             product(uses_of(read, stage)) <= kMostUses;
    };
    return stage.reduction && std::ranges::any_of(reads_in(stage.value), is_streamed);
  });
}

std::vector<ExprPtr> streamed_reads(nest::NestBuilder& builder, const Layouts& layouts,
                                    const Stage& stage, const Shape& tile, int axis) {
  std::vector<ExprPtr> reads;
  for (const ExprPtr& read : reads_in(stage.value)) {
    const Layout& layout = layouts.at(read->id);
    const nest::Buffer& buffer = builder.buffer(layout.buffer);
    if (buffer.storage != nest::Storage::Input || buffer.bytes < kLeastStreamedBytes ||
        read->may_fault || stride_along(read, axis, layout.strides) != 1)
      continue;
    const auto is_read = [&](const ExprPtr& other) { return same(other, read); };
    if (std::ranges::equal(uses_of(read, stage), std::span(tile).first(stage.rank),
                           std::less_equal()) &&
        std::ranges::none_of(reads, is_read))
      reads.push_back(read);
  }
  return reads;
}

void for_each_prefetched_piece(nest::NestBuilder& builder, const Layouts& layouts, const Box& box,
                               const std::vector<int>& rows, int axis, int64_t step,
                               const std::vector<ExprPtr>& reads, const BoxBody& body) {
  const auto bytes_in = [&](const ExprPtr& read) -> int64_t {
    return bytes_of(builder.buffer(layouts.at(read->id).buffer).type);
  };
  const int64_t narrowest = bytes_in(std::ranges::min(reads, {}, bytes_in));
  for_each_piece(builder, box, axis, round_up(kCacheLine / narrowest, step), [&](const Box& piece) {
    for (const ExprPtr& read : reads) {
      std::vector<int> own = rows;
      std::erase_if(own, [&](int row) { return !read->uses(row); });
      RegisterTile tile(builder, layouts, piece, own, {});
      const int64_t bytes = bytes_in(read);
      for (const TileCell& cell : tile.cells()) {
        for (int64_t line = 0; line < piece[axis].longest() * bytes; line += kCacheLine)
          tile.prefetch(read, cell, line + kBytesAhead);
      }
    }
    body(piece);
  });
}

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
