#include "kernels/gpu/cost_model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "kernels/gpu/evaluator.h"
#include "kernels/gpu/limits.h"

namespace tuneyard::gpu {
namespace {

constexpr int64_t kLineBytes = 128;
constexpr int64_t kSectorBytes = 32;
constexpr int kBanks = 32;
/// Stands for the stride of a gather.
constexpr int64_t kScattered = 4099;

/// Instructions to compute `expr` at every place of a register tile, apart from `staged` parts.
double arithmetic(const ExprPtr& expr, const Shape& registers,
                  const std::vector<StagedTile>& staged) {
  const auto is_it = [&](const StagedTile& tile) { return same(tile.operand, expr); };
  if (expr->op <= Op::Index || std::ranges::any_of(staged, is_it)) return 0;
  const bool is_slow = expr->op == Op::Call || expr->op == Op::Divide || expr->op == Op::Modulo;
  const double guard = expr->guarded || expr->checked != 0 ? 4 : 0;
  double total = over_axes(expr, registers) * (expr->op == Op::Read ? guard : is_slow ? 10 : 1);
  for (const ExprPtr& arg : expr->args) {
    if (expr->op != Op::Read || !as_affine(arg)) total += arithmetic(arg, registers, staged);
  }
  return total;
}

/// How the places that some `counts` of steps along each axis reach lie in memory.
struct Footprint {
  double rows = 1;
  int64_t length = 1;  ///< Of each, in neighbouring elements.
};

Footprint footprint(const Shape& strides, const Shape& counts) {
  std::vector<std::pair<int64_t, int64_t>> moves;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0 && counts[axis] > 1)
      moves.emplace_back(std::abs(strides[axis]), counts[axis]);
  }
  std::ranges::sort(moves);
  Footprint result;
  int64_t last_stride = 0;
  int64_t last_count = 1;
  for (const auto& [stride, count] : moves) {
    if (result.rows == 1 && stride <= result.length + 1) {
      result.length += stride * (count - 1);
    } else if (stride == last_stride) {
      result.rows *= real(last_count + count - 1) / real(last_count);
    } else {
      result.rows *= real(count);
      last_stride = stride;
      last_count = count;
    }
  }
  return result;
}

/// An access of every thread, once for each place in its register tile.
struct Access {
  Shape strides;  ///< By axis.
  int bytes = 4;
  bool is_shared = false;
};

class CostModel {
 public:
  CostModel(const Stage& stage, const StagePlan& plan, const std::vector<TensorInfo>& buffers,
            const std::vector<bool>& is_resident, const Target& target)
      : stage_(stage), plan_(plan), buffers_(buffers), is_resident_(is_resident), target_(target) {}

  StageCost run() {
    const int axes = stage_.axis_count();
    const double passes = real(product(plan_.chunks(0, stage_.rank)));
    const double chunks = passes * real(product(plan_.chunks(stage_.rank, axes)));
    const double steps = chunks * real(product(plan_.steps));
    if (plan_.matrix) {
      add_matrix_steps(steps);
    } else {
      add_steps(steps, passes);
    }
    for (const StagedTile& tile : plan_.staged) add_staging(tile, chunks);
    if (!plan_.staged.empty()) {
      const double exposed = plan_.copies > 1 ? passes + (chunks - passes) / 3 : chunks;
      cost_.memory_waits += exposed;
      cost_.shared_waits += chunks * (plan_.copies > 1 ? 1 : 2);
    }
    add_ending(passes);

    const ThreadUsage usage = usage_of(stage_, plan_);
    const double outputs = real(product(stage_.output_shape()));
    cost_.threads = plan_.thread_count;
    cost_.registers = target_.is_nvidia() ? usage.registers : usage.eager_registers;
    cost_.shared_bytes = plan_.shared_bytes();
    cost_.windows = product(window_counts(stage_, plan_));
    cost_.results = plan_.results;
    cost_.splits = plan_.splits;
    cost_.split_traffic = 4 * outputs * real(plan_.splits) / target_.multiprocessors;
    return cost_;
  }

