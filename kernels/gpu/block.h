// What the parts of the scheduler share while they build one launch.
#pragma once

#include <map>

#include "kernels/gpu/indexer.h"
#include "kernels/gpu/memory.h"
#include "kernels/gpu/target.h"

namespace tuneyard::gpu {

/// Where the elements of a buffer that expressions name are.
struct Layout {
  int buffer = 0;  ///< Of the nest.
  int tensor = 0;  ///< What a failed check names.
  Shape shape;     ///< What checked subscripts must stay within.
  /// An element is at `offset` plus each subscript times its stride.
  Shape strides;
  Affine offset;
};

struct Block {
  const Target& target;
  nest::NestBuilder& builder;
  std::map<int, Layout>& layouts;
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
