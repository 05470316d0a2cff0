#include "kernels/gpu/pipelining.h"

namespace tuneyard::gpu {
namespace {

void one_at_a_time(Block& block, Stager& stager, const ChunkLoop& loop) {
  block.indexer.loop(loop.count, 1, [&](const Affine& number) {
    const std::vector<Affine> corner = loop.corner(number);
    const Stager::Prefetched prefetched = stager.fetch(corner);
    if (loop.count != Affine(1) || loop.is_repeated) block.builder.barrier();
    stager.deliver(prefetched, 0);
    block.builder.barrier();
    loop.body(corner);
  });
}

// Each chunk that is on its way has registers of its own, so the loop is unrolled for them, and the
// last turns fetch the last chunk again. A chunk's loads stand before the barrier and are used only
// in a later turn, since both vendors' compilers otherwise put them off until they are needed.
void through_registers(Block& block, int64_t ahead, Stager& stager, const ChunkLoop& loop) {
  Indexer& indexer = block.indexer;
  std::vector<Stager::Prefetched> ring(ahead);
  for (int64_t i = 0; i < ahead; ++i) ring[i] = stager.fetch_to_keep(loop.corner(i));
  if (loop.is_repeated && (!loop.count.is_constant() || loop.count.constant % 2 == 1))
    block.builder.barrier();
  indexer.loop(indexer.pieces(loop.count, ahead), 1, [&](const Affine& turn) {
    for (int64_t i = 0; i < ahead; ++i) {
      const Affine number = turn * ahead + i;
      Conditions exists;
      indexer.require_below(number, loop.count, exists);
      block.builder.branch(exists, [&] {
        const Affine copy = indexer.divide(number, 2).second;
        stager.deliver(ring[i], copy);
        stager.refetch(ring[i], loop.corner(indexer.least(number + ahead, loop.count - 1)));
        block.builder.barrier();
        stager.read_from(copy);
        loop.body(loop.corner(number));
      });
    }
  });
}

// One barrier a turn both shows this chunk to all threads and frees the last one's place.
void straight_to_shared(Block& block, int64_t ahead, Stager& stager, const ChunkLoop& loop) {
  using enum nest::Barrier::Kind;
  Indexer& indexer = block.indexer;
  if (loop.is_repeated) block.builder.barrier();
  indexer.loop(ahead, 1, [&](const Affine& number) {
    // No turn would wait for a copy beyond the last chunk.
    Conditions exists;
    indexer.require_below(number, loop.count, exists);
    block.builder.branch(exists, [&] { stager.start_copy(loop.corner(number), number); });
    block.builder.barrier({Commit});
  });
  indexer.loop(loop.count, 1, [&](const Affine& number) {
    block.builder.barrier({Await, ahead - 1});
    block.builder.barrier();
    Conditions exists;
    indexer.require_below(number + ahead, loop.count, exists);
    block.builder.branch(exists, [&] {
      stager.start_copy(loop.corner(number + ahead),
                        indexer.divide(number + ahead, ahead + 1).second);
    });
    block.builder.barrier({Commit});
    stager.read_from(indexer.divide(number, ahead + 1).second);
    loop.body(loop.corner(number));
  });
}

}  // namespace

void pipeline_chunks(Block& block, const StagePlan& plan, Stager& stager, const ChunkLoop& loop) {
  if (plan.ahead == 0) return one_at_a_time(block, stager, loop);
  (plan.copies_directly ? straight_to_shared : through_registers)(block, plan.ahead, stager, loop);
}

}  // namespace tuneyard::gpu
