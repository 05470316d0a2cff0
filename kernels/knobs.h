// Ties the fields of a scheduler's own struct to the parameters of a space. A scheduler writes one
// function that names each knob with its field and values. Running that function declares the
// space, fills the struct from a point, or finds the point for a struct.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/numbers.h"
#include "tunable/space.h"

namespace tuneyard {

class Knobs {
 public:
  /// Reads the fields into `point()`, and lists the parameters.
  Knobs() = default;
  /// Sets the fields from `point`.
  explicit Knobs(Point point) : point_(std::move(point)), setting_(true) {
    fields_.reserve(point_.size());
  }

  /// A knob's name, which is only worth making when the parameters are listed.
  template <typename... Args>
  std::string name(fmt::format_string<Args...> format, Args&&... args) const {
    return setting_ ? std::string() : fmt::format(format, std::forward<Args>(args)...);
  }

  /// `values` ascend. A field that is none of them is read as the nearest.
  void number(const std::string& name, int64_t& field, const std::vector<int64_t>& values,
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

  /// The parameters behind some fields, for a `Violation`.
  std::vector<int> parameters_of(const std::vector<const void*>& fields) const {
    std::vector<int> found;
    for (int i = 0; i < count_of(fields_); ++i) {
      if (std::ranges::count(fields, fields_[i]) > 0) found.push_back(i);
    }
    return found;
  }

  const std::vector<Parameter>& parameters() const { return parameters_; }
  const Point& point() const { return point_; }
  const std::vector<bool>& relevance() const { return relevance_; }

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

}  // namespace tuneyard
