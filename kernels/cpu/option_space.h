// The CPU's knobs: the one place that names them, lists their values and constrains them.
#pragma once

#include <optional>

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"
#include "kernels/knobs.h"

namespace tuneyard::cpu {

/// `fusion` and `target` must outlive it.
class OptionSpace {
 public:
  OptionSpace(const Fusion& fusion, const Target& target);
  OptionSpace(const OptionSpace&) = delete;
  OptionSpace& operator=(const OptionSpace&) = delete;

  const Space& space() const { return space_; }
  Schedule schedule_at(const Point& point) const;

 private:
  void bind(Knobs& knobs, Schedule& schedule) const;
  void bind_fusion(Knobs& knobs, Schedule& schedule) const;
  void bind_tasks(Knobs& knobs, StageSchedule& schedule, int index, const Run& run) const;
  void bind_loops(Knobs& knobs, StageSchedule& schedule, int index, bool live) const;
  std::optional<Violation> violation_at(const Point& point) const;

  const Fusion& fusion_;
  const Target& target_;
  Space space_;
};

}  // namespace tuneyard::cpu
