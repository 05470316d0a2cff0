// What the option spaces of all back ends have in common.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/fusion.h"
#include "kernels/knobs.h"
#include "support/error.h"

namespace tuneyard {

/// The space of a back end's schedules. Safe from several threads.
template <typename Schedule>
class KnobSpace {
 public:
  /// Names each knob, as knobs.h describes.
  using Bind = std::function<void(Knobs&, Schedule&)>;
  /// Gets a schedule with the knobs that are bound to it.
  using Check = std::function<std::optional<Violation>(const Knobs&, const Schedule&)>;

  /// The first of `suggestions` becomes the default.
  KnobSpace(Schedule naive, Bind bind, Check check, const std::vector<Schedule>& suggestions)
      : naive_(std::move(naive)), bind_(std::move(bind)) {
    const Knobs plain = read(naive_);
    space_.parameters = plain.parameters();
    space_.naive = plain.point();
    space_.constraints = [this, check = std::move(check)](const Point& point) {
      Knobs knobs(point);
      Schedule schedule = naive_;
      bind_(knobs, schedule);
      return check(knobs, schedule);
    };
    space_.relevance = [this](const Point& point) {
      Knobs knobs(point);
      Schedule schedule = naive_;
      bind_(knobs, schedule);
      return knobs.relevance();
    };
    for (const Schedule& schedule : suggestions) suggest(read(schedule).point());
  }
  KnobSpace(const KnobSpace&) = delete;
  KnobSpace& operator=(const KnobSpace&) = delete;

  const Space& space() const { return space_; }

  Schedule schedule_at(const Point& point) const {
    Knobs knobs(point);
    Schedule schedule = naive_;
    bind_(knobs, schedule);
    return schedule;
  }

  /// The nearest legal point, which is the same each time.
  Point point_near(const Schedule& schedule) const {
    Random random(0);
    return space_.repair(read(schedule).point(), random);
  }

 private:
  Knobs read(Schedule schedule) const {
    Knobs knobs;
    bind_(knobs, schedule);
    return knobs;
  }

  void suggest(Point point) {
    // Rounding to the listed values can tip a suggestion over a limit.
    while (const auto violation = space_.constraints(point)) {
      const auto moved = std::ranges::find_if(violation->parameters,
                                              [&](int i) { return point[i] != space_.naive[i]; });
      invariant(moved != violation->parameters.end(), "naive values break a constraint");
      point[*moved] = space_.naive[*moved];
    }
    space_.suggestions.push_back(point);
    space_.suggestions.back() = space_.canonical(point);
  }

  Schedule naive_;
  Bind bind_;
  Space space_;
};

/// A back end's choices for each stage, which has a FusionChoice called `fusion`, and the tiles
/// that fused stages share.
template <typename StageSchedule>
struct ScheduleOf {
  std::vector<StageSchedule> stages;
  std::vector<Shape> shared_tiles;  ///< By group, then by shared axis.

  static ScheduleOf naive(const Fusion& fusion) {
    ScheduleOf schedule;
    for (int index = 0; index < fusion.stage_count(); ++index) {
      const StageFreedom& freedom = fusion.freedom(index);
      schedule.stages.push_back(StageSchedule::naive(fusion.pipeline().stages[index]));
      schedule.shared_tiles.resize(freedom.group + 1, Shape(freedom.shared_axes.size(), 1));
    }
    return schedule;
  }

  std::vector<FusionChoice> fusion_choices() const {
    std::vector<FusionChoice> choices(stages.size());
    std::ranges::transform(stages, choices.begin(), &StageSchedule::fusion);
    return choices;
  }
};

/// Binds where each stage is computed, and the tiles that stages share. Returns, for each stage,
/// the run that it leads, if any.
std::vector<Run> bind_fusion(Knobs& knobs, const Fusion& fusion,
                             const std::vector<FusionChoice*>& choices,
                             std::vector<Shape>& shared_tiles);

template <typename StageSchedule>
std::vector<Run> bind_fusion(Knobs& knobs, const Fusion& fusion,
                             ScheduleOf<StageSchedule>& schedule) {
  std::vector<FusionChoice*> choices(schedule.stages.size());
  std::ranges::transform(schedule.stages, choices.begin(),
                         [](StageSchedule& stage) { return &stage.fusion; });
  return bind_fusion(knobs, fusion, choices, schedule.shared_tiles);
}

/// `least` and its doublings below `most`, and `most`.
Shape doublings(int64_t least, int64_t most);

/// From `least`, in steps of about one and a half, up to the whole extent.
Shape tile_sizes(int64_t least, int64_t extent);

/// `none` for kNoAxis, and each of `axes` if there are at least `fewest`.
std::vector<std::pair<std::string, int>> axis_choices(const std::string& none,
                                                      const std::vector<int>& axes,
                                                      size_t fewest = 1);

}  // namespace tuneyard
