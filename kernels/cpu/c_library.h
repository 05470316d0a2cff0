// The types and helper functions of generated C. It includes no header, which keeps a compile
// near a tenth of a second, so each source carries those that it uses.
//
// In a snippet, $SELF is its own name and @name another helper's, for the same type or, as in
// @name.Q, for a related one. $N is the number of lanes. The types are $V (the helper's own),
// $T (one lane), $Q (four lanes), $D (a double); with as many lanes as $V, $I (signed integers of
// the same size), $M (masks), $U (uint32) and $H (uint16); and with as many bytes, $F (floats) and
// $J (int32).
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cpu/target.h"
#include "kernels/nest.h"

namespace tuneyard::cpu {

/// A scalar bool is an int32 of 0 or 1, and a vector of bools is a vector of int32 masks.
class CLibrary {
 public:
  explicit CLibrary(const Isa& isa) : isa_(isa) {}

  /// The name of a type.
  std::string type(nest::RegisterType type);
  /// The name of the helper `name` for `type`.
  std::string helper(const std::string& name, nest::RegisterType type);
  /// The name of a function from `arity` values of `from` to a `to` with as many lanes, which
  /// applies the scalar function `scalar` to each lane.
  std::string lane_by_lane(const std::string& scalar, int arity, nest::RegisterType from,
                           ScalarType to);

  /// Everything that was named so far.
  const std::string& definitions() const { return definitions_; }

 private:
  std::string expand(std::string_view text, nest::RegisterType type);

  Isa isa_;
  std::set<std::string> defined_;
  std::string definitions_;
};

/// The language's function `name`. Scalars have them all; a vector may not, and then goes lane by
/// lane. Where a vector has one, scalars use the same, so a value never depends on its schedule.
std::optional<std::string> math_snippet(const std::string& name, nest::RegisterType type,
                                        const Isa& isa);

/// The body of a function that returns `fallback`, or one of the compilers' builtins if it has it.
std::string first_available(const std::vector<std::string>& builtin_calls,
                            const std::string& fallback);

/// x86's builtin for `operation`, such as "sqrt", on `type`, called with `arguments`. Empty if
/// `isa` has no such register.
std::string x86_builtin(const std::string& operation, nest::RegisterType type, const Isa& isa,
                        const std::string& arguments, const std::string& extra_for_512);

}  // namespace tuneyard::cpu
