// The cache as its coordinator shows it to clients: shelves of encoded records, in order of key.
#pragma once

#include <cstdint>
#include <string>

namespace tuneyard {

/// Numbered as in messages.capnp.
enum class Shelf : uint8_t { Winners, Workloads, Trials, Jobs };

struct Entry {
  Shelf shelf = Shelf::Winners;
  std::string key;
  std::string value;
};

}  // namespace tuneyard
