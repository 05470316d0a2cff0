// What the option spaces of all back ends have in common.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/pipeline.h"
#include "support/error.h"
#include "support/numbers.h"
#include "tunable/space.h"

namespace tuneyard {

/// Ties the fields of a scheduler's own struct to the parameters of a space. A scheduler writes one
/// function that names each knob with its field and values. Running that function declares the
/// space, fills the struct from a point, or finds the point for a struct.
class Knobs {
 public:
  /// Reads the fields into `point()`, and lists the parameters.
  Knobs() = default;
  /// Sets the fields from `point`.
  explicit Knobs(Point point) : point_(std::move(point)), setting_(true) {
    fields_.reserve(point_.size());
    relevance_.reserve(point_.size());
  }

  /// A knob's name, which is only worth making when the parameters are listed.
  template <typename... Args>
  std::string name(fmt::format_string<Args...> format, Args&&... args) const {
    return setting_ ? std::string() : fmt::format(format, std::forward<Args>(args)...);
  }

  /// `values` ascend. A field that is none of them is read as the nearest.
  void number(const std::string& name, int64_t& field, std::span<const int64_t> values,
              bool relevant) {
    if (!setting_) {
      const auto distance = [&](int64_t value) {
        return value == field ? 0 : std::fabs(std::log(real(value) / real(field)));
      };
      declare(name, {values.begin(), values.end()},
              std::ranges::min_element(values, {}, distance) - values.begin());
    }
    field = values[bind(&field, values.size(), relevant)];
  }

  void number(const std::string& name, int64_t& field, std::initializer_list<int64_t> values,
              bool relevant) {
    number(name, field, std::span(values), relevant);
  }

  template <typename T>
  void choice(const std::string& name, T& field,
              const std::vector<std::pair<std::string, std::type_identity_t<T>>>& choices,
              bool relevant) {
    if (!setting_) {
      std::vector<OptionValue> words;
      int64_t current = 0;
      for (const auto& [word, value] : choices) {
        if (value == field) current = count_of(words);
        words.emplace_back(word);
      }
      declare(name, std::move(words), current);
    }
    field = choices[bind(&field, choices.size(), relevant)].second;
  }

  void flag(const std::string& name, bool& field, bool relevant) {
    if (!setting_) declare(name, {false, true}, field ? 1 : 0);
    field = bind(&field, 2, relevant) == 1;
  }

  /// A flag that `Parameter::is_switch`.
  void toggle(const std::string& name, bool& field, bool relevant) {
    flag(name, field, relevant);
    if (!setting_) parameters_.back().is_switch = true;
  }

  /// The parameters behind some fields, for a `Violation`.
  std::vector<int> parameters_of(const std::vector<const void*>& fields) const {
    std::vector<int> found;
    for (int i = 0; i < count_of(fields_); ++i) {
      if (std::ranges::count(fields, fields_[i]) > 0) found.push_back(i);
    }
    return found;
  }

  /// Whether it is a parameter's, and that has no effect.
  bool is_idle(const void* field) const {
    const auto found = std::ranges::find(fields_, field);
    return found != fields_.end() && !relevance_[found - fields_.begin()];
  }

  const std::vector<Parameter>& parameters() const { return parameters_; }
  const Point& point() const { return point_; }
  std::vector<bool> relevance() && { return std::move(relevance_); }

 private:
  void declare(const std::string& name, std::vector<OptionValue> values, int64_t current) {
    if (values.size() == 1) return;
    parameters_.push_back({name, std::move(values)});
    point_.push_back(static_cast<int>(current));
  }

  /// Returns the position of the field's value.
  int bind(const void* field, size_t value_count, bool relevant) {
    if (value_count == 1) return 0;
    fields_.push_back(field);
    relevance_.push_back(relevant);
    return point_[fields_.size() - 1];
  }

  Point point_;
  bool setting_ = false;
  std::vector<Parameter> parameters_;
  std::vector<const void*> fields_;
  std::vector<bool> relevance_;
};

/// The space of a back end's schedules. Safe from several threads.
template <typename Schedule>
class KnobSpace {
 public:
  /// Names each knob, as `Knobs` describes.
  using Bind = std::function<void(Knobs&, Schedule&)>;
  /// Gets a schedule with the knobs that are bound to it.
  using Check = std::function<std::optional<Violation>(const Knobs&, const Schedule&)>;

  /// The first of `suggestions` becomes the default.
  KnobSpace(Schedule naive, Bind bind, Check check, const std::vector<Schedule>& suggestions)
      : naive_(std::move(naive)), bind_(std::move(bind)) {
    const Knobs plain = read(naive_);
    space_.parameters = plain.parameters();
    space_.naive = plain.point();
    space_.constraints = [this, check = std::move(check)](const Point& point) {
      Knobs knobs(point);
      Schedule schedule = naive_;
      bind_(knobs, schedule);
      return check(knobs, schedule);
    };
    space_.relevance = [this](const Point& point) {
      Knobs knobs(point);
      Schedule schedule = naive_;
      bind_(knobs, schedule);
      return std::move(knobs).relevance();
    };
    for (const Schedule& schedule : suggestions) suggest(read(schedule).point());
  }
  KnobSpace(const KnobSpace&) = delete;
  KnobSpace& operator=(const KnobSpace&) = delete;

  const Space& space() const { return space_; }
  void set_guide(Guide guide) { space_.guide = std::move(guide); }

  Schedule schedule_at(const Point& point) const {
    Knobs knobs(point);
    Schedule schedule = naive_;
    bind_(knobs, schedule);
    return schedule;
  }

  /// The nearest legal point, which is the same each time.
  Point point_near(const Schedule& schedule) const {
    Random random(0);
    return space_.repair(read(schedule).point(), random);
  }

 private:
  Knobs read(Schedule schedule) const {
    Knobs knobs;
    bind_(knobs, schedule);
    return knobs;
  }

  void suggest(Point point) {
    // Rounding to the listed values can tip a suggestion over a limit.
    while (const auto violation = space_.constraints(point)) {
      const auto moved = std::ranges::find_if(violation->parameters,
                                              [&](int i) { return point[i] != space_.naive[i]; });
      invariant(moved != violation->parameters.end(), "naive values break a constraint");
      point[*moved] = space_.naive[*moved];
    }
    space_.suggestions.push_back(point);
    space_.suggestions.back() = space_.canonical(point);
  }

  Schedule naive_;
  Bind bind_;
  Space space_;
};

/// `least` and its doublings below `most`, and `most`.
Shape doublings(int64_t least, int64_t most);

/// From `least`, in steps of about one and a half, up to the whole extent.
Shape tile_sizes(int64_t least, int64_t extent);

/// `none` for kNoAxis, and each of `axes` if there are at least `fewest`.
std::vector<std::pair<std::string, int>> axis_choices(const std::string& none,
                                                      const std::vector<int>& axes,
                                                      size_t fewest = 1);

}  // namespace tuneyard
