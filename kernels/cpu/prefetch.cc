#include "kernels/cpu/prefetch.h"

#include <algorithm>

#include "ir/affine.h"

namespace tuneyard::cpu {
namespace {

/// A prefetch takes the place of a load.
constexpr int64_t kMostPerStep = 4;
constexpr int64_t kBytesBehindBriefTile = 2048;
/// Among more, the wait of the first one hardly counts.
constexpr int64_t kMostTilesOfPanel = 100;

/// Where a panel lies: in `count` runs of `length` elements, which start `stride` apart.
struct Runs {
  int64_t count = 1;
  int64_t stride = 0;
  int64_t length = 1;
};

/// How many values a subscript spans in `box`.
std::optional<int64_t> values_of(const ExprPtr& subscript, const Box& box) {
  const bool is_split = subscript->op == Op::Divide || subscript->op == Op::Modulo;
  const auto form = as_affine(is_split ? subscript->args[0] : subscript);
  if (!form || (is_split && subscript->args[1]->op != Op::Constant)) return std::nullopt;
  int64_t count = 1;
  for (const auto& [axis, factor] : form->terms) {
    if (factor < 0) return std::nullopt;
    count += (box[axis].longest() - 1) * factor;
  }
  if (!is_split) return count;
  const int64_t block = std::max<int64_t>(subscript->args[1]->value.integer, 1);
  return subscript->op == Op::Divide ? ceil_div(count, block) : block;
}

std::optional<Runs> runs_of(const ExprPtr& read, const Layout& layout, const Box& box) {
  std::map<int64_t, int64_t> counts;  // By stride.
  for (size_t i = 0; i < read->args.size(); ++i) {
    const auto values = values_of(read->args[i], box);
    if (!values) return std::nullopt;
    if (values > 1) counts[layout.strides[i]] = *values;
  }
  Runs runs;
  for (const auto& [stride, count] : counts) {
    if (runs.count > 1) return std::nullopt;
    if (stride == runs.length) {
      runs.length *= count;
    } else {
      runs = {count, stride, runs.length};
    }
  }
  return runs;
}

}  // namespace

bool has_much_to_prefetch(const Stage& stage, const std::vector<TensorInfo>& buffers) {
  const auto is_large = [&](const ExprPtr& read) {
    return buffers[read->id].bytes() >= kLeastPrefetchedBytes;
  };
  return is_large(stage.target(buffers)) ||
         std::ranges::any_of(stage.operands, [&](const ExprPtr& each) {
           return std::ranges::any_of(reads_in(each), is_large);
         });
}

bool may_stream_stores(const TensorInfo& output, const Isa& isa) {
  return isa.architecture == "x86_64" && output.bytes() >= kLeastDistantBytes;
}

void prefetch_ends(nest::NestBuilder& builder, const Layouts& layouts, const ExprPtr& access,
                   nest::Prefetch::Use use, RegisterTile& tile, Vectors vectors, bool is_brief) {
  const Layout& layout = layouts.at(access->id);
  const nest::Buffer buffer = builder.buffer(layout.buffer);
  if (buffer.storage == nest::Storage::Private || buffer.bytes < kLeastPrefetchedBytes ||
      buffer.has_streaming_stores || vectors.axis == kNoAxis || access->may_fault ||
      !std::ranges::all_of(
          access->args, [](const ExprPtr& each) { return as_affine(each).has_value(); }) ||
      stride_along(access, vectors.axis, layout.strides) != 1)
    return;
  for (const TileCell& cell : tile.cells()) {
    if (cell.offsets[vectors.axis] * bytes_of(buffer.type) % kCacheLine != 0) continue;
    builder.prefetch(
        {layout.buffer, tile.address_of(access, cell), is_brief ? kBytesBehindBriefTile : 0, use});
  }
}

std::optional<PanelPrefetch> PanelPrefetch::of(nest::NestBuilder& builder, const Layouts& layouts,
                                               const ExprPtr& read, const RegisterLoops& loops,
                                               const std::vector<int>& reduced, const Box& box) {
  const Layout& layout = layouts.at(read->id);
  const nest::Buffer buffer = builder.buffer(layout.buffer);
  const auto is_used = [&](int axis) { return read->uses(axis); };
  if (buffer.storage != nest::Storage::Input || buffer.bytes < kLeastPrefetchedBytes ||
      read->may_fault || !layout.varying_strides.empty() ||
      std::ranges::none_of(loops.axes, is_used))
    return std::nullopt;
  const std::optional<Runs> runs = runs_of(read, layout, box);
  if (!runs) return std::nullopt;

  Affine number = 0;  // Of this tile, among those that share the panel.
  int64_t tiles = 1;
  for (auto axis = loops.axes.rbegin(); !is_used(*axis); ++axis) {
    const Extent& around = loops.around[*axis];
    number +=
        builder.combine(Op::Divide, box[*axis].begin - around.begin, loops.tile[*axis]) * tiles;
    tiles *= ceil_div(around.longest(), loops.tile[*axis]);
  }
  if (tiles > kMostTilesOfPanel) return std::nullopt;
  int64_t steps = 1;
  for (const int axis : reduced) steps *= box[axis].longest();
  const int64_t pace = ceil_div(runs->length, tiles * steps);
  const int64_t size = bytes_of(buffer.type);
  const int64_t lines = ceil_div(pace * size, kCacheLine);
  if (lines * runs->count > kMostPerStep) return std::nullopt;

  PanelPrefetch made;
  made.buffer_ = layout.buffer;
  made.start_ = RegisterTile(builder, layouts, box, {}, {}).address_of(read, {Shape(box.size())}) +
                (runs->count == 1 ? round_up(kBytesBehindBriefTile / size, runs->length)
                                  : runs->count * runs->stride) +
                number * (steps * pace);
  int64_t inner = pace;
  for (int i = count_of(reduced) - 1; i >= 0; --i) {
    const int axis = reduced[i];
    made.paces_[axis] = inner;
    made.start_ += box[axis].begin * -inner;
    inner *= box[axis].longest();
  }
  for (int64_t run = 0; run < runs->count; ++run) {
    for (int64_t line = 0; line < lines; ++line)
      made.lines_.push_back(run * runs->stride * size + line * kCacheLine);
  }
  return made;
}

void PanelPrefetch::fetch(nest::NestBuilder& builder, const Box& box) const {
  Affine address = start_;
  for (const auto& [axis, pace] : paces_) address += box[axis].begin * pace;
  for (const int64_t ahead : lines_)
    builder.prefetch({buffer_, address, ahead, nest::Prefetch::Use::Repeated});
}

}  // namespace tuneyard::cpu
