#include "kernels/inlining.h"

#include <algorithm>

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

/// `expr` with `producer`'s value in the place of each read of its buffer.
ExprPtr inline_into(const ExprPtr& expr, const Stage& producer) {
  return rewrite(expr, [&](const ExprPtr& node) {
    if (node->op != Op::Read || node->id != producer.buffer) return node;
    std::vector<ExprPtr> indices = node->args;
    for (ExprPtr& index : indices) index = make_cast(index, ScalarType::Int32);
    return substitute(node->guarded ? with_guarded_reads(producer.value) : producer.value, indices);
  });
}

}  // namespace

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

void inline_stage(Pipeline& pipeline, int stage) {
  const Stage& producer = pipeline.stages[stage];
  for (const int index : pipeline.readers_of(producer.buffer)) {
    Stage& reader = pipeline.stages[index];
    reader.value = inline_into(reader.value, producer);
    for (ExprPtr& operand : reader.operands) operand = inline_into(operand, producer);
  }
}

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

}  // namespace tuneyard