 private:
  Access access_to(const ExprPtr& read) const {
    const TensorInfo& buffer = buffers_[read->id];
    Access access{Shape(stage_.extents.size()), bytes_of(buffer.type), is_resident_[read->id]};
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (read->uses(axis) && stage_.extents[axis] > 1)
        access.strides[axis] = stride_along(read, axis, buffer.strides).value_or(kScattered);
    }
    return access;
  }

  int64_t width_of(const Access& access) const {
    int64_t width = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis)
      width = std::max(width, reach_of(access.strides[axis], plan_.runs[axis]));
    width = floor_power_of_two(std::min({width, plan_.vector, kVectorBytes / access.bytes}));
    for (int axis = 0; axis < stage_.axis_count() && !plan_.has_aligned_rows; ++axis) {
      if (plan_.runs[axis] >= stage_.extents[axis]) continue;
      const int64_t step = access.is_shared || axis >= stage_.rank
                               ? plan_.runs[axis]
                               : std::gcd(plan_.runs[axis], stage_.extents[axis]);
      while (step * access.strides[axis] % width != 0) width /= 2;
    }
    return width;
  }

  /// The cycles that one instruction of a warp keeps the memory pipeline busy.
  double transactions_of(const Access& access, int64_t width) const {
    std::vector<int64_t> starts{0};  // Of the threads' bytes.
    for (const int axis : std::views::reverse(plan_.thread_order)) {
      const int64_t step = std::abs(access.strides[axis]) * plan_.runs[axis] * access.bytes;
      const size_t before = starts.size();
      const size_t after = std::min<size_t>(before * plan_.threads[axis], target_.warp);
      for (size_t i = before; i < after; ++i) starts.push_back(starts[i - before] + step);
    }
    std::ranges::sort(starts);
    const int64_t unit = access.is_shared ? std::max<int64_t>(4, width * access.bytes) : kLineBytes;
    std::array<int, kBanks> busy{};
    for (int64_t last = -1; const int64_t start : starts) {
      if (std::exchange(last, start / unit) != start / unit)
        ++busy[access.is_shared ? last * unit / 4 % kBanks : 0];
    }
    // However much the threads share, each of them has to be handed its bytes.
    return std::max<double>(std::ranges::max(busy),
                            (0.7 + real(width * access.bytes) / 7) * target_.warp / 32);
  }

  void add(const Access& access, const Shape& registers, double times) {
    const int64_t width = width_of(access);
    Shape near = registers;
    double apart = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      near[axis] = std::min(registers[axis], plan_.runs[axis]);
      if (access.strides[axis] != 0) apart *= real(registers[axis] / near[axis]);
    }
    const Footprint places = footprint(access.strides, near);
    const double count = times * apart * places.rows * real(ceil_div(places.length, width));
    cost_.instructions += count * (access.is_shared ? 1 : 1.5);
    cost_.transactions += count * transactions_of(access, width);
  }

  void add_traffic(const Access& access, const Shape& counts, double times) {
    if (access.is_shared) return;
    const Footprint places = footprint(access.strides, counts);
    cost_.traffic +=
        times * places.rows * real(round_up(places.length * access.bytes, kSectorBytes));
  }

  Shape chunk_shape() const {
    Shape shape = plan_.window;
    for (int axis = 0; axis < stage_.axis_count(); ++axis)
      shape[axis] = std::min(shape[axis], plan_.chunk(axis));
    return shape;
  }

  void add_steps(double steps, double passes) {
    const double turns = std::max(passes, steps / real(plan_.unroll));
    const bool fuses = stage_.reduction == Op::Add && stage_.value->op == Op::Multiply;
    cost_.instructions +=
        steps * arithmetic(stage_.value, plan_.registers, plan_.staged) + 4 * turns;
    if (stage_.reduction && !fuses) cost_.instructions += steps * real(product(plan_.registers));
    for (int axis = stage_.rank; axis < stage_.axis_count(); ++axis) {
      if (plan_.window[axis] % plan_.chunk(axis) != 0) cost_.instructions += 4 * steps;
    }
    for (const StagedTile& tile : plan_.staged) {
      Access access{Shape(stage_.extents.size()), bytes_of(tile.type), true};
      for (int axis = 0; axis < stage_.axis_count(); ++axis)
        access.strides[axis] = tile.stride_along(axis);
      add(access, plan_.registers, steps);
    }
    Shape block_tile = chunk_shape();
    std::copy(plan_.window.begin() + stage_.rank, plan_.window.end(),
              block_tile.begin() + stage_.rank);
    bool waits_for_memory = false;
    for (const ExprPtr& read : unstaged_reads(stage_.value, plan_.staged)) {
      const Access access = access_to(read);
      const auto used = [&](int axis) { return read->uses(axis); };
      add(access, plan_.registers,
          std::ranges::any_of(stage_.reduced_axes(), used) ? steps : passes);
      add_traffic(access, block_tile, passes);
      waits_for_memory = waits_for_memory || !access.is_shared;
    }
    (waits_for_memory ? cost_.memory_waits : cost_.shared_waits) += turns;
  }

  void add_matrix_steps(double steps) {
    const auto [rows, columns] = plan_.matrix->sides;
    const bool is_tf32 = plan_.matrix->is_tf32;
    cost_.fragments =
        steps * real(plan_.registers[rows] * plan_.registers[columns]) * (is_tf32 ? 2 : 1);
    cost_.instructions += 2 * cost_.fragments;
    for (const int side : {0, 1}) {
      const StagedTile& tile = plan_.staged[side];
      const int64_t along = tile.stride_along(plan_.matrix->depth);
      const int64_t row_bytes = 2 * std::max(along, tile.stride_along(plan_.matrix->sides[side]));
      const double conflicts =
          tile.swizzled > 0
              ? 1
              : real(std::max<int64_t>(std::gcd(row_bytes, kLineBytes) / kVectorBytes, 1));
      const double loads = steps * real(plan_.registers[plan_.matrix->sides[side]]);
      const double pieces = is_tf32 ? 8 : target_.is_nvidia() || along == 1 ? 1 : 4;
      cost_.instructions += loads * pieces;
      cost_.transactions += loads * std::max(4 * conflicts, 2 * pieces);
    }
    cost_.shared_waits += steps / real(plan_.unroll);
  }

  void add_staging(const StagedTile& tile, double chunks) {
    const double turns = chunks * real(ceil_div(product(tile.runs()), plan_.thread_count));
    const int64_t stride = tile.order.empty() ? 1 : tile.dimensions[tile.order.back()].stride;
    const int64_t run_bytes = tile.run * bytes_of(tile.type);
    const double stores = stride == 1 ? 1 : real(tile.run);
    const int64_t lanes = tile.order.empty() ? 1 : std::min<int64_t>(tile.runs().back(), kBanks);
    const double conflicts =
        stride == 1 ? std::max(1.0, real(run_bytes * target_.warp) / kLineBytes)
                    : real(ceil_div(lanes * std::gcd<int64_t>(stride * tile.run, kBanks), kBanks));
    const Shape one(tile.dimensions.size(), 1);
    cost_.instructions += turns * (4 + stores + real(tile.run) * arithmetic(tile.element, one, {}));
    cost_.transactions +=
        turns *
        (stores * conflicts +
         target_.warp / real(std::min(lanes, std::max<int64_t>(1, kLineBytes / run_bytes))));
    for (const ExprPtr& read : reads_in(tile.operand))
      add_traffic(access_to(read), chunk_shape(), chunks);
  }

  void add_ending(double passes) {
    Shape results = plan_.registers;
    std::fill(results.begin() + stage_.rank, results.end(), 1);
    const double shuffles = real(plan_.results) * std::log2(real(plan_.shuffled));
    const double meeting = real(plan_.results * (plan_.reducers / plan_.shuffled - 1));
    cost_.instructions +=
        10 * count_of(stage_.parallel_axes()) + passes * (2 * shuffles + 2 * meeting);
    cost_.transactions += passes * shuffles;
    cost_.shared_waits += passes * (std::log2(real(plan_.reducers)) + (meeting > 0 ? 3 : 1));
    const Access output = access_to(stage_.target(buffers_));
    if (plan_.matrix) {
      cost_.instructions += passes * 2 * real(plan_.results);
      cost_.transactions += passes * 4 * real(plan_.results);
    } else {
      add(output, results, passes);
      if (stage_.epilogue) cost_.instructions += passes * arithmetic(stage_.epilogue, results, {});
    }
    add_traffic(output, chunk_shape(), passes);
  }

  const Stage& stage_;
  const StagePlan& plan_;
  const std::vector<TensorInfo>& buffers_;
  const std::vector<bool>& is_resident_;
  const Target& target_;
  StageCost cost_;
};

