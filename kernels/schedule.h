// The part of a schedule that says which tile program a kernel becomes, on any kind of device.
#pragma once

#include <vector>

#include "kernels/knob_space.h"
#include "kernels/tile/online.h"

namespace tuneyard {

/// For one of a kernel's online launches.
struct SweepSchedule {
  bool is_used = false;
  Shape blocks;        ///< By dim.
  int64_t splits = 1;  ///< Parts of the swept dim that go to different tasks.
  /// On a CPU, the launch's. On a GPU, those of the operations that have no options.
  int64_t threads = 1;
  // Only on CPUs.
  int64_t tasks_per_thread = 1;
  bool has_rows_innermost = false;  ///< In its locals, so that vectors run across rows.
};

/// What is the same for all back ends.
struct Structure {
  std::vector<Shape> shared_tiles;  ///< By group, then by shared axis.
  std::vector<SweepSchedule> sweeps;

  explicit Structure(const tile::OnlineLaunches& online);
  /// Where a stage is computed, given the sweeps that are used.
  Placement placement_of(const tile::OnlineLaunches& online, int stage, Placement wanted) const;
};

/// With the sweeps split, and their masked blocks skipped. `choices` must allow for them.
tile::Program make_program(const tile::OnlineLaunches& online, const Structure& structure,
                           const std::vector<FusionChoice>& choices);

/// The kernel's stages and then its sweeps' products: all that has options of its own.
std::vector<Stage> scheduled_stages(const tile::OnlineLaunches& online);

/// Whether two kernels, which differ in their sizes, have the same stages, fusions and sweeps.
bool have_same_structure(const tile::OnlineLaunches& a, const tile::OnlineLaunches& b);

/// A back end's choices for each of those, which have a FusionChoice called `fusion`.
template <typename StageSchedule>
struct ScheduleOf : Structure {
  std::vector<StageSchedule> stages;

  static ScheduleOf naive(const tile::OnlineLaunches& online) {
    ScheduleOf schedule{Structure(online)};
    for (const Stage& stage : scheduled_stages(online))
      schedule.stages.push_back(StageSchedule::naive(stage));
    return schedule;
  }

  std::vector<FusionChoice> fusion_choices(const tile::OnlineLaunches& online) const {
    std::vector<FusionChoice> choices(online.fusion.stage_count());
    for (int index = 0; index < count_of(choices); ++index) {
      choices[index] = stages[index].fusion;
      choices[index].placement = placement_of(online, index, choices[index].placement);
    }
    return choices;
  }

  tile::Program program(const tile::OnlineLaunches& online) const {
    return make_program(online, *this, fusion_choices(online));
  }
};

/// What `bind_structure` says of each of the scheduled stages.
struct StageRole {
  std::string prefix;    ///< Of its options' names.
  bool is_live = false;  ///< It is an operation of the program.
  bool is_in_sweep = false;
  Run run;  ///< That it leads, if any.
};

/// Binds which sweeps are used and how they are cut, where each stage is computed, and the tiles
/// that stages share.
std::vector<StageRole> bind_structure(Knobs& knobs, const tile::OnlineLaunches& online,
                                      Structure& structure,
                                      const std::vector<FusionChoice*>& choices);

template <typename StageSchedule>
std::vector<StageRole> bind_structure(Knobs& knobs, const tile::OnlineLaunches& online,
                                      ScheduleOf<StageSchedule>& schedule) {
  std::vector<FusionChoice*> choices(online.fusion.stage_count());
  for (size_t index = 0; index < choices.size(); ++index)
    choices[index] = &schedule.stages[index].fusion;
  return bind_structure(knobs, online, schedule, choices);
}

/// `suggestions`, which use no sweep, with those that do. `plan` gives a schedule the options for a
/// sweep, and says whether the default should use it.
template <typename Schedule>
std::vector<Schedule> with_sweeps(std::vector<Schedule> suggestions,
                                  const tile::OnlineLaunches& online,
                                  const std::function<bool(int, Schedule&)>& plan) {
  if (online.all.empty()) return suggestions;
  Schedule usual = suggestions[0];
  for (int number = 0; number < count_of(online.all); ++number)
    usual.sweeps[number].is_used = plan(number, usual);
  for (Schedule& each : suggestions) {
    each.sweeps = usual.sweeps;
    for (SweepSchedule& sweep : each.sweeps) sweep.is_used = false;
    const int first = online.fusion.stage_count();
    std::copy(usual.stages.begin() + first, usual.stages.end(), each.stages.begin() + first);
  }
  Schedule all = usual;
  for (SweepSchedule& sweep : all.sweeps) sweep.is_used = true;
  const auto used = std::ranges::count(usual.sweeps, true, &SweepSchedule::is_used);
  if (used > 0) suggestions.insert(suggestions.begin(), usual);
  if (used < std::ssize(usual.sweeps)) suggestions.insert(suggestions.begin() + 1, all);
  return suggestions;
}

/// The blocks that a dim of a sweep can have, and the parts that it can be split into.
Shape sweep_blocks(const tile::OnlineLaunch& sweep, int dim);
Shape sweep_splits(const tile::Launch& sweep);
/// Splits the sweep that is launch `index` into about so many parts.
void split_sweep(tile::Program& program, int index, int64_t parts);

}  // namespace tuneyard
