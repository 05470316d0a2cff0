#include "kernels/gpu/plan.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tuneyard::gpu {
namespace {

using Dimension = StagedTile::Dimension;

/// Keeps the sizes of absurd tiles from overflowing. They are still far beyond any limit.
constexpr int64_t kHuge = int64_t{1} << 24;

struct TileRequest {
  Shape chunk;  ///< By axis.
  Staging layout = Staging::Direct;
  int64_t padding = 0;
  int64_t vector = 1;
  bool swizzles = false;
  /// If set, the tile has exactly these two axes, and this type.
  std::vector<int> matrix_axes;
  std::optional<ScalarType> type;
};

bool describe_box(const Stage& stage, const TensorInfo& buffer, const Shape& chunk,
                  StagedTile& tile) {
  const ExprPtr& read = tile.operand;
  std::vector<ExprPtr> subscripts;
  bool overlaps = false;
  for (int i = 0; i < count_of(read->args); ++i) {
    const std::optional<Affine> form = as_affine(read->args[i]);
    if (!form) return false;
    Dimension& dimension = tile.dimensions.emplace_back(Dimension{*form});
    for (const auto& [axis, factor] : form->terms) {
      overlaps = overlaps || (dimension.extent > 1 && chunk[axis] > 1);
      dimension.extent = std::min(kHuge, dimension.extent + std::abs(factor) * (chunk[axis] - 1));
      dimension.lowest += std::min<int64_t>(factor, 0) * (chunk[axis] - 1);
    }
    // There is no telling such an axis from a merged one, which rightly runs past its dimension.
    if (const int axis = dimension.axis();
        read->guarded && axis != kNoAxis && stage.extents[axis] > buffer.shape[i])
      return false;
    subscripts.push_back(make_index(i));
  }
  tile.element = make_read(read->id, read->type, std::move(subscripts));
  return overlaps || read->guarded;
}

void describe_axes(const TileRequest& request, StagedTile& tile) {
  tile.element = tile.operand;
  tile.dimensions.clear();
  for (int axis = 0; axis < count_of(request.chunk); ++axis) {
    const bool is_spanned =
        tile.operand->uses(axis) || std::ranges::count(request.matrix_axes, axis) > 0;
    tile.dimensions.push_back({Affine::variable(axis), is_spanned ? request.chunk[axis] : 1});
  }
}

void choose_copying_order(const Stage& stage, const std::vector<TensorInfo>& buffers,
                          int64_t vector, StagedTile& tile) {
  for (int i = 0; i < count_of(tile.dimensions); ++i) {
    if (tile.dimensions[i].extent > 1) tile.order.push_back(i);
  }
  const std::vector<ExprPtr> reads = reads_in(tile.element);
  if (reads.empty() || tile.order.empty()) return;
  const ExprPtr main =
      std::ranges::max(reads, {}, [](const ExprPtr& read) { return std::popcount(read->indices); });
  const TensorInfo& source = buffers[main->id];
  const auto distance = [&](int i) {
    const int64_t stride = stride_along(main, i, source.strides).value_or(0);
    return stride == 0 ? INT64_MAX : std::abs(stride);
  };
  std::ranges::stable_sort(tile.order, std::greater<>(), distance);
  const Dimension& fastest = tile.dimensions[tile.order.back()];
  if (distance(tile.order.back()) != 1) return;
  const int64_t length =
      fastest.axis() != kNoAxis ? stage.extents[fastest.axis()] : source.shape[tile.order.back()];
  tile.run = std::gcd(std::min(vector, kVectorBytes / bytes_of(source.type)),
                      std::gcd(fastest.extent, length));
}

void lay_out(const Stage& stage, const TileRequest& request, StagedTile& tile) {
  std::vector<int> order = tile.order;
  if (request.layout == Staging::Transposed) {
    std::ranges::stable_sort(order, {}, [&](int i) {
      int last = kNoAxis;
      for (const auto& term : tile.dimensions[i].form.terms) {
        if (term.first < stage.rank) last = term.first;
      }
      return last;
    });
  }
  constexpr int64_t kPiece = kVectorBytes / 2;
  const int64_t row = order.empty() ? 1 : tile.dimensions[order.back()].extent;
  if (request.swizzles && row == ceil_power_of_two(row)) tile.swizzled = row / kPiece;
  const int64_t after_row = tile.swizzled > 0 ? 0 : request.swizzles ? kPiece : request.padding;
  for (auto i = order.rbegin(); i != order.rend(); ++i) {
    Dimension& dimension = tile.dimensions[*i];
    dimension.stride = tile.elements;
    const int64_t padding = i == order.rbegin() && order.size() > 1 ? after_row : 0;
    tile.elements = std::min(kHuge, tile.elements * (dimension.extent + padding));
  }
  tile.elements = round_up(tile.elements, kVectorBytes / bytes_of(tile.type));
}

/// Nothing if `operand` cannot be computed apart from the guards around it.
std::optional<StagedTile> stage_operand(const Stage& stage, const ExprPtr& operand,
                                        const std::vector<TensorInfo>& buffers,
                                        const TileRequest& request) {
  StagedTile tile{.operand = operand,
                  .type = request.type.value_or(narrowest_type(operand, buffers))};
  // A factor of a product is always evaluated, so whatever guards it needs are inside it.
  const bool is_factor = !request.matrix_axes.empty();
  if (!is_factor && has_checks(stage.value)) return std::nullopt;
  if (is_factor || operand->op != Op::Read ||
      !describe_box(stage, buffers[operand->id], request.chunk, tile)) {
    if (!is_factor && (operand->may_fault || operand->indices == 0)) return std::nullopt;
    describe_axes(request, tile);
  }
  choose_copying_order(stage, buffers, request.vector, tile);
  lay_out(stage, request, tile);
  return tile;
}

void spread_over_threads(const Stage& stage, const StageSchedule& schedule, StagePlan& plan) {
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    const int64_t length = plan.window[axis];
    const int64_t threads = std::min(schedule.threads[axis], ceil_power_of_two(length));
    const int64_t registers =
        std::min(schedule.registers[axis], ceil_power_of_two(ceil_div(length, threads)));
    plan.threads[axis] = threads;
    plan.registers[axis] = registers;
    plan.runs[axis] = threads == 1 ? registers : std::gcd(registers, schedule.vector);
    plan.tile[axis] = threads * registers;
    plan.steps[axis] = axis < stage.rank ? 1 : schedule.steps[axis];
  }
  plan.results = product({plan.registers.begin(), plan.registers.begin() + stage.rank});
  plan.reducers = product({plan.threads.begin() + stage.rank, plan.threads.end()});
  plan.thread_count = product(plan.threads);
  plan.reducers_are_neighbours =
      schedule.lane_axis >= stage.rank || plan.thread_count == plan.reducers;
  std::ranges::stable_sort(plan.thread_order, {}, [&](int axis) {
    return std::pair((axis >= stage.rank) == plan.reducers_are_neighbours,
                     axis == schedule.lane_axis);
  });
}

