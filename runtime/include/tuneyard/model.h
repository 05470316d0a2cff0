// Whole models. Python captures them; any program can load and run what it has saved. All of this
// needs a LibTorch at run time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tuneyard/executor.h"

namespace tuneyard::tt {

using tc::Settings;
using tc::Tensors;
using tc::Watcher;

/// Its memory lasts as long as `owner`. One that has none is in the caller's memory.
struct OwnedTensor {
  void* data = nullptr;  ///< The first element.
  DLDevice device{kDLCPU, 0};
  DLDataType type{};
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::shared_ptr<void> owner;
  /// Then `owner` is a c10::StorageImpl that starts at `data`, which a tensor can be made on.
  bool is_libtorchs = false;
};

/// What a call returns: a view of one of its inputs, of a weight or of a result.
struct Output {
  enum class Base : uint8_t { Input, Weight, Result };

  Base base = Base::Result;
  int index = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;                 ///< In elements, from the base's first.
  std::vector<int64_t> base_strides;  ///< Those for which that holds. A caller's input may differ.
  std::vector<int64_t> base_shape;
};

/// A graph with a plan. Copies share them. Safe from several threads.
class TUNEYARD_API Model {
 public:
  class State;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// Returns the results, which `outputs` are views of, and makes the writes to inputs and weights.
  /// On a GPU all that is only queued, on LibTorch's current stream and with its allocator, or on
  /// the default stream where LibTorch does not run. Throws std::invalid_argument for inputs of
  /// another type, shape or device, for sizes out of their bounds, or if one that is written
  /// overlaps another.
  std::vector<OwnedTensor> run(Tensors inputs) const;
  /// The same on a stream of the inputs' GPU. Its `allocate` may be called several times, and gives
  /// the memory of results too, unless they come from LibTorch's operators.
  std::vector<OwnedTensor> run(Tensors inputs, const tc::Stream& stream) const;
  /// Whether `run` would take their number, types, shapes and devices.
  bool takes(Tensors inputs) const;
  /// Why it would not, or an empty text. With `minds_strides`, theirs must be the graph's too.
  std::string complaint_about(Tensors inputs, bool minds_strides = false) const;
  /// If its shapes vary, these are for its typical sizes, and the second for those of `inputs`.
  const std::vector<Output>& outputs() const;
  std::vector<Output> outputs(Tensors inputs) const;
  /// The positions of the inputs that a call writes to.
  const std::vector<int>& written_inputs() const;

  /// In the graph's order.
  std::vector<OwnedTensor> weights() const;
  /// Their memory must last until the next such call, or the model's end. Each call reads it,
  /// unless the config has `freeze_weights`: then only this function folds and packs them anew.
  void set_weights(Tensors weights) const;

  /// Runs the plan beside LibTorch, and writes to nothing. Names the first region whose values
  /// differ by more than the tolerances, with the error; empty if there is none.
  std::string first_difference(Tensors inputs, double atol, double rtol) const;
  /// The `atol` and `rtol` for one of the graph's values, if that is its largest magnitude.
  std::pair<double, double> tolerances(int value, double largest) const;

  /// The graph as it was given, with its member `frozen` as the config's `freeze_weights`.
  std::string graph() const;
  /// The plan and all that is known of it, as the JSON that docs/models.md describes.
  std::string report() const;
  /// The same for people.
  std::string explain() const;
  /// A Chrome trace, or a page. With `measured`, they show the latest run if there has been one.
  std::string trace(bool measured) const;
  std::string timeline(bool measured) const;

  const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

/// `graph` and `config` are JSON, as Python makes them. `weights` are as for `set_weights`.
TUNEYARD_API Model compile(const std::string& graph, Tensors weights, const std::string& config,
                           const Settings& settings = {}, const Watcher& watcher = {});

/// Never measures. Returns JSON with `found`, `confirmed`, `provisional`, `stale`, `seconds`,
/// `hardware`, `miss` and `plan`.
TUNEYARD_API std::string query(const std::string& graph, const std::string& config,
                               const Settings& settings = {});

struct Artifact {
  std::vector<Model> models;  ///< One for each signature. Weights of one name are the same.
  std::string notes;          ///< The saver's own.
};

/// Replaces `folder` in one step, unless it holds something that is not an artifact.
TUNEYARD_API void save(const Artifact& artifact, const std::string& folder);

/// On hardware that it has no plan for, it is compiled anew, and with `refresh` saved again.
TUNEYARD_API Artifact load(const std::string& folder, bool refresh = false,
                           const Settings& settings = {}, const Watcher& watcher = {});

}  // namespace tuneyard::tt
