// Copies chunks of a stage's operands to shared memory, with all of a block's threads.
#pragma once

#include <vector>

#include "kernels/gpu/block.h"
#include "kernels/gpu/plan.h"

namespace tuneyard::gpu {

/// It places no barriers. `plan` and `windows` must outlive it.
class Stager {
 public:
  Stager(Block& block, const StagePlan& plan, const std::vector<Window>& windows);

  /// `expr`, reading the staged operands from shared memory. For n axes, index n + a is then the
  /// position in the chunk along axis a.
  ExprPtr redirect(const ExprPtr& expr) const;
  const nest::BufferLayout& layout(int tile) const { return block_.layouts.at(reads_[tile]->id); }

  /// A thread's share of a chunk, by tile, on its way in registers.
  using Prefetched = std::vector<std::vector<Memory::PendingStore>>;
  /// `corner` is by axis, within the windows.
  Prefetched fetch(const std::vector<Affine>& corner);
  /// The same in variables, which `refetch` gives the values of another chunk.
  Prefetched fetch_to_keep(const std::vector<Affine>& corner);
  void refetch(const Prefetched& kept, const std::vector<Affine>& corner);
  void deliver(const Prefetched& prefetched, const Affine& copy);
  /// `fetch` and `deliver` in one, without waiting for what the device can copy by itself.
  void start_copy(const std::vector<Affine>& corner, const Affine& copy);
  /// Where an element of a tile is, given where it would be without a swizzle.
  Affine place_of(int tile, const Affine& address) const;
  /// Which copy reads go to from now on.
  void read_from(const Affine& copy);

 private:
  std::vector<Memory::Element> fetch(const StagedTile& tile, const std::vector<Affine>& corner);
  Affine source_index(const StagedTile& tile, int dimension, const std::vector<Affine>& corner,
                      const Affine& position);

  Block& block_;
  const StagePlan& plan_;
  const std::vector<Window>& windows_;
  std::vector<ExprPtr> reads_;  // By tile.
};

}  // namespace tuneyard::gpu
