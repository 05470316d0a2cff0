// A program at the sizes of one call: its values, where they lie, and what each step is given.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "executor/argument.h"
#include "executor/plan/constants.h"
#include "ir/bounded.h"
#include "ir/graph/sizes.h"

namespace tuneyard::plan {

/// It has nothing for a transfer.
struct SizedStep {
  std::unique_ptr<aten::Sequence> sequence;
  /// If set, it may run instead. The result is then in the memory of `updated`, a given buffer.
  std::unique_ptr<aten::Sequence> in_place;
  int updated = -1;
  /// Instead of both, the view of `updated` that the step copies its other argument into.
  std::optional<graph::Value> filled;

  /// A kernel's. Each has no data, and an entry in the two lists that follow.
  std::vector<Argument> arguments;
  std::vector<int> buffers;  ///< -1 for one that only brings a size.
  Shape offsets;             ///< In bytes.
  // The arguments point into these.
  std::shared_ptr<const BoundedKernel::Instance> instance;
  std::vector<Shape> strides;
};

struct SizedProgram {
  Shape sizes;
  /// Its buffers have room enough. Its graph and their `bytes` are those of other sizes.
  const Program* program = nullptr;
  std::vector<const graph::Value*> values;
  Shape bytes;  ///< By buffer.
  std::vector<std::shared_ptr<const SizedStep>> steps;

  // What is pointed to above, if it is not the plan's own.
  std::shared_ptr<const Program> layout;
  std::deque<graph::Value> resized;
};

/// Keeps the latest that it has made. Safe from several threads.
class Resizer {
 public:
  /// All of these must outlive it. Throws Error.
  Resizer(const Program& program, const DeviceRuntimes& runtimes, const aten::LibTorch& library);

  /// With no sizes, at the plan's own. Throws InputError for sizes that it cannot run at.
  std::shared_ptr<const SizedProgram> at(const Shape& sizes);

 private:
  std::shared_ptr<const SizedProgram> resized(const Shape& sizes);
  std::shared_ptr<const Program> layout_for(Shape bytes);
  std::shared_ptr<const SizedStep> sized_step(const graph::Graph& graph, int index,
                                              const graph::Numbers& numbers) const;

  const Program& program_;
  const DeviceRuntimes& runtimes_;
  const aten::LibTorch& library_;
  std::shared_ptr<const SizedProgram> own_;
  std::vector<int> varying_steps_;

  std::mutex mutex_;
  graph::Graph scratch_;  // At the sizes that were last asked for.
  std::map<Shape, std::shared_ptr<const SizedProgram>> known_;
  std::deque<Shape> order_;                                // Of those, the oldest first.
  std::map<Shape, std::weak_ptr<const Program>> layouts_;  // By the bytes of the buffers.
};

}  // namespace tuneyard::plan