void spread_over_warps(const StageSchedule& schedule, const Target& target, StagePlan& plan) {
  const Contraction& matrix = *plan.matrix;
  for (const int side : {0, 1}) {
    const int axis = matrix.sides[side];
    const int64_t needed = ceil_power_of_two(ceil_div(plan.window[axis], kFragment));
    plan.threads[axis] = std::min(schedule.warps[side], needed);
    plan.registers[axis] = std::min(schedule.fragments[side], needed / plan.threads[axis]);
    plan.tile[axis] = plan.threads[axis] * plan.registers[axis] * kFragment;
  }
  plan.runs[matrix.sides[1]] = target.is_nvidia() ? 2 : 4;
  plan.tile[matrix.depth] = kFragment;
  plan.steps[matrix.depth] = schedule.depth;
  plan.thread_count = product(plan.threads) * target.warp;
  plan.results = product(plan.registers) * kFragment * kFragment / target.warp;
  plan.vector = kVectorBytes;
}

void plan_staging(const Stage& stage, const StageSchedule& schedule,
                  const std::vector<TensorInfo>& buffers, StagePlan& plan) {
  TileRequest request{
      .chunk = Shape(plan.tile.size()), .padding = schedule.padding, .vector = plan.vector};
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    plan.steps[axis] = std::min(plan.steps[axis], ceil_div(plan.window[axis], plan.tile[axis]));
    request.chunk[axis] = plan.chunk(axis);
  }
  const auto add = [&](const ExprPtr& operand) {
    const auto has_it = [&](const StagedTile& tile) { return same(tile.operand, operand); };
    if (!plan.matrix && std::ranges::any_of(plan.staged, has_it)) return;
    if (auto tile = stage_operand(stage, operand, buffers, request))
      plan.staged.push_back(std::move(*tile));
  };
  if (const auto& matrix = plan.matrix) {
    // Fragments are loaded in rows of 16 bytes.
    request.padding = round_up(request.padding, kVectorBytes / bytes_of(matrix->type));
    request.swizzles = schedule.swizzles && !matrix->is_tf32;
    request.type = matrix->type;
    for (const int side : {0, 1}) {
      request.matrix_axes = {matrix->sides[side], matrix->depth};
      add((*tile::factors_of(stage))[side == 0 ? matrix->row_factor : 1 - matrix->row_factor]);
    }
    return;
  }
  for (size_t i = 0; i < stage.operands.size(); ++i) {
    request.layout = schedule.staging[i];
    if (request.layout != Staging::None) add(stage.operands[i]);
  }
}

