// What the parts of the scheduler share while they build one launch.
#pragma once

#include <map>

#include "kernels/gpu/indexer.h"
#include "kernels/gpu/memory.h"
#include "kernels/gpu/target.h"
#include "kernels/nest_builder.h"

namespace tuneyard::gpu {

struct Block {
  const Target& target;
  nest::NestBuilder& builder;
  std::map<int, nest::BufferLayout>& layouts;
  Affine thread;
  int64_t threads = 1;
  Indexer indexer{builder};
  Memory memory{builder};
  int64_t shared_bytes = 0;  ///< That are taken.

  /// A buffer of the nest, in the next free shared memory.
  int take_shared(ScalarType type, int64_t bytes) {
    bytes = round_up(bytes, kVectorBytes);
    return builder.add_buffer(
        {type, nest::Storage::Shared, bytes, std::exchange(shared_bytes, shared_bytes + bytes)});
  }
};

/// A thread's positions along one axis of a tile: `first` plus each of `offsets`.
struct Lattice {
  Affine first;
  Shape offsets{0};
};

}  // namespace tuneyard::gpu
