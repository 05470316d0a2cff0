// The text of the helpers in generated C.
//
// In a snippet, $SELF is its own name and @name another helper's, for the same type or, as in
// @name.Q, for a related one. $N is the number of lanes. The types are $V (the helper's own),
// $T (one lane), $Q (four lanes), $D (a double); with as many lanes as $V, $I (signed integers of
// the same size), $M (masks), $U (uint32) and $H (uint16); and with as many bytes, $F (floats) and
// $J (int32).
#pragma once

#include <optional>
#include <string>

#include "kernels/cpu/target.h"
#include "kernels/nest.h"

namespace tuneyard::cpu {

std::string snippet(const std::string& name, nest::RegisterType type, const Isa& isa);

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
