#include <algorithm>

#include "ir/interval.h"
#include "ir/limits.h"
#include "ir/specialise.h"

namespace tuneyard {
namespace {

/// An affine subscript, which has to stay in [0, extent).
struct Constraint {
  Affine subscript;
  int64_t extent;
  Span span;
  bool guarded = false;
  uint64_t tested = 0;  // The indices that the guards around it compare.
};

uint64_t indices_outside_reads(const ExprPtr& expr) {
  if (expr->op == Op::Read) return 0;
  uint64_t indices = expr->op == Op::Index ? expr->indices : 0;
  for (const ExprPtr& arg : expr->args) indices |= indices_outside_reads(arg);
  return indices;
}

Interval intersect(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

class Inference {
 public:
  Inference(const ResolvedStatement& statement, const std::vector<TensorInfo>& tensors,
            const Source& source, std::vector<std::string>& warnings)
      : statement_(statement),
        tensors_(tensors),
        source_(source),
        warnings_(warnings),
        solved_(statement.indices.size()) {
    known_.ranges.resize(statement.indices.size());
  }

  std::vector<Range> run(const TypedStatement& typed) {
    collect(typed.value, false, 0);
    for (const ExprPtr& expr : typed.exists) collect(expr, false, 0);
    for (int index = 0; index < statement_.rank && !statement_.first_write; ++index) {
      constraints_.push_back(
          {Affine::variable(index), tensors_[statement_.tensor].shape[index], statement_.span});
    }
    for (int index = 0; index < count_of(solved_); ++index) {
      if (typed.indices[index].begin) take_stated_range(index, typed.indices[index]);
    }
    while (std::ranges::count(solved_, false) > 0) solve_round();
    return known_.ranges;
  }

 private:
  const syntax::Name& name(int index) const { return statement_.indices[index].name; }

  void collect(const ExprPtr& expr, bool guarded, uint64_t tested) {
    for (size_t i = 0; i < expr->args.size(); ++i) {
      const ExprPtr& arg = expr->args[i];
      if (const auto form = expr->op == Op::Read ? as_affine(arg) : std::nullopt) {
        constraints_.push_back({*form, tensors_[expr->id].shape[i], expr->span, guarded, tested});
      }
      collect(arg, guarded, tested);
      if (i == 0 && is_lazy(expr->op)) {
        guarded = true;
        tested |= indices_outside_reads(arg);
      }
    }
  }

  int64_t bound(const ExprPtr& value, Span span) const {
    if (value->op != Op::Constant) {
      source_.fail(span,
                   "a bound may use only numbers, sizes and integer scalars; for a range "
                   "that varies, give its widest extent and guard the term with ?:");
    }
    const Wide number = widen(value->value, value->type);
    if (number < -kMaxExtent || number > kMaxExtent)
      source_.fail(span, "the bound does not fit in int32");
    return static_cast<int64_t>(number);
  }

  void take_stated_range(int index, const TypedIndex& typed) {
    const ResolvedIndex& written = statement_.indices[index];
    const Range range{bound(typed.begin, written.begin->span), bound(typed.end, written.end->span)};
    if (range.extent() <= 0 || range.extent() > kMaxExtent) {
      source_.fail({written.begin->span.begin, written.end->span.end},
                   "the range of '{}' is {}: {}:{}", written.name.text,
                   range.extent() <= 0 ? "empty" : "too long for int32", range.begin, range.end);
    }
    known_.ranges[index] = range;
    solved_[index] = true;
  }

  /// The values of `index` that `constraint` allows, if it is the only unsolved index there.
  std::optional<Interval> allowed(const Constraint& constraint, int index) const {
    const Wide factor = constraint.subscript.coefficient(index);
    if (factor == 0) return std::nullopt;
    Affine others = constraint.subscript;
    others.terms.erase(index);
    for (const auto& term : others.terms) {
      if (!solved_[term.first]) return std::nullopt;
    }
    const Interval rest = known_.interval(others);
    const Wide least = -rest.low;  // least <= factor * index <= most
    const Wide most = constraint.extent - 1 - rest.high;
    return Interval{-floor_div(-(factor > 0 ? least : most), factor),
                    floor_div(factor > 0 ? most : least, factor)};
  }

  std::optional<Range> solve(int index) {
    constexpr Interval kAny{0, kMaxExtent - 1};
    Interval all = kAny;
    std::optional<Interval> unguarded;
    std::vector<std::pair<const Constraint*, Interval>> guarded;
    for (const Constraint& constraint : constraints_) {
      const auto values = allowed(constraint, index);
      if (!values) continue;
      all = intersect(all, *values);
      if (all.low > all.high) {
        source_.fail(
            constraint.span,
            "the range of '{0}' is empty: no value keeps this and the other "
            "reads inside their tensors; check the sizes, or state it with 'where {0} in a:b'",
            name(index).text);
      }
      if (constraint.guarded) {
        guarded.emplace_back(&constraint, intersect(kAny, *values));
      } else {
        unguarded = intersect(unguarded.value_or(kAny), *values);
      }
    }
    if (!unguarded && guarded.empty()) return std::nullopt;
    const Range range{static_cast<int64_t>(all.low), static_cast<int64_t>(all.high) + 1};
    for (const auto& [constraint, values] : guarded) {
      // With no plain read to compare with, a guard that tests the index shows the intent.
      const bool meant_wider =
          ((constraint->tested >> index) & 1) != 0 &&
          (range.extent() < constraint->extent || constraint->subscript.constant != 0);
      if (unguarded ? unguarded->within(values) : !meant_wider) continue;
      warn_narrowed(*constraint, index, range,
                    unguarded ? static_cast<int64_t>(unguarded->high) + 1 : constraint->extent);
      break;
    }
    return range;
  }

  void warn_narrowed(const Constraint& constraint, int index, Range range, int64_t wider) {
    warnings_.push_back(source_.diagnostic(
        constraint.span, "warning",
        fmt::format("this guarded read narrows '{0}' to {1}:{2}, because guards take no part in "
                    "range inference; state the range, as in 'where {0} in 0:{3}'",
                    name(index).text, range.begin, range.end, wider)));
  }

  void solve_round() {
    std::vector<std::pair<int, Range>> found;
    for (int index = 0; index < count_of(solved_); ++index) {
      if (solved_[index]) continue;
      if (const auto range = solve(index)) found.emplace_back(index, *range);
    }
    if (found.empty()) {
      const auto last = std::find(solved_.rbegin(), solved_.rend(), false);
      const syntax::Name& stuck = name(static_cast<int>(solved_.rend() - last) - 1);
      source_.fail(stuck.span, "cannot infer the range of '{0}'; state it with 'where {0} in a:b'",
                   stuck.text);
    }
    for (const auto& [index, range] : found) {
      known_.ranges[index] = range;
      solved_[index] = true;
    }
  }

  const ResolvedStatement& statement_;
  const std::vector<TensorInfo>& tensors_;
  const Source& source_;
  std::vector<std::string>& warnings_;
  std::vector<Constraint> constraints_;
  KnownBounds known_;
  std::vector<bool> solved_;
};

}  // namespace

std::vector<Range> infer_ranges(const ResolvedStatement& statement, const TypedStatement& typed,
                                const std::vector<TensorInfo>& tensors, const Source& source,
                                std::vector<std::string>& warnings) {
  return Inference(statement, tensors, source, warnings).run(typed);
}

}  // namespace tuneyard
