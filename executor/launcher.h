// A compiled kernel that is loaded and can be called.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "executor/argument.h"
#include "kernels/gpu/vendor.h"
#include "support/files.h"

namespace tuneyard {

/// How one call is to be made. A CPU has no use for any of it.
struct Call {
  void* stream = nullptr;
  /// Gives device memory that stays the call's until the stream has run it. If null, the launcher
  /// keeps some for each stream.
  const std::function<void*(int64_t bytes)>* allocate = nullptr;
  /// To learn of a subscript out of range, a kernel that could have one is waited for.
  /// Otherwise, and in a graph, that is an error of the GPU.
  bool is_checked = true;
};

/// Safe from several threads.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// The arguments have passed `check_forms`. One whose strides or alignment the code does not
  /// expect goes through a copy. If a subscript was out of range, returns the number of its tensor.
  /// Throws Error.
  virtual std::optional<int> run(const Kernel& kernel, std::span<const Argument> arguments,
                                 const Call& call) = 0;
  /// Whether a kernel with bounds may be told of `stride` for `given`, where its widest sizes have
  /// `widest`. If not, that argument is copied.
  virtual bool takes_stride(const Argument& /*given*/, int64_t /*stride*/,
                            int64_t /*widest*/) const {
    return true;
  }
  /// Whether it runs on several of the host's threads.
  virtual bool is_threaded() const { return false; }
  /// Whether `stream` is being captured into a graph, so that nothing may be loaded.
  virtual bool is_capturing(void* /*stream*/) { return false; }
};

/// Gives the binary for a source.
using Compile = std::function<Path(const std::string& source)>;

// These throw Error if the binary does not load.

std::unique_ptr<Launcher> load_on_cpu(const Path& binary);
/// Its calls return once they are queued, unless a tensor is in host memory. A scalar may be.
std::unique_ptr<Launcher> load_on_gpu(const Path& binary, const Kernel& kernel, const gpu::Gpu& gpu,
                                      Compile builder);

}  // namespace tuneyard
