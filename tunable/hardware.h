#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tuneyard {

inline constexpr std::array<const char*, 2> kGpuBackends{"cuda", "hip"};

inline bool is_gpu_backend(std::string_view name) {
  return std::ranges::count(kGpuBackends, name) > 0;
}
/// "cpu", and then those.
std::vector<std::string> backend_names();

/// The back ends that a workload can run on.
struct Backends {
  std::vector<std::string> names;  ///< None for all.

  bool has(const std::string& name) const {
    return names.empty() || std::ranges::count(names, name) > 0;
  }
};

/// Devices on which a timing can be trusted to repeat. It never holds a device's index, a UUID, a
/// host name or a momentary clock reading.
struct HardwareClass {
  std::string backend;                            ///< One of `backend_names`.
  std::map<std::string, std::string> capability;  ///< What decides whether code can run.
  std::map<std::string, std::string> speed;       ///< What decides how fast; has a "model".

  bool is_gpu() const { return is_gpu_backend(backend); }
  /// Both parts and the back end, by field.
  std::map<std::string, std::string> fields() const;
  /// The same in the same order, without copying them.
  std::vector<std::pair<std::string_view, std::string_view>> field_views() const;
  /// A digest of the fields.
  std::string id() const;
  /// For people: "cpu: AMD EPYC (avx512, 2 threads)".
  std::string describe() const;

  bool operator==(const HardwareClass&) const = default;
};

/// The label of a device whose worker takes none of users' own code, being unable to confine it.
inline constexpr std::string_view kCannotConfine = "cannot-confine";

/// A device as its worker offers it.
struct Device {
  HardwareClass hardware;
  std::string compiler;  ///< Name and version.
  std::vector<std::string> labels;
  std::vector<std::string> kinds;  ///< Of workload, that its worker knows; none for all.

  /// A digest of its hardware class and compiler.
  std::string id() const;
  /// Whether `selector` is "all", the back end, a GPU's architecture, a label, a part of the
  /// device's name, or has its id.
  bool matches(std::string_view selector) const;

  bool takes_users_code() const { return std::ranges::count(labels, kCannotConfine) == 0; }

  /// The label "libtorch=2.16.0" gives the version of "LibTorch" on its worker.
  std::optional<std::string_view> version_of(std::string_view software) const;
  /// Replaces that label, or removes it.
  void set_version(std::string_view software, std::optional<std::string_view> version);
};

/// In a job, the version of these is a digest of those that its workload takes from the worker.
inline constexpr std::string_view kHeaders = "headers";

/// A device of a worker's own machine.
struct WorkerDevice : Device {
  struct Gpu {
    int ordinal = 0;                          ///< Among those that the driver shows this process.
    std::string serial;                       ///< The same in every process.
    std::function<HardwareClass()> hardware;  ///< As it is now.
    /// How much of the last second or less it spent on anyone's kernels.
    std::function<std::optional<int>()> busy_percent;
    /// Looks for a change to the lock on its clock, which shows only just after it was used.
    std::function<void()> recheck_clock_lock;
  };

  std::optional<Gpu> gpu;  ///< Nothing for the CPU.
};

}  // namespace tuneyard
