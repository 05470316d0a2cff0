#include "harness/input_ranges.h"

#include <algorithm>

#include "ir/interval.h"
#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard {
namespace {

InputRange stated_range(const std::string& text, const TensorInfo& input) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() == 2) {
    // The end itself is left out, so it may be one more than the type holds.
    TensorInfo wide = input;
    if (!is_float(input.type) && input.type != ScalarType::UInt64) wide.type = ScalarType::Int64;
    const InputRange range{parse_scalar(ends[0], input), parse_scalar(ends[1], wide), true};
    const Wide high = widen(range.high, wide.type);
    if (is_float(input.type)
            ? range.low.real < range.high.real && range.high.real - range.low.real < 1e308
            : widen(range.low, input.type) < high && high <= highest_of(input.type) + 1) {
      return range;
    }
  }
  throw InputError(
      "'{}' is not a range of values for '{}', which is {}; write LOW:HIGH with LOW below HIGH, as "
      "in 0:100",
      text, input.name, name_of(input.type));
}

/// How much it matters that `subscript` may be out of range. A guard may be there to catch that,
/// and one that tests this very subscript nearly always is.
int64_t weight_of(const ExprPtr& subscript, const std::vector<ExprPtr>& guards) {
  if (guards.empty()) return kMaxStatementSize * kMaxStatementSize;
  const std::function<bool(const ExprPtr&)> tests_it = [&](const ExprPtr& guard) {
    if (is_comparison(guard->op))
      return same(guard->args[0], subscript) || same(guard->args[1], subscript);
    return std::ranges::any_of(guard->args, tests_it);
  };
  return std::ranges::any_of(guards, tests_it) ? 1 : kMaxStatementSize;
}

int64_t risk_in(const ExprPtr& expr, const Kernel& kernel, const KnownBounds& known,
                std::vector<ExprPtr> guards) {
  int64_t risk = 0;
  for (size_t i = 0; i < expr->args.size() && expr->may_fault; ++i) {
    const ExprPtr& arg = expr->args[i];
    const bool checked = ((expr->checked >> i) & 1) != 0;
    if (checked && !known.interval(arg).fits_dimension(kernel.tensors[expr->id].shape[i]))
      risk += weight_of(arg, guards);
    risk += risk_in(arg, kernel, known, guards);
    if (i == 0 && is_lazy(expr->op)) guards.push_back(arg);
  }
  return risk;
}

/// The risk of a read out of range if the integer inputs stay within `values`.
int64_t risk_with(const Kernel& kernel, std::map<int, Interval> values) {
  int64_t risk = 0;
  for (const Statement& statement : kernel.statements) {
    const KnownBounds known{.ranges = statement.ranges, .tensors = values};
    risk += risk_in(statement.value, kernel, known, {});
    if (!is_integer(statement.value->type)) continue;
    const bool accumulates = statement.reduction == Op::Add || statement.reduction == Op::Multiply;
    const Interval written =
        accumulates ? Interval::of(statement.value->type) : known.interval(statement.value);
    Interval& all = values.emplace(statement.tensor, written).first->second;
    all = {std::min(all.low, written.low), std::max(all.high, written.high)};
  }
  return risk;
}

/// The widest range for input `id` that is as safe as any, if that matters.
std::optional<Interval> safe_range(const Kernel& kernel, std::map<int, Interval> values, int id) {
  const auto risk_of = [&](Interval range) {
    values[id] = range;
    return risk_with(kernel, values);
  };
  const Interval all = Interval::of(kernel.tensors[id].type);
  Wide low = 0;
  int64_t least = risk_of({0, 0});
  for (Wide start = 1; start <= std::min<Wide>(all.high, 1024) && least > 0;
       start += 1 + start / 8) {
    if (const int64_t risk = risk_of({start, start}); risk < least)
      std::tie(least, low) = std::pair(risk, start);
  }
  if (risk_of(all) <= least) return std::nullopt;
  Wide high = low;
  for (Wide step = Wide{kMaxExtent} + 1; step > 0; step /= 2) {
    if (high + step <= all.high && risk_of({low, high + step}) <= least) high += step;
  }
  return Interval{low, high};
}

InputRange usual_range(ScalarType type) {
  if (is_float(type)) return {{.real = -1}, {.real = 1}};
  if (type == ScalarType::Bool) return {{0}, {2}};
  return is_signed_integer(type) ? InputRange{{-50}, {51}} : InputRange{{0}, {101}};
}

}  // namespace

std::vector<InputRange> input_ranges(const Kernel& kernel, const Workload& workload) {
  std::vector<InputRange> ranges;
  std::map<int, Interval> values;
  for (int id = 0; id < kernel.input_count; ++id) {
    const TensorInfo& input = kernel.tensors[id];
    InputRange& range = ranges.emplace_back(usual_range(input.type));
    if (const auto scalar = workload.scalars.find(input.name); scalar != workload.scalars.end()) {
      const Scalar value = parse_scalar(scalar->second, input);
      range = {value, value, true};
    } else if (const auto stated = workload.values.find(input.name);
               stated != workload.values.end()) {
      range = stated_range(stated->second, input);
    }
    if (!is_integer(input.type)) continue;
    const Wide low = widen(range.low, input.type);
    values[id] = range.binding ? Interval{low, std::max(low, widen(range.high, input.type) - 1)}
                               : Interval{0, 0};
  }
  for (auto& [id, interval] : values) {
    const auto safe = ranges[id].binding ? std::nullopt : safe_range(kernel, values, id);
    if (!safe) continue;
    interval = *safe;
    ranges[id] = {{static_cast<int64_t>(safe->low)}, {static_cast<int64_t>(safe->high) + 1}, true};
  }
  return ranges;
}

InputRange input_range(const std::string& stated, const TensorInfo& input) {
  return stated.empty() ? usual_range(input.type) : stated_range(stated, input);
}

}  // namespace tuneyard
