#include "kernels/axis_merging.h"

#include <algorithm>

#include "ir/limits.h"

namespace tuneyard {
namespace {

struct AxisPair {
  int stage;
  int outer;
  int inner;
};

class Merger {
 public:
  Merger(const Pipeline& pipeline, const std::vector<FusionInfo>& infos)
      : pipeline_(pipeline), infos_(infos) {}

  /// `pair` and the pairs of other stages that have to merge with it; nothing if it cannot.
  std::vector<AxisPair> merging_with(AxisPair pair) const {
    const std::vector<int>& shared = infos_[pair.stage].shared_axes;
    const auto outer = std::ranges::find(shared, pair.outer);
    const auto inner = std::ranges::find(shared, pair.inner);
    if ((outer == shared.end()) != (inner == shared.end())) return {};
    std::vector<AxisPair> pairs;
    for (int stage = 0; stage < count_of(infos_) && outer != shared.end(); ++stage) {
      if (infos_[stage].group != infos_[pair.stage].group) continue;
      const std::vector<int>& axes = infos_[stage].shared_axes;
      pairs.push_back({stage, axes[outer - shared.begin()], axes[inner - shared.begin()]});
    }
    if (pairs.empty()) pairs.push_back(pair);
    if (!std::ranges::all_of(pairs, [&](AxisPair each) { return can_merge(each); })) return {};
    return pairs;
  }

 private:
  bool may_be(int stage, Placement placement) const {
    return stage < count_of(infos_) && infos_[stage].allows(placement);
  }

  bool can_merge(AxisPair pair) const {
    const Stage& stage = pipeline_.stages[pair.stage];
    if (!walks_together(stage.value, pair)) return false;
    if (pair.inner >= stage.rank) return true;
    const TensorInfo& buffer = pipeline_.buffers[stage.buffer];
    return are_neighbours(buffer, pair.outer, pair.inner) &&
           (!may_be(pair.stage + 1, Placement::Epilogue) ||
            can_merge({pair.stage + 1, pair.outer, pair.inner}));
  }

  static bool are_neighbours(const TensorInfo& buffer, int outer, int inner) {
    return outer < inner && !buffer.varying_strides.contains(outer) &&
           buffer.strides[outer] == buffer.strides[inner] * buffer.shape[inner] &&
           product({buffer.shape.begin() + outer + 1, buffer.shape.begin() + inner}) == 1;
  }

  bool walks_together(const ExprPtr& expr, AxisPair pair) const {
    if (!expr->uses(pair.outer) && !expr->uses(pair.inner)) return true;
    if (expr->op == Op::Index) return false;
    std::vector<int> outer;
    std::vector<int> inner;
    for (int i = 0; i < count_of(expr->args); ++i) {
      const ExprPtr& arg = expr->args[i];
      if (expr->op == Op::Read && arg->op == Op::Index && ((expr->checked >> i) & 1) == 0) {
        if (arg->id == pair.outer) outer.push_back(i);
        if (arg->id == pair.inner) inner.push_back(i);
      } else if (!walks_together(arg, pair)) {
        return false;
      }
    }
    if (outer.empty() && inner.empty()) return true;
    const TensorInfo& buffer = pipeline_.buffers[expr->id];
    if (outer.size() != 1 || inner.size() != 1 || !are_neighbours(buffer, outer[0], inner[0]) ||
        buffer.shape[inner[0]] != pipeline_.stages[pair.stage].extents[pair.inner]) {
      return false;
    }
    for (int producer = 0; producer < pair.stage; ++producer) {
      if (pipeline_.stages[producer].buffer == expr->id && may_be(producer, Placement::Inline)) {
        return walks_together(pipeline_.stages[producer].value, {producer, outer[0], inner[0]});
      }
    }
    return true;
  }

  const Pipeline& pipeline_;
  const std::vector<FusionInfo>& infos_;
};

}  // namespace

void merge_axes(Pipeline& pipeline, const std::vector<FusionInfo>& infos) {
  const Pipeline original = pipeline;
  const Merger merger(original, infos);
  for (int stage = 0; stage < count_of(infos); ++stage) {
    for (const auto& axes :
         {original.stages[stage].parallel_axes(), original.stages[stage].reduced_axes()}) {
      for (size_t i = 1; i < axes.size(); ++i) {
        const Shape& extents = pipeline.stages[stage].extents;
        const int64_t whole = extents[axes[i - 1]] * extents[axes[i]];
        const auto varies = [&](int64_t extent) { return pipeline.varying.contains(extent); };
        if (extents[axes[i - 1]] == 1 || whole > kMaxExtent ||
            std::ranges::any_of(Shape{extents[axes[i - 1]], extents[axes[i]], whole}, varies))
          continue;
        for (const AxisPair pair : merger.merging_with({stage, axes[i - 1], axes[i]})) {
          Shape& merged = pipeline.stages[pair.stage].extents;
          merged[pair.inner] *= std::exchange(merged[pair.outer], 1);
        }
      }
    }
  }
}

}  // namespace tuneyard