/// What a launch takes of a multiprocessor for each block.
StageCost needs_of(const LaunchCost& launch, const Target& target) {
  StageCost all;
  for (const StageCost& stage : launch.stages) {
    all.threads =
        std::max(all.threads, round_up(std::min<int64_t>(stage.threads, INT32_MAX), target.warp));
    all.registers = std::max(all.registers, stage.registers);
    all.shared_bytes = std::max(all.shared_bytes, stage.shared_bytes + launch.resident_bytes);
  }
  return all;
}

/// Of the multiprocessor, mostly in its most used part.
double busy_cycles(const StageCost& stage, const Target& target, const CostWeights& weights) {
  const double warps = real(ceil_div(stage.threads, target.warp));
  // A multiprocessor issues 128 threads' worth of instructions a cycle, or AMD's 64.
  const double issue = warps * stage.instructions * target.warp / (target.is_nvidia() ? 128 : 64);
  const auto parts = {issue * weights.instruction, warps * stage.transactions * weights.transaction,
                      stage.traffic * weights.cache_byte,
                      warps * stage.fragments * weights.fragment};
  const double most = std::max(parts);
  return most + weights.lesser_units * (std::accumulate(parts.begin(), parts.end(), 0.0) - most);
}

/// From a block's start to its end, with the multiprocessor to itself.
double latency_cycles(const StageCost& stage, const CostWeights& weights) {
  return stage.instructions *
             (weights.instruction_latency + weights.dependence / real(1 + stage.results)) +
         4 * stage.fragments * weights.fragment + stage.memory_waits * weights.memory_latency +
         stage.shared_waits * weights.shared_latency;
}

