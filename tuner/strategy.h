// Search strategies. They see a space and times, and nothing else: no I/O, no threads, no clock.
// The same seed and the same calls give the same proposals.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernels/space.h"

namespace tuneyard {

class Strategy {
 public:
  /// `space` must outlive it.
  Strategy(const Space& space, uint64_t seed) : space_(space), random_(seed) {}
  virtual ~Strategy() = default;

  /// Up to `count` legal points that were neither asked for nor told before. Earlier ones need not
  /// have been told yet. Fewer means that it finds no more.
  std::vector<Point> ask(int count);

  /// The time of a legal point, or nothing if it failed. It need not have come from `ask`.
  void tell(const Point& point, std::optional<double> seconds);

 protected:
  /// A legal, canonical point. If it is not new, this is called again, with `attempt` one higher.
  virtual Point propose(int attempt) = 0;
  virtual void learn(const Point& point, std::optional<double> seconds) = 0;

  const Space& space() const { return space_; }
  Random& random() { return random_; }

 private:
  const Space& space_;
  Random random_;
  std::set<Point> seen_;
};

/// The first is the default.
std::vector<std::string> strategy_names();

/// An empty name means the default. Both throw InputError with the choices.
void check_strategy(const std::string& name);
std::unique_ptr<Strategy> make_strategy(const std::string& name, const Space& space, uint64_t seed);

}  // namespace tuneyard
