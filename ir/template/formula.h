// An expression in a template: a constraint, a size, a list of values. docs/templates.md has the
// syntax.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/template/formula_parser.h"

namespace tuneyard::templates {

/// What the names in a formula mean.
struct Scope {
  std::map<std::string, Value> constants;
  /// These hide constants, and get their values when the formula is evaluated.
  std::vector<std::string> variables;
};

/// While it lives, the formulas that its thread evaluates share these steps, and fail beyond them.
/// A step is an operation, or an item of a list.
class StepLimit {
 public:
  explicit StepLimit(int64_t steps);
  StepLimit(const StepLimit&) = delete;
  StepLimit& operator=(const StepLimit&) = delete;
  ~StepLimit();

  int64_t spent() const { return spent_; }
  bool is_exceeded() const { return spent_ > steps_; }

 private:
  friend class Formula;

  int64_t steps_;
  int64_t spent_ = 0;
  StepLimit* outer_;
};

/// For a formula on its own, and for all that reading a template evaluates.
inline constexpr int64_t kMostSteps = 64 * kLongestList;
/// For the constraints together, and for the defines and the launch. A search evaluates them for
/// many thousands of configurations.
inline constexpr int64_t kMostStepsPerConfiguration = 20'000;

/// Safe from several threads once it is bound. It throws InputError, with its origin and its text.
class Formula {
 public:
  /// `origin` says where it stands, as in "gemm.toml, line 4".
  Formula(std::string text, std::string origin);
  explicit Formula(const Value& constant, std::string origin = "");
  /// Zero.
  Formula() : Formula(Value()) {}

  const std::string& text() const { return text_; }
  const std::string& origin() const { return origin_; }
  const std::vector<std::string>& names() const { return names_; }

  /// Before it is evaluated, unless it has no names.
  void bind(const Scope& scope);
  /// The places in the scope of the variables that it uses.
  std::vector<int> variables() const;
  /// The conditions that `and` or a chain of comparisons joins. Each keeps the whole text.
  std::vector<Formula> conjuncts() const;

  Value evaluate(std::span<const Value> variables = {}) const;
  int64_t whole_number(int64_t least, int64_t most, std::span<const Value> variables = {}) const;
  /// 0 if it holds, and else the more the further it is from that. It does not throw: what cannot
  /// be evaluated does not hold.
  double shortfall(std::span<const Value> variables) const;

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  class Evaluator;
  struct Meaning {
    Value constant;
    int variable = -1;
  };

  std::string text_;
  std::string origin_;
  std::vector<std::string> names_;
  std::vector<Meaning> meanings_;  // By name.
  TermPtr root_;
};

}  // namespace tuneyard::templates
