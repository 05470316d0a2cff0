#include "kernels/cpu/least_work.h"

#include <algorithm>

#include "kernels/cpu/prefetch.h"
#include "kernels/pipeline.h"
#include "support/random.h"

namespace tuneyard::cpu {
namespace {

/// The share of a stage's terms for which `condition` holds; 0 if that depends on data.
double share_that_holds(const ExprPtr& condition, const Shape& extents) {
  constexpr int kSamples = 2048;
  if (!is_of_indices(condition)) return 0;
  Random random(0);
  std::vector<ExprPtr> indices(extents.size());
  int held = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    std::ranges::transform(extents, indices.begin(), [&](int64_t extent) {
      return make_int32(static_cast<int64_t>(random.below(extent)));
    });
    const ExprPtr value = substitute(condition, indices);
    held += value->op == Op::Constant && value->value.integer != 0 ? 1 : 0;
  }
  return real(held) / kSamples;
}

/// How many different values `expr` takes, as far as its indices tell.
double instances_of(const Expr& expr, const Shape& extents) {
  double count = 1;
  for (int axis = 0; axis < count_of(extents); ++axis)
    count *= expr.uses(axis) ? real(extents[axis]) : 1;
  return count;
}

/// In lanes of float32. Some CPUs take bfloat16 in pairs.
double width_of(const ExprPtr& product, const std::vector<TensorInfo>& buffers) {
  if (product->type == ScalarType::Float64) return 2;
  const auto is_bfloat16 = [&](const ExprPtr& read) {
    return buffers[read->id].type == ScalarType::BFloat16;
  };
  return std::ranges::any_of(reads_in(product), is_bfloat16) ? 0.5 : 1;
}

double multiply_adds_in(const Stage& stage, const std::vector<TensorInfo>& buffers) {
  if (stage.reduction != Op::Add || !is_float(stage.value->type)) return 0;
  const std::optional<GuardedTerm> guarded = as_guarded_term(Op::Add, stage.value);
  const ExprPtr& term = guarded ? guarded->rest : stage.value;
  if (term->op != Op::Multiply) return 0;
  return instances_of(*term, stage.extents) * width_of(term, buffers) *
         (guarded ? share_that_holds(guarded->condition, stage.extents) : 1);
}

/// Leaves out the reads that a condition may spare, and gathers, which may all hit one row.
void count_reads(const Stage& stage, double share, std::vector<double>& elements) {
  const ExprPtr certain = rewrite(stage.value, [](const ExprPtr& node) {
    return is_lazy(node->op) ? make_cast(node->args[0], node->type) : node;
  });
  for (const ExprPtr& read : reads_in(certain)) {
    if (reads_in(read).size() > 1) continue;
    elements[read->id] = std::max(elements[read->id], share * instances_of(*read, stage.extents));
  }
}

/// A sweep over a softmax skips the blocks that a mask rules out, in the stages around it too.
bool may_skip_blocks(const Pipeline& pipeline) {
  return std::ranges::any_of(pipeline.stages, has_condition, &Stage::value) &&
         std::ranges::count(pipeline.stages, Op::Max, &Stage::reduction) > 0;
}

}  // namespace

LeastWork least_work_of(const Kernel& kernel, const Isa& isa) {
  const Pipeline pipeline = make_pipeline(kernel);
  const auto size_of = [&](int buffer) { return real(product(pipeline.buffers[buffer].shape)); };
  LeastWork work;
  std::vector<double> elements(pipeline.buffers.size());  // That are needed, by buffer.
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) elements[id] = size_of(id);
  if (!may_skip_blocks(pipeline)) {
    for (auto stage = pipeline.stages.rbegin(); stage != pipeline.stages.rend(); ++stage) {
      // A stage that is inlined computes only what is read of it.
      const double share =
          std::min(elements[stage->buffer] / std::max(size_of(stage->buffer), 1.0), 1.0);
      work.multiply_adds += share * multiply_adds_in(*stage, pipeline.buffers);
      count_reads(*stage, share, elements);
    }
  }
  for (int id = 0; id < kernel.argument_count(); ++id) {
    const TensorInfo& tensor = kernel.tensors[id];
    const bool may_be_streamed = id >= kernel.input_count && may_stream_stores(tensor, isa);
    const double bytes = std::min(elements[id], size_of(id)) * bytes_of(tensor.type);
    work.bytes.push_back(
        may_be_streamed ? 0 : static_cast<int64_t>(std::min(bytes, real(tensor.bytes()))));
  }
  return work;
}

}  // namespace tuneyard::cpu