void plan_block_reduction(const Stage& stage, const Target& target, StagePlan& plan) {
  const int64_t others = plan.thread_count / plan.reducers;
  if (plan.reducers_are_neighbours) {
    plan.shuffled = std::min<int64_t>(plan.reducers, target.warp);
  } else if (target.warp % others == 0) {
    plan.shuffled = std::min(plan.reducers, target.warp / others);
  }
  if (plan.shuffled == plan.reducers) return;
  // Absurd plans are weighed too, and must not overflow.
  const int64_t values =
      std::min<int64_t>(product({plan.thread_count / plan.shuffled, plan.results}), INT32_MAX);
  plan.partials_bytes = round_up(values * bytes_of(stage.value->type), kVectorBytes);
}

}  // namespace

int Dimension::axis() const {
  const bool is_bare =
      form.constant == 0 && form.terms.size() == 1 && form.terms.begin()->second == 1;
  return is_bare ? form.terms.begin()->first : kNoAxis;
}

Shape StagedTile::runs() const {
  Shape counts(order.size());
  std::ranges::transform(order, counts.begin(), [&](int i) { return dimensions[i].extent; });
  if (!counts.empty()) counts.back() /= run;
  return counts;
}

int64_t StagedTile::stride_along(int axis) const {
  int64_t stride = 0;
  for (const Dimension& each : dimensions) stride += each.form.coefficient(axis) * each.stride;
  return stride;
}

Shape StagePlan::chunks(int first, int end) const {
  Shape counts(window.size(), 1);
  for (int axis = first; axis < end; ++axis) counts[axis] = ceil_div(window[axis], chunk(axis));
  return counts;
}

int64_t StagePlan::shared_bytes() const {
  int64_t bytes = partials_bytes;
  for (const StagedTile& each : staged) bytes += copies * each.bytes();
  return bytes;
}

StagePlan plan_stage(const Stage& stage, const StageSchedule& schedule,
                     const std::optional<Contraction>& contraction,
                     const std::vector<TensorInfo>& buffers, const Shape& window,
                     const Target& target) {
  const Shape ones(stage.extents.size(), 1);
  StagePlan plan{.window = stage.extents,
                 .threads = ones,
                 .registers = ones,
                 .runs = ones,
                 .tile = ones,
                 .steps = ones,
                 .thread_order = std::vector<int>(ones.size()),
                 .vector = schedule.vector,
                 .unroll = schedule.unroll,
                 .has_aligned_rows = schedule.aligns_rows};
  std::iota(plan.thread_order.begin(), plan.thread_order.end(), 0);
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (window[axis] > 0) plan.window[axis] = std::min(window[axis], stage.extents[axis]);
  }
  // Inlining may have folded the product away.
  if (schedule.matrix && tile::factors_of(stage)) plan.matrix = contraction;
  const int cut = stage.longest_reduced_axis();
  const bool is_split = cut != kNoAxis && window[cut] == 0 && schedule.splits > 1;
  if (is_split) plan.window[cut] = ceil_div(stage.extents[cut], schedule.splits);

  if (plan.matrix) {
    spread_over_warps(schedule, target, plan);
  } else {
    spread_over_threads(stage, schedule, plan);
  }
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (window[axis] == 0) plan.window[axis] = std::min(plan.tile[axis], stage.extents[axis]);
  }
  plan_staging(stage, schedule, buffers, plan);
  if (is_split) {
    const int64_t unit = plan.staged.empty() ? plan.tile[cut] : plan.chunk(cut);
    plan.window[cut] = std::min(round_up(plan.window[cut], unit), stage.extents[cut]);
    plan.splits = ceil_div(stage.extents[cut], plan.window[cut]);
  }
  for (int axis = stage.rank; axis < stage.axis_count() && plan.staged.empty(); ++axis)
    plan.steps[axis] = ceil_div(plan.window[axis], plan.tile[axis]);
  const int64_t wanted = schedule.is_async ? schedule.stages - 1 : schedule.double_buffer ? 1 : 0;
  plan.ahead = std::min(wanted, product(plan.chunks(stage.rank, stage.axis_count())) - 1);
  plan.copies_directly = schedule.is_async && plan.ahead > 0 && target.compute_capability() >= 80;
  plan.copies = 1 + (plan.copies_directly ? plan.ahead : std::min<int64_t>(plan.ahead, 1));
  plan_block_reduction(stage, target, plan);
  return plan;
}

Shape lone_window(const Stage& stage) {
  Shape window(stage.extents.size());
  return window;
}

Shape window_counts(const Stage& stage, const StagePlan& plan) {
  Shape counts(stage.extents.size());
  std::ranges::transform(stage.extents, plan.window, counts.begin(), ceil_div);
  return counts;
}

}  // namespace tuneyard::gpu
