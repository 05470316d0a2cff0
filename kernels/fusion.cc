#include "kernels/fusion.h"

#include <algorithm>
#include <set>

#include "kernels/axis_merging.h"

namespace tuneyard {
namespace {

constexpr int64_t kMaxInlinedSize = 1000;
constexpr int kMaxInlinedDepth = 200;

bool is_free(const Pipeline& pipeline, int stage) {
  const Stage& producer = pipeline.stages[stage];
  if (producer.value->op == Op::Constant) return true;
  const std::vector<int> readers = pipeline.readers_of(producer.buffer);
  if (readers.size() != 1) return false;
  const Stage& reader = pipeline.stages[readers[0]];
  const auto is_of_producer = [&](const ExprPtr& read) { return read->id == producer.buffer; };
  return std::ranges::count_if(reads_in(reader.value), is_of_producer) == 1 &&
         product(reader.extents) <= product(producer.extents);
}

/// Whether `stage` can go into all its readers, leaving them at a size that compiles quickly.
bool can_inline(const Pipeline& pipeline, int stage) {
  const Stage& producer = pipeline.stages[stage];
  if (producer.reduction || producer.buffer < pipeline.argument_count) return false;
  for (const int reader : pipeline.readers_of(producer.buffer)) {
    const ExprPtr& value = pipeline.stages[reader].value;
    int64_t size = value->size;
    bool unchecked = true;
    for_each_node(value, [&](const ExprPtr& node) {
      if (node->op != Op::Read || node->id != producer.buffer) return;
      int64_t largest = 1;
      for (const ExprPtr& arg : node->args) {
        largest = std::max(largest, arg->size);
        // A gather from a temporary would put reads inside the producer's own subscripts.
        unchecked = unchecked && reads_in(arg).empty();
      }
      size += producer.value->size * largest;
      unchecked = unchecked && node->checked == 0;
    });
    if (!unchecked || size > kMaxInlinedSize ||
        value->depth + producer.value->depth > kMaxInlinedDepth)
      return false;
  }
  return true;
}

/// Puts `stage` into its readers. It stays in the list, unread.
void inline_stage(Pipeline& pipeline, int stage) {
  const Stage& producer = pipeline.stages[stage];
  for (const int index : pipeline.readers_of(producer.buffer)) {
    Stage& reader = pipeline.stages[index];
    reader.value = inline_into(reader.value, producer);
    for (ExprPtr& operand : reader.operands) operand = inline_into(operand, producer);
  }
}

/// Inlines and removes the stages for which that repeats no work, so that there is no choice to
/// make.
void inline_free_stages(Pipeline& pipeline) {
  for (int stage = 0; stage < count_of(pipeline.stages);) {
    if (can_inline(pipeline, stage) && is_free(pipeline, stage)) {
      inline_stage(pipeline, stage);
      pipeline.stages.erase(pipeline.stages.begin() + stage);
    } else {
      ++stage;
    }
  }
}

/// The reduction that only `stage` reads, and only at the element that it writes; or -1.
int sole_reduction_of(const Pipeline& pipeline, int stage) {
  const Stage& reader = pipeline.stages[stage];
  if (reader.reduction) return -1;
  const std::vector<ExprPtr> reads = reads_in(reader.value);
  for (int i = stage - 1; i >= 0; --i) {
    const Stage& producer = pipeline.stages[i];
    if (!producer.reduction || producer.buffer < pipeline.argument_count ||
        pipeline.buffers[producer.buffer].shape != reader.extents) {
      continue;
    }
    const ExprPtr element = producer.target(pipeline.buffers);
    const auto in_place = [&](const ExprPtr& read) {
      return read->id != producer.buffer || std::ranges::equal(read->args, element->args, same);
    };
    if (std::ranges::all_of(reads, in_place) &&
        pipeline.readers_of(producer.buffer) == std::vector{stage})
      return i;
  }
  return -1;
}

/// An axis that the stages from some first one on share: which axis it is in each.
using SharedAxis = std::vector<int>;

/// Those of `shared` that the next stage can share too, extended by it.
std::vector<SharedAxis> extend(const Pipeline& pipeline, int first,
                               const std::vector<SharedAxis>& shared) {
  std::vector<SharedAxis> kept;
  for (SharedAxis axes : shared) {
    const Stage& next = pipeline.stages[first + count_of(axes)];
    std::set<int> wanted;
    for (const ExprPtr& read : reads_in(next.value)) {
      for (int i = 0; i < count_of(axes); ++i) {
        if (pipeline.stages[first + i].buffer != read->id) continue;
        const ExprPtr& subscript = read->args[axes[i]];
        wanted.insert(subscript->op == Op::Index ? subscript->id : -1);
      }
    }
    // A stage that reads none of the others may still meet them in a later one.
    const int axis = wanted.empty() ? axes.back() : *wanted.begin();
    const auto is_taken = [&](const SharedAxis& other) { return other.back() == axis; };
    if (wanted.size() > 1 || axis < 0 || axis >= next.rank || std::ranges::any_of(kept, is_taken) ||
        next.extents[axis] != pipeline.stages[first].extents[axes[0]]) {
      continue;
    }
    axes.push_back(axis);
    kept.push_back(std::move(axes));
  }
  return kept;
}

/// Inlining pays if the stage is a few cheap operations that are not repeated much.
bool is_worth_inlining(const Pipeline& pipeline, int index) {
  const Stage& stage = pipeline.stages[index];
  int operations = 0;
  for_each_node(stage.value, [&](const ExprPtr& node) {
    const bool slow = node->op == Op::Call || node->op == Op::Divide || node->op == Op::Select;
    if (node->op > Op::Read && node->type == stage.value->type) operations += slow ? 8 : 1;
  });
  double evaluations = 0;
  for (const int reader : pipeline.readers_of(stage.buffer)) {
    evaluations += real(product(pipeline.stages[reader].extents));
  }
  const double repeats = evaluations / real(product(stage.extents));
  return repeats * (operations + count_of(reads_in(stage.value))) <= 4;
}

}  // namespace

bool FusionInfo::allows(Placement placement) const {
  return std::ranges::count(placements, placement) > 0;
}

ExprPtr inline_into(const ExprPtr& expr, const Stage& producer) {
  return rewrite(expr, [&](const ExprPtr& node) {
    if (node->op != Op::Read || node->id != producer.buffer) return node;
    std::vector<ExprPtr> indices = node->args;
    for (ExprPtr& index : indices) index = make_cast(index, ScalarType::Int32);
    return substitute(node->guarded ? with_guarded_reads(producer.value) : producer.value, indices);
  });
}

Fusion::Fusion(const Kernel& kernel, OperandTest is_operand) : pipeline_(make_pipeline(kernel)) {
  inline_free_stages(pipeline_);
  infos_.resize(pipeline_.stages.size());
  find_epilogues();
  find_inlinable();
  find_groups();
  merge_axes(pipeline_, infos_);
  for (Stage& stage : pipeline_.stages) stage.operands = operands_of(pipeline_, stage, is_operand);
}

void Fusion::find_epilogues() {
  // Nothing else reads such a reduction, so it can wait until just before its epilogue.
  std::set<int> epilogues;
  const auto stages = pipeline_.stages.begin();
  for (int stage = 0; stage < stage_count(); ++stage) {
    const int reduction = sole_reduction_of(pipeline_, stage);
    if (reduction < 0) continue;
    epilogues.insert(stages[stage].buffer);
    std::rotate(stages + reduction, stages + reduction + 1, stages + stage);
  }
  for (int stage = 0; stage < stage_count(); ++stage) {
    if (epilogues.contains(stages[stage].buffer))
      infos_[stage].placements.push_back(Placement::Epilogue);
  }
}

void Fusion::find_inlinable() {
  Pipeline all_inlined = pipeline_;
  for (int stage = 0; stage < stage_count(); ++stage) {
    if (!can_inline(all_inlined, stage)) continue;
    inline_stage(all_inlined, stage);
    infos_[stage].placements.push_back(Placement::Inline);
  }
}

void Fusion::find_groups() {
  for (int first = 0, group = 0; first < stage_count(); ++group) {
    std::vector<SharedAxis> shared;
    for (const int axis : pipeline_.stages[first].parallel_axes()) shared.push_back({axis});
    int end = first + 1;
    const auto is_epilogue = [&](int stage) {
      return stage < stage_count() && infos_[stage].allows(Placement::Epilogue);
    };
    // A reduction and its epilogue may become one stage, so they join together or not at all.
    while (end < stage_count()) {
      const int joining = is_epilogue(end + 1) ? 2 : 1;
      std::vector<SharedAxis> wider = extend(pipeline_, first, shared);
      if (joining == 2) wider = extend(pipeline_, first, wider);
      if (wider.empty()) break;
      shared = std::move(wider);
      end += joining;
    }
    for (int stage = first; stage < end; ++stage) {
      infos_[stage].group = group;
      if (end - first == 1) continue;
      for (const SharedAxis& axes : shared)
        infos_[stage].shared_axes.push_back(axes[stage - first]);
    }
    first = end;
  }
}

std::vector<ExprPtr> operands_of(const Pipeline& pipeline, const Stage& stage,
                                 Fusion::OperandTest is_operand) {
  constexpr size_t kMostOperands = 3;
  std::vector<ExprPtr> operands;
  const auto is_quantised = [&](const ExprPtr& read) {
    return is_integer(read->type) && bytes_of(read->type) < 4 && is_operand(pipeline, stage, read);
  };
  const std::function<void(const ExprPtr&)> visit = [&](const ExprPtr& part) {
    // Small integers are staged with their scales applied, so that this is done once.
    const bool dequantises = is_float(part->type) && part->op != Op::Read && !part->may_fault &&
                             stage.reuses(part) &&
                             std::ranges::any_of(reads_in(part), is_quantised);
    if (!dequantises) std::ranges::for_each(part->args, visit);
    const auto is_part = [&](const ExprPtr& known) { return same(known, part); };
    if (operands.size() < kMostOperands && std::ranges::none_of(operands, is_part) &&
        (dequantises || (part->op == Op::Read && is_operand(pipeline, stage, part))))
      operands.push_back(part);
  };
  visit(stage.value);
  return operands;
}

std::vector<Run> Fusion::runs(const std::vector<FusionChoice>& choices) const {
  std::vector<Run> result;
  bool is_apart = true;  // From the run before.
  for (int stage = 0; stage < stage_count(); ++stage) {
    is_apart = is_apart || choices[stage].placement == Placement::Swept;
    if (choices[stage].placement != Placement::Separate) continue;
    if (std::exchange(is_apart, false) || !choices[stage].joins ||
        infos_[result.back().back()].group != infos_[stage].group) {
      result.emplace_back();
    }
    result.back().push_back(stage);
  }
  return result;
}

Fused Fusion::apply(const std::vector<FusionChoice>& choices) const {
  Fused fused{pipeline_, runs(choices)};
  for (int index = 0; index < stage_count(); ++index) {
    Stage& stage = fused.pipeline.stages[index];
    const Placement placement = choices[index].placement;
    if (placement == Placement::Separate || placement == Placement::Swept) continue;
    if (placement == Placement::Inline) {
      inline_stage(fused.pipeline, index);
    } else {
      Stage& reduction = fused.pipeline.stages[index - 1];
      reduction.epilogue = rewrite(stage.value, [&](const ExprPtr& node) {
        if (node->op != Op::Read || node->id != reduction.buffer) return node;
        // It keeps the subscripts, which say along which axes it varies.
        return make_read(kReductionResult, node->type, node->args);
      });
      reduction.buffer = stage.buffer;
    }
    stage.value = make_int32(0);  // So that it no longer counts as anyone's reader.
  }
  return fused;
}

std::vector<FusionChoice> usual_fusion(const Fusion& fusion) {
  std::vector<FusionChoice> choices(fusion.stage_count(), {.joins = true});
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const FusionInfo& info = fusion.info(index);
    if (info.allows(Placement::Epilogue)) {
      choices[index].placement = Placement::Epilogue;
    } else if (info.allows(Placement::Inline) && is_worth_inlining(fusion.pipeline(), index)) {
      choices[index].placement = Placement::Inline;
    }
  }
  return choices;
}

}  // namespace tuneyard
