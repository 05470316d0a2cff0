// Search strategies. They see a space and times, and nothing else: no I/O, no threads, no clock.
// The same seed and the same calls give the same proposals.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tunable/space.h"
#include "tuner/experience.h"

namespace tuneyard {

/// A legal point and its time; none if it failed.
struct Observation {
  Point point;
  std::optional<double> seconds;
};

class Strategy {
 public:
  /// `space` must outlive it.
  Strategy(const Space& space, uint64_t seed) : space_(space), random_(seed) {}
  virtual ~Strategy() = default;

  /// Up to `count` legal points that were neither asked for nor told before. Earlier ones need not
  /// have been told yet. Fewer means that it finds no more, or has converged.
  std::vector<Point> ask(int count);

  /// The time of a legal point, or nothing if it failed. It need not have come from `ask`.
  void tell(const Point& point, std::optional<double> seconds);
  /// The point is not to be proposed, and no time for it is on its way.
  void pass_over(const Point& point);

  /// What a search found for a like workload, or on other hardware. Only the order and the ratios
  /// of those times mean anything here. Call it for each such search, before the first `ask`.
  virtual void borrow(const std::vector<Observation>& /*related*/) {}
  /// What searches for other workloads have found. Call it before the first `tell`.
  virtual void heed(const Experience& /*experience*/) {}
  /// About this many more points will be asked for.
  virtual void expect(int64_t /*points_left*/) {}
  /// No point takes less than about this `share` of the default's time.
  virtual void bound(double /*share*/) {}
  /// Whether it has stopped although there are points left, since they are unlikely to be better.
  virtual bool has_converged() const { return false; }

 protected:
  /// A legal, canonical point, or nothing to end the search. If it is not new, this is called
  /// again, with `attempt` one higher.
  virtual std::optional<Point> propose(int attempt) = 0;
  virtual void learn(const Point& /*point*/, std::optional<double> /*seconds*/) {}

  const Space& space() const { return space_; }
  Random& random() { return random_; }
  bool is_new(const Point& point) const { return !seen_.contains(point); }
  /// Those that were asked for, and have been neither told nor passed over.
  const std::set<Point>& in_flight() const { return in_flight_; }

 private:
  const Space& space_;
  Random random_;
  std::set<Point> seen_;
  std::set<Point> in_flight_;
};

/// The first is the default.
std::vector<std::string> strategy_names();
/// Whether that strategy has a use for `Strategy::bound`, which costs a probe.
bool heeds_bound(const std::string& name);

/// An empty name means the default. Both throw InputError with the choices.
void check_strategy(const std::string& name);
std::unique_ptr<Strategy> make_strategy(const std::string& name, const Space& space, uint64_t seed);

}  // namespace tuneyard
