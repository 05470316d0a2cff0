// A plan, spelled out: its steps, the queues that they run on, and where each value lies. The
// simulator and the executor both take this, so what is ranked is what runs.
#pragma once

#include <memory>
#include <vector>

#include "executor/plan/lowerings.h"
#include "executor/plan/plan.h"

namespace tuneyard::plan {

/// A value's memory on one place.
struct Buffer {
  enum class Kind : uint8_t {
    Given,     ///< An input, or a weight that is written or not frozen.
    Constant,  ///< Made once, from the weights.
    Arena,     ///< At `offset` in its request's block, which other buffers use before and after it.
    Fresh,     ///< Allocated by its step: a result, or what LibTorch makes.
  };

  Kind kind = Kind::Arena;
  int value = 0;  ///< A root, unless it is packed.
  int place = kHost;
  graph::Packing packing;
  int64_t bytes = 0;
  int64_t offset = 0;
  int writer = -1;  ///< A step.
  std::vector<int> readers;
  bool is_result = false;
};

struct Step {
  static constexpr int kTransfer = -1;

  int region = kTransfer;
  int place = kHost;       ///< For a transfer, its GPU, or the host if it reads a file.
  std::vector<int> reads;  ///< Buffers; for a kernel, in the order of its arguments.
  std::vector<int> writes;
  std::shared_ptr<const GeneratedRegion> generated;  ///< Null unless it is a kernel.
  std::vector<int> after;    ///< The steps of other queues that it waits for.
  bool is_prefetch = false;  ///< A transfer of a streamed weight.

  bool is_transfer() const { return region == kTransfer; }
  /// Each runs its steps in order. A place has a second one, for its transfers.
  int queue() const { return 2 * place + (is_transfer() ? 1 : 0); }
};

/// What a program takes of one place, in bytes.
struct Footprint {
  int64_t weights = 0;
  int64_t arena = 0;
  int64_t passing = 0;  ///< The most that fresh buffers and temporaries take at once.

  int64_t peak(int64_t requests) const { return weights + requests * (arena + passing); }
};

struct Program {
  std::shared_ptr<const graph::Graph> graph;
  Plan plan;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<int> results;           ///< Buffers.
  std::vector<Footprint> footprints;  ///< By place.

  /// By place: whether a step runs or a buffer lies there.
  std::vector<bool> used_places() const;
  /// Whether its steps are all on one GPU, and would do the same each time that a graph ran them.
  bool can_be_replayed() const;
};

/// Throws InputError unless `plan` runs each of the graph's nodes once, after what it reads.
Program schedule(Lowerings& lowerings, Plan plan);

/// The program with its graph at other sizes, for what depends on the graph's numbers alone.
Program with_graph_at(Program program, const Shape& sizes);

/// The same steps with their buffers laid out anew, for these sizes in bytes.
Program with_room_for(Program program, const Shape& bytes);

}  // namespace tuneyard::plan
