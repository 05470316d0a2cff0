#include "kernels/cpu/stage_nest.h"

#include <algorithm>

#include "kernels/cpu/streams.h"

namespace tuneyard::cpu {
namespace {

using nest::Register;
using Use = nest::Prefetch::Use;

std::vector<int> joined(std::vector<int> first, const std::vector<int>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The number of `loops` up to the last one on which `expr` depends.
size_t loops_needed(const std::vector<int>& loops, const ExprPtr& expr) {
  size_t needed = loops.size();
  while (needed > 0 && !expr->uses(loops[needed - 1])) --needed;
  return needed;
}

/// The reduction of a vector's lanes, as a scalar.
Register reduce_lanes(nest::NestBuilder& builder, Op op, Register vector) {
  const int lanes = builder.type_of(vector).lanes;
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = lane ^ distance;
    vector = builder.operate(op, {vector, builder.shuffle(vector, vector, std::move(picks))});
  }
  return builder.lane(vector, 0);
}

}  // namespace

int unused_id(const Layouts& layouts) { return layouts.rbegin()->first + 1; }

StageNest::StageNest(nest::NestBuilder& builder, Layouts& layouts, Stage stage,
                     StageSchedule schedule, Shape shared_tile, int widest_bits)
    : builder_(builder),
      layouts_(layouts),
      stage_(std::move(stage)),
      schedule_(std::move(schedule)),
      shared_tile_(std::move(shared_tile)),
      tile_(register_tile(stage_, schedule_)) {
  if (const int axis = schedule_.vector_axis; axis != kNoAxis) {
    vectors_ = {axis, lanes_of(stage_, schedule_.vector_bits)};
    const bool may_step_back =
        schedule_.remainder == Remainder::Overlap && stage_.extents[axis] % vectors_.lanes != 0;
    const bool has_whole_vectors =
        shared_tile_[axis] % vectors_.lanes == 0 || shared_tile_[axis] >= stage_.extents[axis];
    vectors_.is_aligned = axis < stage_.rank && has_whole_vectors && !may_step_back;
  }
  register_loops_ = schedule_.register_order.arrange(stage_.parallel_axes());

  for (const int axis : schedule_.tile_order.arrange(stage_.long_axes())) {
    // Tiles of equal size, rather than a sliver at the end.
    const int64_t extent = stage_.extents[axis];
    int64_t& size = schedule_.tiles[axis];
    size = round_up(ceil_div(extent, ceil_div(extent, size)), tile_[axis]);
    const bool may_tile = axis < stage_.rank || axis == stage_.longest_reduced_axis();
    if (may_tile && size < (shared_tile_[axis] > 0 ? shared_tile_[axis] : extent))
      cache_loops_.push_back(axis);
  }

  // Axes that guards depend on go outside, so that one test serves a whole inner loop.
  const Interior guards(stage_.value, stage_.extents);
  const int innermost = innermost_reduced_axis(stage_, schedule_);
  reduction_loops_ = LoopOrder{.inner = innermost}.arrange(stage_.reduced_axes());
  if (innermost != kNoAxis && !guards.depends_on(innermost)) {
    const auto rest = std::ranges::stable_partition(
        reduction_loops_, [&](int axis) { return guards.depends_on(axis); });
    guard_depth_ = rest.begin() - reduction_loops_.begin();
  }
  plan_packs(widest_bits);
  interior_.emplace(stage_.value, stage_.extents);
}

void StageNest::plan_packs(int widest_bits) {
  for (size_t i = 0; i < stage_.operands.size(); ++i) {
    const ExprPtr& operand = stage_.operands[i];
    Packing level = schedule_.packing[i];
    if (level == Packing::None) continue;
    for (int axis = 0; axis < stage_.axis_count() && level == Packing::Whole; ++axis) {
      if (operand->uses(axis) && shared_tile_[axis] % tile_[axis] != 0) level = Packing::Tile;
    }
    const int id = unused_id(layouts_);
    layouts_[id] = {};
    Pack pack(builder_, layouts_, operand, id, joined(register_loops_, reduction_loops_), tile_,
              vectors_, lanes_of(stage_, widest_bits),
              level == Packing::Whole ? nest::Storage::Scratch : nest::Storage::Private);
    const size_t depth = level == Packing::Panel
                             ? loops_needed(joined(cache_loops_, register_loops_), operand)
                             : loops_needed(cache_loops_, operand);
    packs_.push_back({std::move(pack), level, depth});
  }
  // From the top down, since one inlined operand can contain another.
  const std::function<ExprPtr(const ExprPtr&)> replace = [&](const ExprPtr& expr) {
    for (const PlacedPack& placed : packs_) {
      if (same(expr, placed.pack.operand())) return placed.pack.read();
    }
    std::vector<ExprPtr> args = expr->args;
    if (expr->op != Op::Read) std::ranges::transform(args, args.begin(), replace);
    return with_args(expr, std::move(args));
  };
  stage_.value = replace(stage_.value);
}

void StageNest::pack_ahead(int threads) {
  for (PlacedPack& placed : packs_) {
    if (placed.level != Packing::Whole) continue;
    placed.pack.lay_out(whole_box(stage_.extents), layouts_);
    const TaskGrid grid(stage_.extents, placed.pack.grains(), threads, 0);
    builder_.phase(grid.count(), threads, [&](const Affine& task) {
      grid.with_box(builder_, task, placed.pack.grains(),
                    [&](const Box& box) { placed.pack.fill(box, layouts_); });
    });
  }
}

bool StageNest::takes_pairs() const {
  return schedule_.has_pairs && stage_.reduction == Op::Add && vectors_.axis >= stage_.rank;
}

bool StageNest::tiles_reduction() const {
  return std::ranges::count(cache_loops_, stage_.longest_reduced_axis()) > 0;
}

void StageNest::build(const Box& box, ExprPtr target) {
  whole_ = box;
  target_ = std::move(target);
  carried_ = target_;
  const Layout destination = layouts_.at(target_->id);
  const nest::Buffer stored = builder_.buffer(destination.buffer);
  const ScalarType type = stage_.value->type;
  if (tiles_reduction() && stored.type != type) {
    const int id = unused_id(layouts_);
    layouts_[id] = destination;
    layouts_[id].varying_strides.clear();
    layouts_[id].buffer = builder_.add_buffer(
        {type, stored.storage == nest::Storage::Private ? stored.storage : nest::Storage::Scratch,
         stored.bytes / bytes_of(stored.type) * bytes_of(type)});
    carried_ = make_read(id, type, target_->args);
  }
  descend(0, box);
}

// Computing an element twice is harmless only if it is finished at once, and if all that it reads
// and writes is there for the earlier position too.
bool StageNest::overlaps(int axis) const {
  const auto is_aligned_to_it = [&](const PlacedPack& placed) {
    return placed.level != Packing::Panel && placed.pack.operand()->uses(axis);
  };
  return schedule_.remainder == Remainder::Overlap && shared_tile_[axis] == 0 &&
         !builder_.varies(stage_.extents[axis]) && stage_.extents[axis] > tile_[axis] &&
         stage_.extents[axis] % tile_[axis] != 0 && !tiles_reduction() &&
         std::ranges::none_of(packs_, is_aligned_to_it);
}

void StageNest::descend(size_t depth, const Box& box) {
  for (PlacedPack& placed : packs_) {
    if (placed.level == Packing::Whole || placed.depth != depth) continue;
    placed.pack.lay_out(box, layouts_);
    placed.pack.fill(box, layouts_);
  }
  const BoxBody deeper = [&](const Box& piece) { descend(depth + 1, piece); };
  if (depth == cache_loops_.size()) cache_tile_ = box;
  if (depth < cache_loops_.size()) {
    for_each_piece(builder_, box, cache_loops_[depth], schedule_.tiles[cache_loops_[depth]],
                   deeper);
  } else if (depth < cache_loops_.size() + register_loops_.size()) {
    const int axis = register_loops_[depth - cache_loops_.size()];
    if (vectors_.axis >= stage_.rank && tile_[axis] > 1 && !box[axis].varies) {
      if (const int64_t row = streamed_row_bytes(builder_, layouts_, stage_, axis))
        return for_each_spaced_piece(builder_, box, axis, tile_[axis], row, deeper);
    }
    if (!overlaps(axis)) {
      for_each_fixed_piece(builder_, box, axis, tile_[axis], 1, vectors_.lanes_along(axis), deeper);
      return;
    }
    builder_.loop({box[axis].begin, box[axis].end, tile_[axis]}, [&](const Affine& begin) {
      Box piece = box;
      piece[axis] = Extent::fixed(
          builder_.combine(Op::Min, begin, stage_.extents[axis] - tile_[axis]), tile_[axis]);
      deeper(piece);
    });
  } else {
    plan_prefetches(box);
    stage_.reduction ? compute_reduction(box) : compute_pointwise(box);
  }
}

void StageNest::plan_prefetches(const Box& box) {
  prefetches_.clear();
  if (!schedule_.prefetches || vectors_.axis >= stage_.rank) return;
  RegisterTile tile(builder_, layouts_, box, register_loops_, vectors_);
  constexpr int64_t kMostBriefSteps = 32;
  const bool is_brief =
      product({stage_.extents.begin() + stage_.rank, stage_.extents.end()}) <= kMostBriefSteps &&
      !register_loops_.empty() && register_loops_.back() == vectors_.axis;
  prefetch_ends(builder_, layouts_, target_, Use::Write, tile, vectors_, is_brief);
  for (const ExprPtr& read : stage_.epilogue ? reads_in(stage_.epilogue) : std::vector<ExprPtr>()) {
    if (read->id != kReductionResult && !is_brief)
      prefetch_ends(builder_, layouts_, read, Use::Repeated, tile, vectors_, false);
  }
  for (size_t i = 0; i < stage_.operands.size(); ++i) {
    if (schedule_.packing[i] > Packing::Panel) continue;
    const bool is_broadcast = !stage_.operands[i]->uses(std::max(vectors_.axis, 0));
    for (const ExprPtr& read : reads_in(stage_.operands[i])) {
      if (is_broadcast && builder_.buffer(layouts_.at(read->id).buffer).bytes < kLeastDistantBytes)
        continue;
      if (auto made =
              PanelPrefetch::of(builder_, layouts_, read, {register_loops_, tile_, cache_tile_},
                                reduction_loops_, box))
        prefetches_.push_back(std::move(*made));
    }
  }
}

void StageNest::compute_pointwise(const Box& box) {
  interior_->specialise(builder_, box, [&](const ExprPtr& value) {
    RegisterTile tile(builder_, layouts_, box, register_loops_, vectors_);
    std::vector<Register> values;
    for (const TileCell& cell : tile.cells()) values.push_back(tile.evaluate(value, cell));
    tile.store(target_, values);
  });
}

void StageNest::compute_reduction(const Box& box) {
  const Op op = *stage_.reduction;
  const ScalarType type = stage_.value->type;
  const bool across_lanes = vectors_.axis >= stage_.rank;
  const size_t elements =
      RegisterTile(builder_, layouts_, box, register_loops_, vectors_).cells().size();
  const int64_t copies = reduction_loops_.empty()
                             ? 1
                             : tile_[reduction_loops_.back()] / (across_lanes ? vectors_.lanes : 1);

  std::vector<Register> accumulators(elements * copies);
  for (Register& accumulator : accumulators) {
    accumulator = builder_.variable(
        builder_.broadcast(builder_.constant(type, identity_of(op, type)), vectors_.lanes));
  }
  const auto all_terms = [&] { reduce(0, box, nullptr, accumulators); };
  if (const ExprPtr condition = condition_of_reduction(stage_)) {
    RegisterTile tile(builder_, layouts_, box, register_loops_, vectors_);
    builder_.branch(tile.holds_anywhere(condition), all_terms);
  } else {
    all_terms();
  }

  std::vector<Register> totals(accumulators.begin(),
                               accumulators.begin() + static_cast<int64_t>(elements));
  for (size_t i = elements; i < accumulators.size(); ++i) {
    totals[i % elements] = builder_.operate(op, {totals[i % elements], accumulators[i]});
  }
  for (Register& total : totals) total = across_lanes ? reduce_lanes(builder_, op, total) : total;
  finish(box, std::move(totals));
}

void StageNest::reduce(size_t depth, const Box& box, const ExprPtr& term,
                       const std::vector<Register>& accumulators) {
  if (!term && depth == guard_depth_) {
    interior_->specialise(builder_, box,
                          [&](const ExprPtr& value) { reduce(depth, box, value, accumulators); });
    return;
  }
  if (depth < reduction_loops_.size()) {
    // The innermost loops get the unrolling first, and an outer one only what they leave.
    int64_t unroll = term ? schedule_.unroll : 1;
    for (size_t inner = depth + 1; inner < reduction_loops_.size(); ++inner) {
      unroll /= ceil_div(box[reduction_loops_[inner]].longest(), tile_[reduction_loops_[inner]]);
    }
    const int axis = reduction_loops_[depth];
    unroll = std::max<int64_t>(unroll, 1);
    const int64_t step = tile_[axis] * (takes_pairs() && axis == vectors_.axis ? 2 : 1);
    const BoxBody loop = [&](const Box& part) {
      for_each_fixed_piece(builder_, part, axis, step, unroll, vectors_.lanes_along(axis),
                           [&](const Box& piece) { reduce(depth + 1, piece, term, accumulators); });
    };
    const auto streamed = schedule_.is_nontemporal && axis == vectors_.axis
                              ? streamed_reads(builder_, layouts_, stage_, tile_, axis)
                              : std::vector<ExprPtr>();
    if (streamed.empty()) return loop(box);
    for_each_prefetched_piece(builder_, layouts_, box, register_loops_, axis, step * unroll,
                              streamed, loop);
    return;
  }
  for (const PanelPrefetch& each : prefetches_) each.fetch(builder_, box);
  const bool across_lanes = vectors_.axis >= stage_.rank;
  std::vector<TileCell> elements =
      RegisterTile(builder_, layouts_, box, register_loops_, vectors_).cells();
  const std::vector<TileCell> steps =
      RegisterTile(builder_, layouts_, box, reduction_loops_, vectors_).cells();
  RegisterTile tile(builder_, layouts_, box, joined(register_loops_, reduction_loops_), vectors_);
  const size_t steps_per_accumulator = takes_pairs() ? 2 : 1;
  std::vector<bool> is_done(elements.size());  // With the step before.
  for (size_t step = 0; step < steps.size(); ++step) {
    for (size_t i = 0; i < elements.size(); ++i) {
      TileCell cell = elements[i];
      for (const int axis : reduction_loops_) cell.offsets[axis] = steps[step].offsets[axis];
      if (across_lanes) cell.count = steps[step].count;
      const Register accumulator = accumulators[step / steps_per_accumulator * elements.size() + i];
      if (takes_pairs() && step % 2 == 0)
        is_done[i] = tile.accumulate_pairs(term, cell, accumulator);
      if (is_done[i]) continue;
      tile.accumulate(*stage_.reduction, term, across_lanes ? tile.with_exact_lanes(cell) : cell,
                      accumulator);
    }
  }
}

void StageNest::finish(const Box& box, std::vector<Register> totals) {
  RegisterTile tile(builder_, layouts_, box, register_loops_, vectors_);
  std::vector<TileCell> cells = tile.cells();
  const int axis = stage_.longest_reduced_axis();
  std::vector<Affine> is_last;
  if (tiles_reduction() && whole_[axis].longest() > schedule_.tiles[axis]) {
    for (Register& total : totals) total = builder_.variable(total);
    builder_.branch({box[axis].begin - whole_[axis].begin - 1}, [&] {
      for (size_t i = 0; i < totals.size(); ++i) {
        builder_.assign(
            totals[i],
            builder_.operate(*stage_.reduction, {tile.evaluate(carried_, cells[i]), totals[i]}));
      }
    });
    if (stage_.epilogue) is_last = {box[axis].end - whole_[axis].end};
  }
  const auto store_result = [&] {
    std::vector<Register> results = totals;
    for (size_t i = 0; i < totals.size() && stage_.epilogue; ++i) {
      cells[i].result = totals[i];
      results[i] = tile.evaluate(stage_.epilogue, cells[i]);
    }
    tile.store(target_, results);
  };
  builder_.branch(is_last, store_result, [&] { tile.store(carried_, totals); });
}

}  // namespace tuneyard::cpu
