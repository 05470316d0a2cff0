// From a model's weights to what its program reads: folded, packed, and on the right device.
#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "executor/plan/device_runtime.h"
#include "executor/plan/mapped_weights.h"
#include "executor/plan/program.h"

namespace tuneyard::plan {

/// A caller's tensor.
using Strided = aten::LibTorch::Strided;
/// By place; null for one that is not used.
using DeviceRuntimes = std::vector<std::shared_ptr<DeviceRuntime>>;

/// Whether `tensor` has the layout of `value`, and is on the device `to`.
bool is_conformed(const graph::Value& value, const Strided& tensor, const std::string& to);
/// `tensor` in the layout of `value`, on the device `to`: itself if it is so already. Throws Error.
Memory conform(const aten::LibTorch& library, const graph::Value& value, const Strided& tensor,
               const std::string& to);

/// Runs `nodes` in LibTorch on `device`. `known` has the roots that they read, and gets `wanted`.
void evaluate(const aten::LibTorch& library, const graph::Graph& graph,
              const std::vector<int>& nodes, const std::vector<int>& wanted,
              std::map<int, Memory>& known, const std::string& device);

/// What the plans of one model have folded, packed or uploaded, so that each is made only once.
struct SharedConstants {
  std::vector<bool> is_shared;  ///< By value: it means the same to all of them.
  std::map<std::tuple<int, std::string, graph::Packing>, Memory>
      made;  ///< By value, device and packing.
};

/// Immutable.
class Constants {
 public:
  /// The weights must outlive it. It takes over and overwrites the GPU memory of `earlier`, if that
  /// is set. Throws Error.
  Constants(const Program& program, const DeviceRuntimes& runtimes, const aten::LibTorch& library,
            std::vector<Strided> weights, const Constants* earlier, SharedConstants* shared);

  const std::vector<Strided>& weights() const { return weights_; }
  const MappedWeights& mapped() const { return mapped_; }
  /// By buffer; empty for one that a call is given or makes.
  const std::vector<Memory>& memory() const { return memory_; }

 private:
  std::vector<Strided> weights_;
  MappedWeights mapped_;
  std::vector<Memory> memory_;
};

}  // namespace tuneyard::plan
