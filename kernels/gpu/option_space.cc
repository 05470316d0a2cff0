// A GPU's knobs: the one place that names them and says when each has an effect.
#include "kernels/gpu/option_space.h"

#include <algorithm>

#include "kernels/gpu/limits.h"

namespace tuneyard::gpu {
namespace {

class StageKnobs {
 public:
  StageKnobs(Knobs& knobs, const Lowered& lowered, int index, StageSchedule& schedule)
      : knobs_(knobs),
        lowered_(lowered),
        contraction_(lowered.contractions[index]),
        stage_(lowered.fusion.pipeline().stages[index]),
        index_(index),
        schedule_(schedule),
        live_(schedule.fusion.placement == Placement::Separate) {}

  /// `run` is the one that the stage leads, if any.
  void bind(const Run& run) {
    knobs_.number(name("split"), schedule_.splits, split_counts(stage_), run.size() == 1);
    knobs_.number(name("windows"), schedule_.windows_per_block, {1, 2, 4}, !run.empty());
    knobs_.choice(name("grid_inner"), schedule_.grid_inner,
                  axis_choices("natural", stage_.parallel_axes(), 2), !run.empty());
    knobs_.flag(name("read_only"), schedule_.read_only, !run.empty());
    knobs_.number(name("min_blocks"), schedule_.min_blocks, {1, 2, 3, 4}, !run.empty());
    if (contraction_) bind_matrix_units();
    const bool is_staged = bind_threads(live_ && !schedule_.matrix) || (live_ && schedule_.matrix);
    if (contraction_ || !stage_.operands.empty()) {
      knobs_.number(name("pad"), schedule_.padding, paddings(), is_staged);
      if (stage_.reduction) knobs_.flag(name("double_buffer"), schedule_.double_buffer, is_staged);
    }
    if (stage_.reduction) knobs_.number(name("unroll"), schedule_.unroll, unroll_counts(), live_);
  }

 private:
  std::string name(std::string_view what) const { return knobs_.name("s{}.{}", index_, what); }
  std::string name(int axis, std::string_view what) const {
    return knobs_.name("s{}.a{}.{}", index_, axis, what);
  }

  void bind_matrix_units() {
    knobs_.flag(name("matrix"), schedule_.matrix, live_);
    const bool used = live_ && schedule_.matrix;
    for (const int side : {0, 1}) {
      const int axis = contraction_->sides[side];
      const Shape counts = fragment_counts(stage_.extents[axis]);
      knobs_.number(name(axis, "warps"), schedule_.warps[side], counts, used);
      knobs_.number(name(axis, "fragments"), schedule_.fragments[side], counts, used);
    }
    knobs_.number(name(contraction_->depth, "fragments"), schedule_.depth,
                  fragment_counts(stage_.extents[contraction_->depth]), used);
  }

  /// Returns whether an operand is staged.
  bool bind_threads(bool used) {
    bool is_staged = false;
    for (size_t i = 0; i < stage_.operands.size(); ++i) {
      knobs_.choice(knobs_.name("s{}.stage{}", index_, i), schedule_.staging[i],
                    {{"none", Staging::None},
                     {"direct", Staging::Direct},
                     {"transposed", Staging::Transposed}},
                    used);
      is_staged = is_staged || (used && schedule_.staging[i] != Staging::None);
    }
    const std::vector<int> axes = stage_.long_axes();
    int spread = 0;
    for (const int axis : axes) {
      knobs_.number(name(axis, "threads"), schedule_.threads[axis], thread_counts(stage_, axis),
                    used);
      knobs_.number(name(axis, "registers"), schedule_.registers[axis],
                    register_counts(stage_, axis), used);
      if (axis >= stage_.rank && !stage_.operands.empty())
        knobs_.number(name(axis, "steps"), schedule_.steps[axis], step_counts(stage_, axis),
                      is_staged);
      spread += schedule_.threads[axis] > 1 ? 1 : 0;
    }
    knobs_.choice(name("lanes"), schedule_.lane_axis, axis_choices("natural", axes, 2),
                  used && spread > 1);
    knobs_.number(name("vector"), schedule_.vector, vector_widths(stage_, lowered_.buffers), used);
    return is_staged;
  }

  Knobs& knobs_;
  const Lowered& lowered_;
  const std::optional<Contraction>& contraction_;
  const Stage& stage_;
  int index_;
  StageSchedule& schedule_;
  bool live_;
};

}  // namespace

KnobSpace<Schedule> option_space(const Lowered& lowered) {
  const auto bind = [&](Knobs& knobs, Schedule& schedule) {
    const std::vector<Run> led = bind_fusion(knobs, lowered.fusion, schedule);
    for (int index = 0; index < lowered.fusion.stage_count(); ++index)
      StageKnobs(knobs, lowered, index, schedule.stages[index]).bind(led[index]);
  };
  Knobs plain;
  Schedule naive = Schedule::naive(lowered.fusion);
  bind(plain, naive);
  const auto check = [&, point = plain.point()](const Knobs& knobs, const Schedule& schedule) {
    return violation_of(lowered, schedule, knobs, point);
  };
  return {std::move(naive), bind, check, suggest_schedules(lowered)};
}

}  // namespace tuneyard::gpu
