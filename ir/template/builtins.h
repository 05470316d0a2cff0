// The functions that a formula may call.
#pragma once

#include <span>
#include <string_view>

#include "ir/template/value.h"

namespace tuneyard::templates {

struct Builtin {
  std::string_view name;
  int fewest;  ///< Of its arguments.
  int most;
  Value (*call)(const Value::List& arguments);  ///< Throws InputError.
};

std::span<const Builtin> builtins();

}  // namespace tuneyard::templates
