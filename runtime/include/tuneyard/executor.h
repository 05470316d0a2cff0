// Compiling kernels, and running them.
#pragma once

#include <memory>
#include <optional>

#include "tuneyard/options.h"
#include "tuneyard/tensors.h"

namespace tuneyard::tc {

/// Where a call on a GPU is queued.
struct Stream {
  void* handle = nullptr;  ///< A cudaStream_t or hipStream_t of the tensors' device.
  /// Gives device memory, aligned to 16 bytes, that nothing else on the stream uses before the call
  /// has run. Without it, an executor keeps memory for each stream.
  std::function<void*(int64_t bytes)> allocate;
};

/// What an executor runs, and why.
struct Provenance {
  MappingOptions options;  ///< Exactly.
  /// For "best": "cached", "stale", "unconfirmed", "tuned", "adapted" or "default". Else "given",
  /// or "adapted" if they were another workload's.
  std::string origin;
  /// That had the winner: "memory", "local", "redis", "coordinator", "fetched" or "none".
  std::string tier;
  int64_t trials = 0;  ///< That the compile call has measured.
  double seconds = 0;  ///< The winner's measured time, or 0.
  std::string hardware;
  std::string code;  ///< The generated source.
};

/// The calls whose bounded sizes have a product of `from` or more, up to the next range.
struct SizeRange {
  int64_t from = 0;
  MappingOptions options;
};

/// A def, compiled for the types, shapes, strides and device of some inputs. Sizes that the def
/// gives bounds may differ from call to call. Copies share it.
class TUNEYARD_API Executor {
 public:
  class State;
  /// What it was compiled from.
  struct Definition {
    std::string source;
    std::string entry;
    Settings settings;
  };

  Executor(std::shared_ptr<State> state, Definition definition)
      : state_(std::move(state)),
        definition_(std::make_shared<Definition>(std::move(definition))) {}

  const Definition& definition() const { return *definition_; }

  /// For the inputs that it was compiled with.
  const std::vector<TensorSpec>& outputs() const;
  bool has_bounds() const;
  /// For a call with `inputs`.
  std::vector<TensorSpec> outputs(Tensors inputs) const;
  DLDevice device() const;
  /// Of the code for the inputs that it was compiled with.
  Provenance provenance() const;
  /// Ascending. There are several if "best" has found winners for several sizes within the bounds.
  std::vector<SizeRange> ranges() const;

  /// A tensor with other strides, or an unaligned one, goes through a copy. On a GPU it returns
  /// once the call is queued, unless a subscript has to be checked and the stream is not being
  /// captured.
  void run(Tensors inputs, Tensors outputs, const Stream& stream = {}) const;
  /// It does not look for outputs that overlap other tensors, and never waits for a GPU. There,
  /// as in a captured call, a subscript out of range is an error of the device.
  void unchecked_run(Tensors inputs, Tensors outputs, const Stream& stream = {}) const;

 private:
  friend class CompilationCache;
  std::shared_ptr<State> state_;
  std::shared_ptr<const Definition> definition_;
};

/// With "best", it asks the caches, and on a miss does as `settings.on_cache_miss` says.
TUNEYARD_API Executor compile(const std::string& source, const std::string& entry, Tensors inputs,
                              const MappingOptions& options, const Settings& settings = {},
                              const Watcher& watcher = {});

/// The source that `compile` would generate. `target` may name a GPU's architecture, such as
/// "sm_90" or "gfx90a", which need not be here.
TUNEYARD_API std::string emit(const std::string& source, const std::string& entry, Tensors inputs,
                              const MappingOptions& options, const std::string& target = "",
                              const Settings& settings = {});

/// The executors of one program, by their defs and inputs.
class TUNEYARD_API CompilationCache {
 public:
  CompilationCache();

  /// It replaces one for the same def and the same kind of inputs.
  void add(const Executor& executor);
  /// The one that was compiled for such inputs. With `any_strides`, else one that would copy them.
  std::optional<Executor> find(const std::string& entry, Tensors inputs,
                               bool any_strides = false) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tuneyard::tc
