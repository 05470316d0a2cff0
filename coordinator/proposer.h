// A strategy that passes over candidates whose code it has seen before.
// It is slow enough to belong on a background thread.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tuner/strategy.h"

namespace tuneyard {

/// What a search has learnt since it last asked.
struct Feedback {
  std::vector<Observation> results;
  /// Not to be proposed, though they have no result: they are tried anyway, or were lost or pruned.
  std::vector<Point> taken;
};

/// Values of parameters, each as a parameter's position and one among its values.
struct Choices {
  std::vector<std::pair<int, int>> values;

  /// A parameter for which the point has one of them.
  std::optional<int> made_by(const Point& point) const;
  bool operator==(const Choices&) const = default;
};

class Proposer {
 public:
  struct Order {
    int count = 0;
    int64_t trials_left = 0;  ///< An estimate, which includes these.
    /// It is then to generate no code, and leave it to the workers to prune the repeats.
    bool is_in_hurry = false;
    Choices excluded;           ///< None is naive, or the default's.
    double roofline_share = 0;  ///< For `Strategy::bound`; 0 if unknown.
  };

  /// Throws InputError for an unknown strategy.
  Proposer(std::shared_ptr<const Space> space, const std::string& strategy, uint64_t seed);

  /// As `Strategy::borrow`.
  void borrow(const std::vector<Observation>& related);
  /// As `Strategy::heed`.
  void heed(Experience experience) { strategy_->heed(experience_ = std::move(experience)); }
  /// Fewer than were ordered means that there are no more, or that it has converged.
  std::vector<Point> propose(const Feedback& feedback, const Order& order);
  bool has_converged() const { return strategy_->has_converged(); }

 private:
  /// The first point that had the same code.
  const Point& first_like(const Point& point);
  /// Starts a strategy in the space that is left, and tells it all that has happened.
  void exclude(const Choices& excluded);
  void inform(const Feedback& feedback);
  std::vector<Observation> allowed(std::vector<Observation> observations) const;

  std::shared_ptr<const Space> space_;
  std::string strategy_name_;
  uint64_t seed_;
  Choices excluded_;
  Space narrowed_;
  std::vector<std::vector<Observation>> borrowed_;
  Experience experience_;
  Feedback history_;
  std::unique_ptr<Strategy> strategy_;
  std::map<std::string, Point> firsts_;  // By the digest of their code.
  std::map<Point, const Point*> likes_;
  std::map<Point, std::optional<double>> times_;  // Of those that were generated.
};

}  // namespace tuneyard
