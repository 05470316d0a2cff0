// What a maker of GPUs supplies: a driver, a run-time compiler, and a way to watch a device. Its
// libraries are opened when they are first needed, so one program serves every box.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/gpu/context.h"
#include "kernels/gpu/target.h"
#include "kernels/toolchain.h"

namespace tuneyard::gpu {

/// The multiprocessors' clock at one moment.
struct ClockReading {
  int megahertz = 0;
  bool is_free = false;       ///< It is as high as only a clock without a lock gets.
  bool is_held_back = false;  ///< By power or heat, so it says nothing of a lock.
};

/// Reads a device's state anew at each call. Safe from several threads.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// The part of the hardware class that an administrator can change. What cannot be read is left
  /// out.
  virtual std::map<std::string, std::string> settings() const = 0;
  /// Whether heat or an emergency is holding its clocks down. Running at the power limit does not
  /// count, since that is part of the class.
  virtual bool is_throttled() const = 0;
  /// How much of the last second or less it spent on anyone's kernels.
  virtual std::optional<int> busy_percent() const = 0;
  /// Nothing if it cannot be read, or if `settings` shows a lock.
  virtual std::optional<ClockReading> clock() const { return std::nullopt; }
};

/// A device of this machine.
struct Gpu {
  int ordinal = 0;     ///< Among those that the driver shows this process.
  std::string serial;  ///< The same in every process.
  Target target;
  std::shared_ptr<const Monitor> monitor;
  bool is_exclusive = false;  ///< Only one process at a time can open it.

  /// As it is now, with the lock on its clock as that was last observed.
  HardwareClass hardware() const;
  /// Activated on this thread.
  std::unique_ptr<Context> open() const;
  /// Not activated, for `Context::enter`.
  std::unique_ptr<Context> attach() const;
};

/// Observes the lock on its clock again, if the clock suggests a change. For whoever has just used
/// the device, and has it to itself.
void recheck_clock_lock(const Gpu& gpu);

struct CompilerLibrary {
  Path path;
  std::string identity;
};

/// Each function throws Error with the remedy if something is missing.
struct Vendor {
  /// At least one.
  std::vector<Gpu> (*devices)();
  std::unique_ptr<Context> (*open)(int ordinal);
  CompilerLibrary (*find_compiler)(const Target& target);
  /// In this process, which the compiler may abort.
  Compiled (*compile)(const Path& library, const Target& target, const std::string& source,
                      const std::vector<std::string>& flags, Toolchain::Output output);
};

/// For "cuda" or "hip". Throws Error if this build lacks it.
const Vendor& vendor_of(const std::string& backend);

}  // namespace tuneyard::gpu

namespace tuneyard::cuda {
const gpu::Vendor& vendor();
}  // namespace tuneyard::cuda

namespace tuneyard::hip {
const gpu::Vendor& vendor();
}  // namespace tuneyard::hip
