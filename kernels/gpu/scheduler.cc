// Turns a tile program into a nest: a kernel for each launch, with barriers between its operations.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/gpu/codegen.h"
#include "kernels/gpu/in_call.h"
#include "kernels/gpu/stage_nest.h"

namespace tuneyard::gpu {
namespace {

/// The most that any sum of an address's terms can come to, with room for tiles that overhang.
double reach_of_addresses(const Stage& stage, const std::vector<TensorInfo>& buffers) {
  auto most = real(std::max(product({stage.extents.begin() + stage.rank, stage.extents.end()}),
                            product(buffers[stage.buffer].shape)));
  if (!buffers[stage.buffer].varying_strides.empty()) most *= kMostStrideGrowth;
  const auto weigh = [&](const ExprPtr& read) {
    if (read->op != Op::Read || read->id == kReductionResult) return;
    const TensorInfo& buffer = buffers[read->id];
    double sum = 0;
    for (size_t i = 0; i < read->args.size(); ++i) {
      const Affine form = as_affine(read->args[i]).value_or(0);
      auto size = real(buffer.shape[i] + std::abs(form.constant));
      for (const auto& [axis, factor] : form.terms)
        size += std::fabs(real(factor)) * real(stage.extents[axis]);
      if (buffer.varying_strides.contains(static_cast<int>(i))) size *= kMostStrideGrowth;
      sum += size * real(std::max<int64_t>(std::abs(buffer.strides[i]), 1));
    }
    most = std::max(most, sum);
  };
  for_each_node(stage.value, weigh);
  if (stage.epilogue) for_each_node(stage.epilogue, weigh);
  return 2 * most;
}

/// 32-bit addresses take half the registers and fewer instructions.
ScalarType index_type_for(const tile::Program& program) {
  for (const tile::Launch& launch : program.launches) {
    std::vector<TensorInfo> buffers = program.buffers;
    for (const auto& local : launch.locals)
      buffers[local.first] = tile_of(program, launch, local.first);
    for (const tile::Operation* operation : operations_in(launch.body)) {
      if (reach_of_addresses(operation->stage, buffers) >= INT32_MAX) return ScalarType::Int64;
    }
    if (launch.tasks() > INT32_MAX / 2) return ScalarType::Int64;
  }
  return ScalarType::Int32;
}

/// What an argument's bytes are a multiple of in every call, which is all that decides how wide its
/// last vector may be. If nothing varies, that is its bytes.
int64_t sure_bytes(const TensorInfo& info, const VaryingExtents& varying) {
  int64_t fixed = 1;
  int64_t step = 0;
  for (int axis = 0; axis < count_of(info.shape); ++axis) {
    if (const auto found = info.varying_strides.find(axis); found != info.varying_strides.end()) {
      step = std::gcd(step, found->second.unit);
    } else if (varying.contains(info.shape[axis])) {
      step = std::gcd(step, info.strides[axis]);
    } else {
      fixed += (info.shape[axis] - 1) * info.strides[axis];
    }
  }
  return step == 0 ? info.bytes() : std::gcd(fixed, step) * bytes_of(info.type);
}

class Scheduler {
 public:
  Scheduler(const ProgramPlan& plan, const Target& target)
      : plan_(plan),
        program_(plan.program),
        target_(target),
        builder_(index_type_for(program_), program_.varying) {}

  nest::Nest run() {
    for (int id = 0; id < count_of(program_.buffers); ++id) add_buffer(id);
    for (size_t i = 0; i < program_.launches.size(); ++i)
      build(program_.launches[i], plan_.launches[i]);
    return builder_.finish();
  }

 private:
  void add_buffer(int id) {
    const TensorInfo& info = program_.buffers[id];
    nest::Buffer buffer{info.type, nest::Storage::Scratch, round_up(info.bytes(), kVectorBytes)};
    if (id < program_.argument_count) {
      buffer = {info.type, id < program_.input_count ? nest::Storage::Input : nest::Storage::Output,
                sure_bytes(info, program_.varying)};
    }
    const auto view = program_.views.find(id);
    const bool is_view = view != program_.views.end();
    layouts_[id] = {is_view ? layouts_.at(view->second).buffer : builder_.add_buffer(buffer),
                    program_.tensors[id],
                    info.shape,
                    info.strides,
                    0,
                    is_view,
                    info.varying_strides};
  }

  void build(const tile::Launch& launch, const LaunchPlan& plan) {
    launch_ = &launch;
    next_plan_ = plan.stages.begin();
    placed_.clear();
    const int64_t threads = plan.threads(target_);
    const int64_t blocks = launch.workers > 0 ? launch.workers : launch.tasks();
    is_repeated_ = launch.tasks() > blocks;
    builder_.launch({blocks, static_cast<int>(threads), static_cast<int>(plan.lead.min_blocks),
                     plan.lead.read_only},
                    [&](const Affine& number, const Affine& thread) {
                      Block block{target_, builder_, layouts_, thread, threads};
                      block.indexer.declare(number, blocks);
                      block.indexer.declare(thread, threads);
                      take_tasks(block, number, blocks);
                    });
  }

  static Affine value_of(Block& block, const std::optional<Pieces>& pieces, int64_t otherwise) {
    if (!pieces) return otherwise;
    const Affine extent = block.indexer.extent_in_call(pieces->extent);
    return pieces->length == 1 ? extent : block.indexer.pieces(extent, pieces->length);
  }