/// By buffer in global memory, how many of a launch's statements go through it. A gather may read
/// little of its buffer, and does not count.
std::map<int, int> passes_over_buffers(const tile::Launch& launch) {
  std::map<int, int> passes;
  for (const tile::Statement& statement : launch.body) {
    std::set<int> buffers;
    for (const tile::Operation* operation : operations_in(statement)) {
      buffers.insert(operation->stage.buffer);
      for (const ExprPtr& read : operation->reads()) {
        if (read->checked == 0) buffers.insert(read->id);
      }
    }
    for (const int buffer : buffers) {
      if (!launch.locals.contains(buffer)) ++passes[buffer];
    }
  }
  return passes;
}

/// A further pass finds about half of its rows still in the cache.
double memory_bytes_of(const tile::Program& program, const tile::Launch& launch) {
  double bytes = 0;
  for (const auto& [buffer, passes] : passes_over_buffers(launch))
    bytes += real(program.buffers[buffer].bytes()) * (1 + passes) / 2;
  return bytes;
}

}  // namespace

bool outgrows_cache(const tile::Program& program, const Target& target) {
  std::map<int, int> used;
  for (const tile::Launch& launch : program.launches) used.merge(passes_over_buffers(launch));
  double bytes = 0;
  for (const auto& each : used) bytes += real(program.buffers[each.first].bytes());
  return bytes > real(target.cache_bytes);
}

StageCost cost_of(const Stage& stage, const StagePlan& plan, const std::vector<TensorInfo>& buffers,
                  const std::vector<bool>& is_resident, const Target& target) {
  return CostModel(stage, plan, buffers, is_resident, target).run();
}

