// Made-up winners, for tests of what stores and serves them.
#pragma once

#include "cache/records.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {

inline Workload small_matmul() { return workload(kMatmul, {{"M", 8}, {"K", 16}, {"N", 32}}); }

/// A confirmed one for `small_matmul`, which `unroll` tells apart from others.
inline WinnerRecord winner_with(int64_t unroll, int64_t unix_milliseconds = 1,
                                const Device& device = {cpu_class(), "gcc 12"}) {
  return {.key = Key::of(analyse(small_matmul()), device, Timing::Warm),
          .winner = {{{"s0.unroll", unroll}}, 1e-3, true},
          .unix_milliseconds = unix_milliseconds,
          .title = "matmul"};
}

}  // namespace tuneyard::test
