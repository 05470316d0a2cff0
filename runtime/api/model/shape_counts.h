// How often a model has run at each of its sizes, and which of those deserve a plan of their own.
#pragma once

#include <map>
#include <vector>

#include "ir/kernel.h"

namespace tuneyard::tt {

inline constexpr int64_t kLeastHotCalls = 50;

/// For one thread at a time.
class ShapeCounts {
 public:
  struct Entry {
    Shape sizes;
    int64_t calls = 0;
    bool is_hot = false;
  };

  /// Whether this call has made the sizes hot.
  bool count(const Shape& sizes);
  /// The most frequent, and all that are hot, by descending calls.
  std::vector<Entry> leaders() const;

 private:
  std::map<Shape, Entry> entries_;
  int64_t calls_ = 0;
  int hot_ = 0;
};

}  // namespace tuneyard::tt