bool LaunchCost::fits_comfortably(const Target& target) const {
  const StageCost all = needs_of(*this, target);
  return all.threads <= target.block_threads && all.shared_bytes <= target.shared_bytes &&
         all.registers <= Target::registers_for(all.threads) * 7 / 8;
}

double LaunchCost::cycles(const Target& target, const CostWeights& weights) const {
  const StageCost all = needs_of(*this, target);
  const StageCost& first = stages[0];
  const int64_t blocks = ceil_div(first.windows, target.multiprocessors);
  const int64_t registers = std::min(all.registers, Target::registers_for(all.threads));
  const int64_t at_once =
      std::min({int64_t{16}, 2048 / all.threads, 65536 / (all.threads * registers),
                target.shared_bytes / std::max<int64_t>(all.shared_bytes, 1)});
  double busy = weights.block;
  double latency = 0;
  for (const StageCost& stage : stages) {
    busy += busy_cycles(stage, target, weights);
    latency += latency_cycles(stage, weights);
  }
  busy *= real(blocks);
  const double streaming = memory_bytes * weights.memory_byte / target.multiprocessors;
  busy = std::max(busy, streaming) + weights.lesser_units * std::min(busy, streaming);
  latency *= real(ceil_div(blocks, std::max<int64_t>(at_once, 1)));
  const double adding_up = weights.launch + first.split_traffic * weights.cache_byte +
                           weights.memory_latency * (2 + real(first.splits) / 8);
  return weights.launch + std::max(busy, latency) + weights.lesser_bound * std::min(busy, latency) +
         (first.splits > 1 ? adding_up : 0);
}

std::vector<bool> resident_buffers(const tile::Program& program, const tile::Launch& launch) {
  std::vector<bool> is_resident(program.buffers.size());
  for (const auto& local : launch.locals) is_resident[local.first] = true;
  return is_resident;
}

std::vector<LaunchCost> launches_of(const Lowered& lowered, const Schedule& schedule) {
  const auto [program, plans] = plan_program(lowered, schedule);
  const bool streams = outgrows_cache(program, lowered.target);
  std::vector<LaunchCost> launches;
  for (size_t number = 0; number < plans.size(); ++number) {
    const tile::Launch& tiles = program.launches[number];
    const std::vector<const tile::Operation*> operations = operations_in(tiles.body);
    // The stage before has counted the launch that adds up its parts.
    if (number > 0 && tiles.is_lone() && launches.back().stages[0].splits > 1 &&
        operations[0]->schedule == tile::kNoSchedule)
      continue;
    const std::vector<bool> is_resident = resident_buffers(program, tiles);
    LaunchCost& launch = launches.emplace_back(LaunchCost{{}, plans[number].resident_bytes});
    if (streams) launch.memory_bytes = memory_bytes_of(program, tiles);
    // A mask on indices is taken to be a triangle, whose other blocks are skipped.
    const double unmasked = tiles.sweep && !tiles.sweep->unmasked.empty() ? 0.5 : 1;
    for (size_t i = 0; i < operations.size(); ++i) {
      StageCost& cost =
          launch.stages.emplace_back(cost_of(operations[i]->stage, plans[number].stages[i],
                                             program.buffers, is_resident, lowered.target));
      if (tiles.sweep) cost.repeat(unmasked * real(cost.windows) / real(tiles.tasks()));
      cost.windows = tiles.tasks();
    }
  }
  return launches;
}

void StageCost::repeat(double times) {
  for (double* each :
       {&instructions, &transactions, &fragments, &memory_waits, &shared_waits, &traffic})
    *each *= std::max(times, 1.0);
}

double total_cycles(const std::vector<LaunchCost>& launches, const Target& target,
                    const CostWeights& weights) {
  double cycles = 0;
  for (const LaunchCost& launch : launches) cycles += launch.cycles(target, weights);
  return cycles;
}

}  // namespace tuneyard::gpu
