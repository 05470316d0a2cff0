#pragma once

#include <cmath>
#include <deque>
#include <vector>

#include "tuner/descent.h"
#include "tuner/training_set.h"

namespace tuneyard {

/// Tries the points that a Gaussian process thinks could be the fastest. It never lists the space:
/// it scores the neighbours of the best points so far and some random ones, and climbs from
/// there. The last part of a budget goes to the winner's neighbours. Where a cost model has made
/// suggestions, which are seldom far from the best, most trials go to a `Descent` from them.
class ModelSearch final : public Strategy {
 public:
  using Strategy::Strategy;

  void borrow(const std::vector<Observation>& related) override { prior_.add(related); }
  void heed(const Experience& experience) override { descent_.heed(experience); }
  void expect(int64_t points_left) override { points_left_ = points_left; }
  void bound(double share) override { roofline_share_ = share; }
  bool has_converged() const override { return has_converged_; }

 private:
  using Input = GaussianProcess::Input;
  struct Candidate {
    Input input;
    double promise = 0;
    bool is_checked = false;  // It is known to be legal and canonical.
  };

  std::optional<Point> propose(int attempt) override;
  void learn(const Point& point, std::optional<double> seconds) override;

  std::optional<Point> next_opening();
  bool descends() const { return space().suggestions.size() > 1; }
  std::optional<Point> next_descent();
  bool is_ending() const;
  bool has_stalled() const;
  bool has_reached_roofline() const;

  Input input_of(Point point) const;
  void refit();
  void add_neighbours(const Point& point, std::vector<Point>& points);
  std::vector<Point> starting_points();
  void score(std::vector<Candidate>& candidates) const;
  /// Adds those of `points` that are new to `scored`, and keeps only the best legal ones.
  void shortlist(std::vector<Point> points, std::set<Point>& scored);
  void make_shortlist();
  std::optional<Point> take_best();

  TrainingSet training_;
  Prior prior_{space()};
  Descent descent_{space(), prior_};
  GaussianProcess model_{space()};
  int fitted_count_ = 0;  // Of the training set, when the weights were last learnt.
  int anticipated_ = 0;   // Since the last fit. Each makes the model slower.
  int news_ = 0;          // Results since then.

  std::deque<Point> samples_;         // Random points.
  std::vector<Candidate> shortlist_;  // The most promising first.
  int taken_ = 0;                     // From that list.
  bool is_sweeping_ = false;          // It has only neighbours of the winner.

  size_t suggested_ = 0;
  int64_t proposed_ = 0;
  int64_t points_left_ = INT64_MAX;
  double mark_seconds_ = INFINITY;  // The best time, when it last fell by more than noise.
  int64_t marked_at_ = 0;           // How many had been proposed by then.
  double roofline_share_ = 0;
  bool has_converged_ = false;
};

}  // namespace tuneyard
