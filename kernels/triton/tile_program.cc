// The tile program that is printed as Triton.
#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>

#include "ir/functions.h"
#include "kernels/gpu/schedule.h"
#include "kernels/tile/passes.h"
#include "kernels/triton/descriptor.h"
#include "kernels/triton/rereads.h"
#include "kernels/triton/schedule.h"

namespace tuneyard::triton {
namespace {

using tile::kNoDim;
using tile::Launch;
using tile::Operation;

constexpr int64_t kMostPrograms = int64_t{1} << 21;
constexpr int64_t kLargestBlock = 16384;

std::optional<tile::Contraction> product_of(const Stage& stage,
                                            const std::vector<TensorInfo>& buffers) {
  auto found = tile::contraction_of(stage, buffers);
  if (found && (!is_float(found->type) || found->type == ScalarType::Float64)) found.reset();
  return found;
}

/// Whether it only moves, pads and converts, which a load can do on its way.
bool only_moves(const ExprPtr& expr) {
  if (expr->op == Op::Select) return only_moves(expr->args[1]) && only_moves(expr->args[2]);
  return expr->op <= Op::Read || (expr->op <= Op::RoundToBFloat16 && only_moves(expr->args[0])) ||
         (is_call(*expr, "tf32") && only_moves(expr->args[0]));
}

/// Products have launches to themselves, with their prologues and epilogues. The rest is joined
/// where that leaves enough tasks.
std::vector<FusionChoice> choose_fusion(const gpu::Lowered& native, const Structure& structure) {
  constexpr int64_t kSmall = int64_t{1} << 17;
  const Fusion& fusion = native.fusion;
  std::vector<FusionChoice> choices = usual_fusion(fusion);
  bool follows_product = false;
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const Stage& stage = native.stages[index];
    const FusionInfo& info = fusion.info(index);
    FusionChoice& choice = choices[index];
    if (choice.placement == Placement::Separate && info.allows(Placement::Inline) &&
        only_moves(stage.value))
      choice.placement = Placement::Inline;
    choice.placement = structure.placement_of(native.online, index, choice.placement);
    if (choice.placement != Placement::Separate) continue;
    Shape tasks;
    for (const int axis : info.shared_axes) tasks.push_back(stage.extents[axis]);
    const bool is_product =
        !stage.operands.empty() && stage.reduction && tile::contraction_of(stage, native.buffers);
    choice.joins =
        !std::exchange(follows_product, is_product) && !is_product &&
        (product(tasks) >= native.target.multiprocessors / 2 || product(stage.extents) <= kSmall);
  }
  return choices;
}

/// Axes of one length share a dim, so that what one operation leaves fits the next. Returns the
/// dims that it has added.
std::vector<int> give_dims(Launch& launch, const std::vector<Operation*>& operations) {
  std::vector<int> added;
  for (Operation* operation : operations) {
    for (const int axis : operation->stage.long_axes()) {
      if (operation->dims[axis] != kNoDim) continue;
      const int64_t extent = operation->stage.extents[axis];
      auto found = std::ranges::find_if(added, [&](int dim) {
        return launch.dims[dim].extent == extent && std::ranges::count(operation->dims, dim) == 0;
      });
      if (found == added.end()) {
        found = added.insert(found, count_of(launch.dims));
        launch.dims.push_back({extent});
      }
      operation->dims[axis] = *found;
    }
  }
  return added;
}

class Outliner {
 public:
  Outliner(const tile::Program& program, Launch& launch) : program_(program), launch_(launch) {}

  Outline run(const gpu::Target& target) {
    find_grid();
    std::vector<Operation*> operations = operations_in(launch_.body);
    const std::vector<int> added = give_dims(launch_, operations);
    for (const tile::Dim& dim : launch_.dims)
      outline_.blocks.push_back(
          doublings(1, std::min(ceil_power_of_two(dim.extent), kLargestBlock)));
    shape_for_dots(operations);
    if (launch_.sweep) keep_locals_whole(added);
    for (const auto& [read, is_read_again] : rereads_of(launch_)) {
      if (target.is_nvidia() && !is_read_again)
        outline_.reread_bytes += program_.buffers[read.second].bytes();
    }
    for (const Operation* operation : operations) {
      for (const ExprPtr& read : operation->reads()) {
        outline_.has_descriptors |= outline_.has_dots && target.compute_capability() >= 90 &&
                                    !launch_.locals.contains(read->id) &&
                                    may_have_descriptor(program_, *operation, read);
      }
    }
    return outline_;
  }

