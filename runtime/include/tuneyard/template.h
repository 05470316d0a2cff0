// Running a template's winner on your tensors.
#pragma once

#include <map>
#include <memory>

#include "tuneyard/executor.h"

namespace tuneyard::tc {

/// A template, compiled in one configuration for one device. Copies share it.
class TUNEYARD_API TemplateExecutor {
 public:
  class State;
  explicit TemplateExecutor(std::shared_ptr<State> state) : state_(std::move(state)) {}

  DLDevice device() const;
  /// Its `options` say nothing, since a template has a configuration instead.
  Provenance provenance() const;
  /// Each parameter's value, as a JSON object.
  std::string configuration() const;
  /// The places among the arguments of the arrays that a call may write.
  std::vector<int> written() const;

  /// `arguments` are the template's, in its order. An array must have the stated type and shape, be
  /// dense, and start on a multiple of 64 bytes. An integer with a stated value must have it. On a
  /// GPU it returns once the call is queued on `stream`, a cudaStream_t or hipStream_t.
  void run(Tensors arguments, void* stream = nullptr) const;

 private:
  std::shared_ptr<State> state_;
};

/// What the command line's --size and --scalar say.
struct TemplateCase {
  std::map<std::string, int64_t> sizes;
  std::map<std::string, std::string> scalars;
  std::string device = "cpu";  ///< Or as in "cuda:0".
};

/// Compiles the winner of the template in `file`. On a miss it tunes, unless
/// `settings.on_cache_miss` says otherwise; what runs meanwhile is the default configuration,
/// unchecked.
TUNEYARD_API TemplateExecutor compile_template(const std::string& file, const TemplateCase& wanted,
                                               const Settings& settings = {},
                                               const Watcher& watcher = {});

}  // namespace tuneyard::tc
