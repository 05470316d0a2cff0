// The loop over a reduction's staged chunks, with later chunks on their way while one is used.
#pragma once

#include <functional>
#include <vector>

#include "kernels/gpu/stager.h"

namespace tuneyard::gpu {

struct ChunkLoop {
  Affine count = 1;  ///< If only a call knows it, more chunks may be on their way than there are.
  bool is_repeated = false;  ///< An earlier turn of a loop around it may still be reading.
  /// Of a chunk, by axis.
  std::function<std::vector<Affine>(const Affine& number)> corner;
  std::function<void(const std::vector<Affine>& corner)> body;
};

/// With its barriers. Every thread of the block must get here.
void pipeline_chunks(Block& block, const StagePlan& plan, Stager& stager, const ChunkLoop& loop);

}  // namespace tuneyard::gpu
