// The types and helper functions of generated C. It includes no header, which keeps a compile
// near a tenth of a second, so each source carries those that it uses.
#pragma once

#include <set>
#include <string>
#include <string_view>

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

}  // namespace tuneyard::cpu