  /// Those of block `number`. A call has fewer than `blocks` only if it has a block for each task.
  void take_tasks(Block& block, const Affine& number, int64_t blocks) {
    Indexer& indexer = block.indexer;
    std::vector<Affine> counts;
    counts.reserve(launch_->grid.size());
    for (const tile::Digit& digit : launch_->grid)
      counts.push_back(value_of(block, digit_in_call(program_, *launch_, digit), digit.count));
    const Affine total = indexer.product_of(counts);
    indexer.loop(indexer.pieces(total, blocks), 1, [&](const Affine& turn) {
      const Affine task = number + turn * blocks;
      Conditions exists;
      indexer.require_below(task, total, exists);
      builder_.branch(exists, [&] {
        parts_ = parts_of(block, task, counts);
        builder_.branch(is_before_the_end(block), [&] { build(block, launch_->body, parts_); });
      });
    });
  }

  /// A call's last group of tasks may go beyond its extent.
  Conditions is_before_the_end(Block& block) const {
    Conditions conditions;
    for (const tile::Digit& digit : launch_->grid) {
      const tile::Dim& dim = launch_->dims[digit.dim];
      if (digit.weight == 1 || !builder_.varies(dim.extent)) continue;
      block.indexer.require_below(parts_[digit.dim] * dim.span,
                                  block.indexer.extent_in_call(dim.extent), conditions);
    }
    return conditions;
  }

  std::vector<Affine> parts_of(Block& block, const Affine& task,
                               const std::vector<Affine>& counts) const {
    const std::vector<Affine> digits = block.indexer.position(task, counts);
    std::vector<Affine> parts(launch_->dims.size());
    for (size_t i = 0; i < digits.size(); ++i) {
      const tile::Digit& digit = launch_->grid[i];
      parts[digit.dim] +=
          (digit.counts_down ? counts[i] - 1 - digits[i] : digits[i]) * digit.weight;
    }
    return parts;
  }

  /// `place` has the number of each dim's block.
  void build(Block& block, const tile::Block& body, const std::vector<Affine>& place) {
    for (const tile::Statement& statement : body)
      std::visit([&](const auto& each) { build(block, each, place); }, statement.what);
  }

  void build(Block& block, const tile::Loop& loop, std::vector<Affine> place) {
    const auto read = [&](int buffer) {
      builder_.barrier();
      return builder_.load(layouts_.at(buffer).buffer, 0, 1, 1);
    };
    const tile::Blocks blocks = blocks_of(*launch_, loop);
    const Affine begin = builder_.evaluate(blocks.begin, place, read);
    Affine end = builder_.evaluate(blocks.end, place, read);
    const int dim = loop.dims[0];
    if (const tile::Dim& cut = launch_->dims[dim]; builder_.varies(cut.extent)) {
      end = builder_.combine(Op::Min, end, value_of(block, Pieces{cut.extent, cut.block}, 0));
    }
    const auto after = next_plan_ + std::ssize(operations_in(loop.body));
    builder_.loop({.begin = begin, .end = end, .may_be_empty = true, .carries_memory = true},
                  [&](const Affine& number) {
                    if (number != begin) block.indexer.declare(number, launch_->dims[dim].blocks());
                    place[dim] = number;
                    build(block, loop.body, place);
                  });
    next_plan_ = after;
  }

  void build(Block& block, const tile::Operation& operation, const std::vector<Affine>& place) {
    const Stage& stage = operation.stage;
    const StagePlan& plan = *next_plan_++;
    std::vector<Window> windows(stage.extents.size());
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      const int dim = operation.dims[axis];
      const Affine extent =
          value_of(block, axis_in_call(program_, operation, axis), stage.extents[axis]);
      windows[axis] =
          block.indexer.window(dim == tile::kNoDim ? 0 : place[dim], plan.window[axis], extent);
    }
    nest::BufferLayout& layout = layouts_.at(stage.buffer);
    if (launch_->locals.contains(stage.buffer)) keep_in_block(block, stage, windows);
    if (operation.part != tile::kNoDim)
      layout.offset = parts_[operation.part] * layout.strides.back();
    const bool is_lone = launch_->is_lone();
    if (!is_lone && std::exchange(is_repeated_, true)) builder_.barrier();
    build_stage(block, stage, plan, windows, stage.target(program_.buffers),
                is_lone && is_repeated_);
    if (operation.part != tile::kNoDim) layout.offset = 0;
  }

  void keep_in_block(Block& block, const Stage& stage, const std::vector<Window>& windows) {
    const TensorInfo part = tile_of(program_, *launch_, stage.buffer);
    nest::BufferLayout& layout = layouts_.at(stage.buffer);
    if (placed_.insert(stage.buffer).second)
      layout.buffer = block.take_shared(part.type, part.bytes());
    layout.strides = part.strides;
    layout.offset = 0;
    for (int axis = 0; axis < stage.rank; ++axis)
      layout.offset += windows[axis].origin * -part.strides[axis];
  }

  const ProgramPlan& plan_;
  const tile::Program& program_;
  const Target& target_;
  nest::NestBuilder builder_;
  std::map<int, nest::BufferLayout> layouts_;
  // Of the launch that is being built.
  const tile::Launch* launch_ = nullptr;
  std::vector<StagePlan>::const_iterator next_plan_;
  std::vector<Affine> parts_;
  std::set<int> placed_;      // Locals that have their shared memory.
  bool is_repeated_ = false;  // Earlier work may still be using the shared memory.
};

}  // namespace

nest::Nest build_nest(const ProgramPlan& plan, const Target& target) {
  return Scheduler(plan, target).run();
}

}  // namespace tuneyard::gpu
