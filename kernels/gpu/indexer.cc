#include "kernels/gpu/indexer.h"

#include <algorithm>
#include <numeric>

namespace tuneyard::gpu {
namespace {

Affine exact_quotient(Affine value, int64_t divisor) {
  value.constant /= divisor;
  for (auto& term : value.terms) term.second /= divisor;
  return value;
}

/// Values that differ only within such a piece are all below `limit`, or none is.
int64_t granule(const Affine& value, const Affine& limit) {
  return std::gcd(common_factor(value), std::gcd(common_factor(limit), limit.constant));
}

}  // namespace

int64_t common_factor(const Affine& value) {
  int64_t factor = 0;
  for (const auto& term : value.terms) factor = std::gcd(factor, term.second);
  return factor;
}

int64_t misalignment(const Affine& value, int64_t unit) {
  return value.constant - floor_div(value.constant, unit) * unit;
}

void Indexer::declare(const Affine& number, int64_t count) {
  if (!number.is_constant()) bounds_[number.terms.begin()->first] = {0, count - 1};
}

void Indexer::loop(const Affine& count, int64_t unroll,
                   const std::function<void(const Affine&)>& body) {
  builder_.loop({.begin = 0, .end = count, .unroll = std::min(unroll, most(count))},
                [&](const Affine& counter) {
                  declare(counter, most(count));
                  body(counter);
                });
}

Indexer::Bounds Indexer::bounds(const Affine& value) const {
  Bounds total{value.constant, value.constant};
  for (const auto& [variable, factor] : value.terms) {
    const Bounds each = bounds_.at(variable);
    total.low += factor * (factor > 0 ? each.low : each.high);
    total.high += factor * (factor > 0 ? each.high : each.low);
  }
  return total;
}

std::pair<Affine, Affine> Indexer::divide(const Affine& value, int64_t divisor) {
  Affine rest = misalignment(value, divisor);
  for (const auto& [variable, factor] : value.terms) {
    if (factor % divisor != 0) rest += Affine::variable(variable) * factor;
  }
  const Affine whole = exact_quotient(value - rest, divisor);
  const Bounds range = bounds(rest);
  invariant(range.low >= 0, "a coordinate to divide may be negative");
  if (range.high < divisor) return {whole, rest};
  const auto part = [&](nest::Code code, int64_t count) {
    Affine result = Affine::variable(builder_.define(
        {.code = code, .type = {builder_.index_type()}, .number = divisor, .address = rest}));
    declare(result, count);
    return result;
  };
  return {whole + part(nest::Code::Quotient, range.high / divisor + 1),
          part(nest::Code::Remainder, divisor)};
}

std::vector<Affine> Indexer::digits(const Affine& value, const Shape& radices) {
  std::vector<Affine> position(radices.size());
  Affine left = value;
  for (int i = count_of(radices) - 1; i >= 0; --i)
    std::tie(left, position[i]) = divide(left, radices[i]);
  return position;
}

std::vector<Affine> Indexer::position(const Affine& value, const std::vector<Affine>& sides) {
  std::vector<Affine> place(sides.size());
  Affine left = value;
  for (int i = count_of(sides) - 1; i >= 0; --i) {
    if (sides[i].is_constant()) {
      std::tie(left, place[i]) = divide(left, sides[i].constant);
    } else if (left == Affine() || std::count(sides.begin(), sides.begin() + i, Affine(1)) == i) {
      // Dividing by a variable is slow, and the slowest coordinate can do without.
      place[i] = std::exchange(left, 0);
    } else {
      const std::vector operands{builder_.address(left), builder_.address(sides[i])};
      place[i] = within(builder_.operate(Op::Modulo, operands), {0, most(sides[i]) - 1});
      left = within(builder_.operate(Op::Divide, operands), {0, most(left)});
    }
  }
  return place;
}

Affine Indexer::within(nest::Register value, Bounds range) {
  bounds_[value] = range;
  return Affine::variable(value);
}

Affine Indexer::extent_in_call(int64_t extent) {
  if (!builder_.varies(extent)) return extent;
  return within(builder_.address(builder_.extent_in_call(extent)), {1, extent});
}

Affine Indexer::pieces(const Affine& total, int64_t length) {
  const int64_t count = ceil_div(most(total), length);
  if (total.is_constant() || count == 1) return count;
  return within(builder_.define({.code = nest::Code::Quotient,
                                 .type = {builder_.index_type()},
                                 .number = length,
                                 .address = total + (length - 1)}),
                {1, count});
}

Affine Indexer::product_of(const std::vector<Affine>& counts) {
  int64_t fixed = 1;
  Affine rest = 1;
  for (const Affine& count : counts) {
    if (count.is_constant()) {
      fixed *= count.constant;
    } else if (rest.is_constant()) {
      rest = count;
    } else {
      rest = within(builder_.address(builder_.combine(Op::Multiply, rest, count)),
                    {1, most(rest) * most(count)});
    }
  }
  return rest * fixed;
}

Affine Indexer::extreme(Op op, const Affine& a, const Affine& b) {
  const Bounds apart = bounds(b - a);
  if (apart.low >= 0 || apart.high <= 0) return (apart.low >= 0) == (op == Op::Min) ? a : b;
  const int64_t unit = std::gcd(granule(a, b), a.constant);
  const Affine x = exact_quotient(a, unit);
  const Affine y = exact_quotient(b, unit);
  const nest::Register result = builder_.operate(op, {builder_.address(x), builder_.address(y)});
  const auto pick = [&](int64_t p, int64_t q) {
    return op == Op::Min ? std::min(p, q) : std::max(p, q);
  };
  bounds_[result] = {pick(bounds(x).low, bounds(y).low), pick(bounds(x).high, bounds(y).high)};
  return Affine::variable(result) * unit;
}

Window Indexer::window(const Affine& number, int64_t length, const Affine& extent) {
  const Affine origin = number * length;
  return {origin, least(length, extent - origin), !extent.is_constant()};
}

Affine Indexer::clamp(const Affine& value, const Affine& limit) {
  const int64_t unit = granule(value, limit);
  const int64_t rest = misalignment(value, unit);
  return least(extreme(Op::Max, value - rest, 0), limit - unit) + rest;
}

void Indexer::require_below(const Affine& value, const Affine& limit,
                            Conditions& conditions) const {
  const Affine room = limit - 1 - value + misalignment(value, granule(value, limit));
  const Bounds range = bounds(room);
  if (range.low < 0) conditions.push_back(range.high < 0 ? Affine(-1) : room);
}

}  // namespace tuneyard::gpu
