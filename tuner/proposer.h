// A strategy that passes over candidates whose code it has seen before. It takes milliseconds for
// each, so a large fleet's workers run it, and all that goes in and out is plain data.
#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tuner/strategy.h"

namespace tuneyard {

/// What a search has learnt since it last asked.
struct Feedback {
  std::vector<Observation> results;
  /// Not to be proposed, though they have no result: they are tried anyway, or were lost or pruned.
  std::vector<Point> taken;

  void append(const Feedback& more);
};

struct Proposals {
  /// Fewer than were ordered means that there are no more, or that it has converged.
  std::vector<Point> points;
  bool has_converged = false;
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

  struct Setup {
    std::string strategy;
    uint64_t seed = 0;
    /// For `Strategy::borrow`, once they have been made legal.
    std::vector<std::vector<Observation>> related;
    Experience experience;  ///< For `Strategy::heed`.
  };

  /// Throws InputError for an unknown strategy.
  Proposer(std::shared_ptr<const Space> space, Setup setup);

  Proposals propose(const Feedback& feedback, const Order& order);

 private:
  /// The first point that had the same code.
  const Point& first_like(const Point& point);
  /// Starts a strategy in the space that is left, and tells it all that has happened.
  void exclude(const Choices& excluded);
  void start(const Space& space);
  void inform(const Feedback& feedback);
  std::vector<Observation> allowed(std::vector<Observation> observations) const;

  std::shared_ptr<const Space> space_;
  Setup setup_;
  Choices excluded_;
  Space narrowed_;
  Feedback history_;
  std::unique_ptr<Strategy> strategy_;
  std::map<std::string, Point> firsts_;  // By the digest of their code.
  std::map<Point, const Point*> likes_;
  std::map<Point, std::optional<double>> times_;  // Of those that were generated.
  std::set<Point> hurried_;                       // Proposed with no code, and with no result yet.
  double best_seconds_ = HUGE_VAL;
};

/// Equal for spaces in which the same points stand for the same options.
std::string digest_of(const Space& space);
/// Whether it has a position among the values of each parameter. It may still be illegal.
bool lies_in(const Space& space, const Point& point);

}  // namespace tuneyard