 private:
  void find_grid() {
    const Stage& first = launch_.first().stage;
    outline_.grid.resize(launch_.sweep       ? launch_.sweep->dim
                         : launch_.is_lone() ? first.rank
                                             : count_of(launch_.dims));
    std::iota(outline_.grid.begin(), outline_.grid.end(), 0);
    if (launch_.sweep) {
      outline_.split_dim = launch_.sweep->dim;
      outline_.splits = sweep_splits(launch_);
    } else if (launch_.is_lone() && first.longest_reduced_axis() != kNoAxis) {
      outline_.split_dim = first.longest_reduced_axis();
      outline_.splits = gpu::split_counts(first);
    }
  }

  /// A dot has three dims, and all its others go one element at a time.
  void shape_for_dots(const std::vector<Operation*>& operations) {
    std::set<int> sides;
    std::set<int> all;
    for (const Operation* operation : operations) {
      const auto found = product_of(operation->stage, program_.buffers);
      if (!found) continue;
      for (const int axis : {found->sides[0], found->sides[1], found->depth})
        sides.insert(operation->dims[axis]);
      for (const int axis : operation->stage.long_axes()) all.insert(operation->dims[axis]);
    }
    outline_.has_dots = !sides.empty();
    for (const int dim : all) {
      const int64_t most = std::clamp<int64_t>(outline_.blocks[dim].back(), kLeastDotBlock, 256);
      outline_.blocks[dim] = sides.contains(dim) ? doublings(kLeastDotBlock, most) : Shape{1};
    }
  }

  /// What a sweep carries lives in registers.
  void keep_locals_whole(const std::vector<int>& added) {
    const int64_t least = outline_.has_dots ? kLeastDotBlock : 1;
    for (const auto& [buffer, local] : launch_.locals) {
      for (size_t i = 0; i < local.dims.size(); ++i) {
        const int64_t extent = program_.buffers[buffer].shape[i];
        for (const int dim : added) {
          if (local.dims[i] == kNoDim && launch_.dims[dim].extent == extent)
            outline_.blocks[dim] = {std::max(ceil_power_of_two(extent), least)};
        }
      }
    }
  }

  const tile::Program& program_;
  Launch& launch_;
  Outline outline_;
};

/// Whether `read` finds in the registers of `writer`'s tile just what its operation's tile needs.
bool has_tile_of(const Launch& launch, const Operation& reader, const ExprPtr& read,
                 const Operation& writer, int shared_dims) {
  std::set<int> used;
  for (const int axis : writer.stage.parallel_axes()) {
    const ExprPtr& subscript = read->args[axis];
    if (subscript->op != Op::Index || read->checked != 0 || !used.insert(subscript->id).second ||
        reader.dims[subscript->id] != writer.dims[axis])
      return false;
    if (writer.dims[axis] >= shared_dims && launch.dims[writer.dims[axis]].blocks() > 1)
      return false;
  }
  return true;
}

/// What joined operations cannot hand on in registers goes through memory.
void spill_locals(Launch& launch, int shared_dims) {
  const std::vector<Operation*> operations = operations_in(launch.body);
  for (const Operation* writer : operations) {
    for (const Operation* reader : operations) {
      for (const ExprPtr& read : reader->reads()) {
        if (read->id == writer->stage.buffer &&
            !has_tile_of(launch, *reader, read, *writer, shared_dims))
          launch.locals.erase(read->id);
      }
    }
  }
}

/// Gives blocks to a launch that combines the parts of a split reduction.
void cut_combining(Launch& launch) {
  constexpr int64_t kParts = 8;
  if (launch.sweep) {
    std::vector<Operation*> merges = operations_in(launch.body);
    const int parts = count_of(launch.dims);
    launch.dims.push_back({merges[0]->stage.extents.back(), 1});
    if (product(tile_of(launch, *merges[0])) * launch.dims.back().extent <= 64)
      launch.dims.back().block = std::min(kParts, ceil_power_of_two(launch.dims.back().extent));
    for (size_t i = 0; i < launch.sweep->merges.size(); ++i) merges[i]->dims.back() = parts;
    return;
  }
  int64_t room = 128;
  for (tile::Dim& dim : std::views::reverse(std::span(launch.dims).first(launch.dims.size() - 1))) {
    dim.block = dim.span = std::min(room, ceil_power_of_two(dim.extent));
    room /= dim.block;
  }
  launch.dims.back().block = std::min(kParts * room, ceil_power_of_two(launch.dims.back().extent));
}

void number_programs(Launch& launch, const LaunchSchedule& schedule, int split_dim,
                     const gpu::Target& target) {
  std::vector<int> order(launch.dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int dim) { return dim == split_dim; });
  tile::order_blocks(launch, order, schedule.group);
  const int64_t most = schedule.is_persistent ? target.multiprocessors : kMostPrograms;
  if (launch.tasks() > most) launch.workers = most;
}

}  // namespace

