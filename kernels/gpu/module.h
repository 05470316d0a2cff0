// Loads and calls generated GPU code.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "kernels/gpu/call_grid.h"
#include "kernels/gpu/context.h"
#include "kernels/triton/launcher.h"
#include "support/files.h"

namespace tuneyard::gpu {

inline constexpr const char* kLaunchTableName = "tuneyard_launches";
/// Of launch number i.
std::string kernel_name(int i);

/// How to call generated code, which carries this as an array of 64-bit numbers so that a binary
/// needs nothing beside it. docs/gpus.md describes the array for users.
struct LaunchTable {
  struct Launch {
    int64_t blocks = 1;  ///< The most that a call has.
    int64_t threads = 1;
    int64_t shared_bytes = 0;
    /// The pointers after the first, which is to the fault word: i for tensor i, and -1 - i for
    /// byte i of the scratch memory.
    std::vector<int64_t> arguments;
    CallGrid grid;
  };

  int64_t scratch_bytes = 0;
  std::vector<Launch> launches;

  /// The first row, and then a row for each launch.
  std::vector<std::vector<int64_t>> rows() const;
  /// From the numbers of all rows. Throws Error.
  static LaunchTable read(const std::vector<int64_t>& numbers);
};

/// For one of `LaunchTable::Launch::arguments`.
inline void* address_at(int64_t place, const std::vector<void*>& tensors, void* scratch) {
  return place >= 0 ? tensors.at(place) : static_cast<char*>(scratch) + (-1 - place);
}

/// A compiled kernel from either printer, loaded onto a device. `context` must outlive it. Throws
/// as that does.
class Module {
 public:
  Module(Context& context, const Path& binary);

  int64_t scratch_bytes() const { return table_.scratch_bytes; }
  int launch_count() const { return static_cast<int>(kernels_.size() + of_triton_.size()); }

  /// Queues one call. `tensors` has the inputs, then the outputs. All are device addresses, and
  /// multiples of kVectorBytes, but the numbers of a kernel with bounds are `by_value`.
  void enqueue(const std::vector<void*>& tensors, void* scratch) {
    enqueue(tensors, scratch, fault_.get());
  }
  /// With a `fault` word of its own, the call is not `finish`'s concern. If that is null, a
  /// subscript out of range is an error of the device, as it is in PyTorch's kernels.
  void enqueue(const std::vector<void*>& tensors, void* scratch, void* fault);
  /// Waits for the calls. If a subscript was out of range in one, returns the number of its tensor.
  std::optional<int> finish();

 private:
  void load_native();
  void load_triton();

  Context& context_;
  std::string image_;
  Handle module_;
  Handle fault_;
  LaunchTable table_;
  std::vector<void*> kernels_;
  std::list<triton::Launcher> of_triton_;  // Instead of the table's launches.
};

/// The most of a binary that is read.
inline constexpr int64_t kMaxBinaryBytes = int64_t{1} << 30;

}  // namespace tuneyard::gpu
