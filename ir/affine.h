#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>

#include "ir/expr.h"

namespace tuneyard {

/// A constant plus multiples of numbered variables: a statement's indices, or a nest's registers.
struct Affine {
  int64_t constant = 0;
  std::map<int, int64_t> terms;  ///< No coefficient is zero.

  Affine() = default;
  Affine(int64_t value) : constant(value) {}  // NOLINT(*-explicit-*): numbers are affine
  static Affine variable(int id);

  bool is_constant() const { return terms.empty(); }
  int64_t coefficient(int id) const;

  Affine& operator+=(const Affine& other);
  friend Affine operator+(Affine a, const Affine& b) { return a += b; }
  friend Affine operator*(const Affine& a, int64_t factor);
  friend Affine operator-(const Affine& a, const Affine& b) { return a + b * -1; }
  auto operator<=>(const Affine&) const = default;
};

/// `expr` in terms of its indices, if it is affine in them.
std::optional<Affine> as_affine(const ExprPtr& expr);
/// The other way, in int32.
ExprPtr expr_of(const Affine& form);

}  // namespace tuneyard
