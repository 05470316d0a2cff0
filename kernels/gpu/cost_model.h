// Predicts how long a schedule takes, well enough to choose a default and the starting points of a
// search. It counts instructions, memory transactions and round trips. No figure of its is ever
// shown as a time.
#pragma once

#include <vector>

#include "kernels/gpu/launch_plan.h"

namespace tuneyard::gpu {

/// What each thing that the model counts costs, in cycles unless it says otherwise.
/// These round figures hold within a factor of two for the data-centre GPUs of both vendors.
/// `./dev bench cost-model` fits them to a record.
struct CostWeights {
  double launch = 3500;
  double block = 40;
  double memory_latency = 500;
  double shared_latency = 30;
  double instruction = 1;  ///< Times the least that issuing it takes.
  double instruction_latency = 1.2;
  double dependence = 4;  ///< Between two instructions of which one needs the other.
  double transaction = 1;
  double fragment = 4;
  double cache_byte = 1.0 / 24;   ///< From level 2 to one multiprocessor.
  double memory_byte = 1.0 / 12;  ///< From the device's memory, for each multiprocessor.
  double lesser_units = 0.2;      ///< The share that counts of all but the busiest unit's time.
  double lesser_bound = 0.4;      ///< The same for the lesser of the busy time and the latency.
};

/// What one block does for a stage.
struct StageCost {
  int64_t threads = 1;
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  int64_t windows = 1;  ///< Of the whole launch.
  int64_t results = 1;  ///< For each thread.
  // For one warp.
  double instructions = 0;
  double transactions = 0;
  double fragments = 0;
  double memory_waits = 0;
  double shared_waits = 0;
  double traffic = 0;  ///< For the block, in bytes from the level-2 cache.
  int64_t splits = 1;
  double split_traffic = 0;  ///< For each multiprocessor, in the launch that adds up the parts.

  /// For an operation in a loop.
  void repeat(double times);
};

/// `is_resident` says, by buffer, which are in shared memory.
StageCost cost_of(const Stage& stage, const StagePlan& plan, const std::vector<TensorInfo>& buffers,
                  const std::vector<bool>& is_resident, const Target& target);

struct LaunchCost {
  std::vector<StageCost> stages;
  int64_t resident_bytes = 0;
  /// That it cannot find in the level-2 cache, or leave there. Only a whole program shows those.
  double memory_bytes = 0;

  /// Whether the device has room for it, with registers to spare.
  bool fits_comfortably(const Target& target) const;
  double cycles(const Target& target, const CostWeights& weights) const;
};

/// Whether its launches together go through more than the level-2 cache holds.
bool outgrows_cache(const tile::Program& program, const Target& target);
/// By buffer, whether a launch keeps it in shared memory.
std::vector<bool> resident_buffers(const tile::Program& program, const tile::Launch& launch);

/// Those of a legal schedule.
std::vector<LaunchCost> launches_of(const Lowered& lowered, const Schedule& schedule);

double total_cycles(const std::vector<LaunchCost>& launches, const Target& target,
                    const CostWeights& weights);

}  // namespace tuneyard::gpu
