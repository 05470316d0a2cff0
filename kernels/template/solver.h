// Finds legal points among a template's constraints, without ever listing the space.
#pragma once

#include <optional>
#include <vector>

#include "ir/template/template.h"
#include "tunable/space.h"

namespace tuneyard::templates {

/// Safe from several threads. `parameters` must outlive it.
class Solver {
 public:
  struct Rule {
    Formula formula;
    std::string reason;          ///< Why a point that breaks it is illegal.
    std::vector<int> variables;  ///< Set by the solver, in ascending order.
  };

  Solver(const std::vector<TuningParameter>& parameters, const std::vector<Rule>& rules);

  Configuration configuration_at(const Point& point) const;

  /// Of those that it breaks, the one whose parameters end earliest. Null if it is legal.
  const Rule* broken_by(const Configuration& configuration) const;

  struct Solution {
    std::optional<Point> point;
    bool is_certain = true;  ///< With no point, that there is none.
  };
  /// Keeps `start`'s values where `is_fixed`, and the earlier of the others if it can. The same
  /// question always gets the same answer. Throws InputError if the rules are too slow at `start`.
  Solution solve(const Point& start, const std::vector<bool>& is_fixed) const;

  /// A random legal point, given any one.
  Point draw(const Point& legal, Random& random) const;

 private:
  class Walk;

  void check_speed(const Configuration& configuration) const;
  Point anywhere(Random& random) const;

  const std::vector<TuningParameter>& parameters_;
  std::vector<Rule> rules_;
  std::vector<std::vector<int>> rules_of_;  // By parameter.
};

}  // namespace tuneyard::templates
