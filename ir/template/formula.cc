#include "ir/template/formula.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard::templates {

using Kind = Term::Kind;

namespace {

thread_local StepLimit* innermost_limit = nullptr;

}  // namespace

StepLimit::StepLimit(int64_t steps) : steps_(steps), outer_(std::exchange(innermost_limit, this)) {}
StepLimit::~StepLimit() { innermost_limit = outer_; }

class Formula::Evaluator {
 public:
  Evaluator(const Formula& formula, std::span<const Value> variables)
      : meanings_(formula.meanings_), variables_(variables) {
    if (innermost_limit == nullptr) own_limit_.emplace(kMostSteps);
    limit_ = innermost_limit;
  }

  Value value_of(const Term& term) {
    check_limit();
    Value value = compute(term);
    spend(value);
    return value;
  }

  double shortfall_of(const Term& term) {
    if (term.kind == Kind::Or) {
      const double first = shortfall_of(*term.parts[0]);
      return first == 0 ? 0 : std::min(first, shortfall_of(*term.parts[1]));
    }
    if (term.kind == Kind::And) {
      const double first = shortfall_of(*term.parts[0]);
      try {
        return first + shortfall_of(*term.parts[1]);
      } catch (const InputError&) {
        if (first == 0) throw;
        return first + 1;
      }
    }
    if (term.kind != Kind::Operation || term.op < Operator::Less)
      return value_of(term).is_true() ? 0 : 1;
    const Value a = part(term, 0);
    const Value b = part(term, 1);
    if (operate(term.op, a, b).is_true()) return 0;
    return 1 +
           (a.is_number() && b.is_number() ? std::log1p(std::fabs(a.number() - b.number())) : 0);
  }

 private:
  void check_limit() const {
    if (limit_->is_exceeded()) {
      throw InputError(
          "it takes too long to work out; with the formulas beside it, it may take {} steps",
          limit_->steps_);
    }
  }

  /// A list counts with all that is in it, since comparing it visits all that.
  void spend(const Value& value) {
    ++limit_->spent_;
    check_limit();
    if (!value.is_list()) return;
    for (const Value& item : value.items()) spend(item);
  }

  Value part(const Term& term, int i) { return value_of(*term.parts[i]); }

  Value::List parts_of(const Term& term) {
    Value::List values(term.parts.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = value_of(*term.parts[i]);
    return values;
  }

  Value comprehend(const Term& term) {
    const Value source = part(term, 0);
    Value::List results;
    for (const Value& item : source.items()) {
      locals_.resize(term.index);
      locals_.push_back(item);
      if (part(term, 1).is_true()) results.push_back(part(term, 2));
    }
    return Value::list_of(std::move(results));
  }

  Value compute(const Term& term) {
    switch (term.kind) {
      case Kind::Constant: return term.value;
      case Kind::Name: {
        const Meaning& meaning = meanings_.at(term.index);
        return meaning.variable < 0 ? meaning.constant : variables_[meaning.variable];
      }
      case Kind::Local: return locals_[term.index];
      case Kind::Operation: {
        const Value first = part(term, 0);
        return operate(term.op, first, part(term, 1));
      }
      case Kind::Call: return builtins()[term.index].call(parts_of(term));
      case Kind::Not: return {!part(term, 0).is_true()};
      case Kind::And:
      case Kind::Or: {
        const Value first = part(term, 0);
        return first.is_true() == (term.kind == Kind::Or) ? first : part(term, 1);
      }
      case Kind::Choice: return part(term, part(term, 0).is_true() ? 1 : 2);
      case Kind::List: return Value::list_of(parts_of(term));
      case Kind::Comprehension: return comprehend(term);
    }
    bug("a term of no kind");
  }

  const std::vector<Meaning>& meanings_;
  std::span<const Value> variables_;
  std::vector<Value> locals_;
  std::optional<StepLimit> own_limit_;
  StepLimit* limit_;
};

Formula::Formula(std::string text, std::string origin)
    : text_(std::move(text)), origin_(std::move(origin)) {
  try {
    root_ = parse_formula(text_, names_);
  } catch (const InputError& error) {
    fail(error.what());
  }
}

Formula::Formula(const Value& constant, std::string origin)
    : text_(constant.show()),
      origin_(std::move(origin)),
      root_(std::make_shared<const Term>(Term{.value = constant})) {}

void Formula::fail(std::string_view problem) const {
  constexpr size_t kLongest = 200;
  throw InputError("{}: in \"{}{}\", {}", origin_, text_.substr(0, kLongest),
                   text_.size() > kLongest ? "..." : "", problem);
}

void Formula::bind(const Scope& scope) {
  meanings_.clear();
  for (const std::string& name : names_) {
    const auto variable = std::ranges::find(scope.variables, name);
    if (variable != scope.variables.end()) {
      meanings_.push_back({.variable = static_cast<int>(variable - scope.variables.begin())});
    } else if (const auto constant = scope.constants.find(name);
               constant != scope.constants.end()) {
      meanings_.push_back({constant->second});
    } else {
      std::vector<std::string> known = scope.variables;
      for (const auto& [each, value] : scope.constants) known.push_back(each);
      fail(fmt::format("'{0}' has no value; if it is a size, give it as in --size {0}=128{1}", name,
                       suggest(name, known)));
    }
  }
}

std::vector<int> Formula::variables() const {
  std::set<int> places;
  // A chain of comparisons shares its terms, so each is visited only once.
  std::set<const Term*> seen;
  for (std::vector left{root_.get()}; !left.empty();) {
    const Term& term = *left.back();
    left.pop_back();
    if (!seen.insert(&term).second) continue;
    if (term.kind == Kind::Name) places.insert(meanings_.at(term.index).variable);
    for (const TermPtr& part : term.parts) left.push_back(part.get());
  }
  places.erase(-1);
  return {places.begin(), places.end()};
}

std::vector<Formula> Formula::conjuncts() const {
  if (root_->kind != Kind::And) return {*this};
  std::vector<Formula> all;
  Formula part = *this;
  for (const TermPtr& term : root_->parts) {
    part.root_ = term;
    std::ranges::move(part.conjuncts(), std::back_inserter(all));
  }
  return all;
}

Value Formula::evaluate(std::span<const Value> variables) const {
  try {
    return Evaluator(*this, variables).value_of(*root_);
  } catch (const InputError& error) {
    fail(error.what());
  }
}

int64_t Formula::whole_number(int64_t least, int64_t most, std::span<const Value> variables) const {
  const Value value = evaluate(variables);
  try {
    if (value.whole() >= least && value.whole() <= most) return value.whole();
  } catch (const InputError& error) {
    fail(error.what());
  }
  fail(fmt::format("the result is {}, but must be from {} to {}", value.show(), least, most));
}

double Formula::shortfall(std::span<const Value> variables) const {
  constexpr double kBeyondAnyComparison = 1000;
  try {
    return Evaluator(*this, variables).shortfall_of(*root_);
  } catch (const InputError&) {
    return kBeyondAnyComparison;
  }
}

}  // namespace tuneyard::templates