Lowered::Lowered(const gpu::Lowered& native) : target(native.target) {
  const tile::OnlineLaunches& online = native.online;
  Structure structure(online);
  for (SweepSchedule& sweep : structure.sweeps) sweep.is_used = true;
  const std::vector<FusionChoice> choices = choose_fusion(native, structure);
  program = tile::make_program(native.fusion, choices, structure.shared_tiles);
  program.buffers = online.base.buffers;
  program.tensors = online.base.tensors;
  program.has_tasks_by_call = online.base.has_tasks_by_call;
  for (int number = 0; number < count_of(online.all); ++number) online.insert(number, {}, program);

  for (int index = 0; index < native.fusion.stage_count(); ++index) {
    if (product(native.stages[index].extents) >= tile::kWorthAligning)
      tile::align_rows(program, index, gpu::kVectorBytes);
  }
  tile::keep_local(program);
  for (Launch& launch : program.launches) {
    if (launch.sweep) {
      const int added = count_of(program.buffers);
      tile::hoist_prologues(program, launch);
      for (const Operation* each : operations_in(launch.body)) {
        if (each->stage.buffer >= added)
          program.buffers[each->stage.buffer].type =
              tile::narrowest_type(each->stage.value, program.buffers);
      }
    } else if (product_of(launch.first().stage, program.buffers)) {
      tile::flatten_to_gemm(program, launch);
    }
    outlines.push_back(Outliner(program, launch).run(target));
    if (!launch.sweep) continue;
    for (auto& [merge, parts] : launch.sweep->merges) {
      const auto writes_it = [&, buffer = merge.stage.buffer](const Operation* each) {
        return each->stage.buffer == buffer;
      };
      const std::vector<Operation*> operations = operations_in(launch.body);
      const Operation* start = *std::ranges::find_if(operations, writes_it);
      std::ranges::copy(start->dims, merge.dims.begin());
    }
  }
}

Scheduled tile_program(const Lowered& lowered, const Schedule& schedule) {
  Scheduled result{lowered.program};
  tile::Program& program = result.program;
  for (size_t number = 0; number < schedule.size(); ++number) {
    const LaunchSchedule& own = schedule[number];
    const Outline& outline = lowered.outlines[number];
    const int index = count_of(result.launches);
    std::vector<tile::Dim>& dims = program.launches[index].dims;
    for (size_t dim = 0; dim < dims.size(); ++dim) dims[dim].block = own.blocks[dim];
    for (const int dim : outline.grid) dims[dim].span = dims[dim].block;
    const size_t before = program.launches.size();
    if (own.splits > 1) {
      const tile::Dim cut = dims[outline.split_dim];
      tile::split_reduction(program, index, outline.split_dim,
                            ceil_div(cut.blocks(), own.splits) * cut.block);
    }
    Launch& launch = program.launches[index];
    if (launch.sweep) {
      tile::skip_masked_blocks(launch);
      tile::peel_interior(launch, program.varying);
    } else {
      spill_locals(launch, count_of(outline.grid));
    }
    number_programs(launch, own, outline.split_dim, lowered.target);
    result.launches.push_back(own);
    if (program.launches.size() == before) continue;
    cut_combining(program.launches[index + 1]);
    result.launches.push_back({.warps = launch.sweep ? own.warps : 4});
    number_programs(program.launches[index + 1], result.launches.back(), kNoDim, lowered.target);
  }
  return result;
}

int64_t block_of(const Launch& launch, const Operation& operation, int axis) {
  return operation.stage.extents[axis] == 1 ? 1 : launch.dims[operation.dims[axis]].block;
}

std::optional<tile::Contraction> dot_of(const tile::Program& program, const Launch& launch,
                                        const Operation& operation) {
  const auto found = product_of(operation.stage, program.buffers);
  for (int axis = 0; found && axis < operation.stage.axis_count(); ++axis) {
    const bool is_side = axis == found->sides[0] || axis == found->sides[1] || axis == found->depth;
    const int64_t block = block_of(launch, operation, axis);
    if (is_side ? block < kLeastDotBlock : block > 1) return std::nullopt;
  }
  return found;
}

}  // namespace tuneyard::triton
