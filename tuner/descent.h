// A search for a space of many parameters whose default is nearly right. Each trial makes one move
// from one of the fastest points: it changes a parameter, or has the cost model plan a stage anew.
// There are far more moves than trials, so all depends on their order. docs/search.md describes it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tuner/experience.h"
#include "tuner/training_set.h"

namespace tuneyard {

class Descent {
 public:
  struct Proposal {
    Point point;
    double promise = 0;  ///< About 1 for a good move that nothing is known of.
  };
  using Filter = std::function<bool(const Point&)>;

  /// Both must outlive it.
  Descent(const Space& space, const Prior& prior);

  /// Before anything is learnt.
  void heed(const Experience& experience) { experience_ = experience.as_hearsay(); }
  /// The point need not have been proposed.
  void learn(const Point& point, std::optional<double> seconds);
  /// A legal, canonical point that `is_new`; nothing if no move is left.
  std::optional<Proposal> propose(const Filter& is_new, Random& random);

 private:
  /// Parameters with their new values, in order.
  using Move = std::vector<std::pair<int, int>>;

  struct Step {
    Move move;
    std::string kind;
    double appeal = 0;
    /// Once the move has been found legal: where it leads, and what the models make of that.
    std::optional<Point> point;
    double plausibility = 0;
  };
  /// A point from which moves are made.
  struct Base {
    Point point;
    double seconds = 0;
    double level =
        0;  ///< The logarithm of its time, without the luck that it is likely to have had.
    bool is_superseded = false;
    std::optional<std::vector<Step>> steps;  ///< Only while it is among the fastest.
    bool has_replans = false;
    double estimate = 1;
  };
  struct Outcome {
    size_t base = 0;
    Move move;
    double gain = 0;  ///< As for `Experience::add`; 0 while the trial is out.
  };

  Move move_between(const Point& from, const Point& to) const;
  size_t nearest_base(const Point& point) const;
  std::string kind_of(const Point& from, const Move& move) const;
  void record(const Point& point, Outcome outcome);
  std::vector<size_t> leading_bases();

  std::vector<double> stakes_at(const Point& point) const;
  void list_steps(Base& base, Random& random) const;
  void list_replans(Base& base, Random& random) const;
  bool settle(const Base& base, Step& step) const;

  double bearing_of(const Outcome& outcome, const Point& point) const;
  std::vector<double> promises_at(const Base& base) const;

  const Space& space_;
  const Prior& prior_;
  std::vector<int> stages_;  // By parameter. Names that agree up to a dot are of one stage.
  Experience experience_;
  std::vector<Base> bases_;
  std::vector<Outcome> outcomes_;
  std::map<Point, size_t> places_;  // Among the outcomes.
};

}  // namespace tuneyard
