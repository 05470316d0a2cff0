#pragma once

#include <stdexcept>

#include "support/error.h"

namespace tuneyard::tc {

/// Runs the body of a public function, whose caller does not know our own exceptions.
template <typename Body>
auto publicly(const Body& body) {
  try {
    return body();
  } catch (const InputError& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace tuneyard::tc
