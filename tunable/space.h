// An option space: named, typed parameters with constraints. It is all that a search sees of a
// workload, and the only thing that validates options.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/random.h"

namespace tuneyard {

using OptionValue = std::variant<bool, int64_t, std::string>;
/// Mapping options as users and stores hold them. They outlive changes to a space.
using Options = std::map<std::string, OptionValue>;
/// Mapping options as a search holds them: for each parameter, a position in its values.
using Point = std::vector<int>;

/// Points of one search mostly begin alike, so a tree of them is slow to search.
struct PointHash {
  size_t operator()(const Point& point) const;
};

std::string to_string(const OptionValue& value);
/// As in "s0.a0.registers=6 s0.vector=a1".
std::string to_string(const Options& options);

struct Parameter {
  std::string name;
  /// Of one type. Integers ascend, and neighbours among them behave alike.
  std::vector<OptionValue> values;

  /// It decides which others have an effect. Options that leave it out give it the value at which
  /// most of them have one, so that those from before it existed keep their meaning.
  bool is_switch = false;

  bool is_ordered() const { return std::holds_alternative<int64_t>(values.front()); }
};

/// A broken constraint.
struct Violation {
  std::string reason;
  /// To move towards their naive values, which some are not at. None if there is no telling.
  std::vector<int> parameters;
  bool is_theirs_alone = false;  ///< No other parameter has a say, and they ascend.
};

/// What a cost model can tell a search about a legal point. Any member may be unset.
struct Guide {
  /// Its time, in any unit.
  std::function<double(const Point&)> estimate;
  /// By parameter, how much there may be to gain from changing it. 1 is much.
  std::function<std::vector<double>(const Point&)> stakes;
  /// Legal, canonical points in which a whole stage, or the fusion of stages, is planned anew.
  std::function<std::vector<Point>(const Point&)> replans;
};

/// Immutable once built, and then safe from several threads.
struct Space {
  std::vector<Parameter> parameters;
  /// Legal, and with no transformation applied. It need not be canonical.
  Point naive;
  /// Legal points that are thought to be fast without measuring. The first is the default.
  std::vector<Point> suggestions;
  /// Which parameters have an effect at a point. If unset, all do.
  std::function<std::vector<bool>(const Point&)> relevance;
  /// If unset, every point is legal.
  std::function<std::optional<Violation>(const Point&)> constraints;
  /// A random legal point, for a space that has its own way to find one.
  std::function<Point(Random&)> draw;
  /// Equal for legal points that run the same code, and far cheaper than a trial. If unset, all
  /// differ.
  std::function<std::string(const Point&)> identity;
  /// For a space that a user wrote, a digest of its values and constraints; else empty.
  std::string edition;
  Guide guide;

  /// A legal point of a user's own may still fail, or be wrong.
  bool is_fallible() const { return !edition.empty(); }
  const Point& default_point() const { return suggestions.front(); }
  std::optional<Violation> violation_at(const Point& point) const {
    return constraints ? constraints(point) : std::nullopt;
  }
  bool is_legal(const Point& point) const { return !violation_at(point); }
  std::vector<bool> relevant_at(const Point& point) const;

  /// With the default's values where a parameter has no effect, so that equals look equal.
  Point canonical(Point point) const;
  /// A legal, canonical point near `point`.
  Point repair(Point point, Random& random) const;
  /// A legal, canonical point.
  Point sample(Random& random) const;

  /// The parameters that have an effect.
  Options options_at(const Point& point) const;
  /// Parameters that `options` leaves out have the default's values. Throws InputError for an
  /// unknown name, an illegal value or a broken constraint.
  Point point_of(const Options& options) const;
  /// As `point_of`, for stored options that may have become illegal.
  std::optional<Point> try_point_of(const Options& options) const;
  bool allows(const Options& options) const;
  /// The legal point nearest to the options of another space, such as that of another shape.
  Point adapt(const Options& options) const { return legalise(nearest(options)); }
  /// The two halves of `adapt`, of which the second takes far longer.
  Point nearest(const Options& options) const;
  Point legalise(Point point) const;
};

}  // namespace tuneyard
