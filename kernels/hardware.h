#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tuneyard {

/// `gpu::vendor_of` has a vendor for each.
inline constexpr std::array<const char*, 2> kGpuBackends{"cuda", "hip"};

inline bool is_gpu_backend(std::string_view name) {
  return std::ranges::count(kGpuBackends, name) > 0;
}
/// "cpu", and then those.
std::vector<std::string> backend_names();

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

/// The label of a device whose worker takes no templates or graphs, being unable to confine them.
inline constexpr std::string_view kCannotConfine = "cannot-confine";

/// A device as its worker offers it.
struct Device {
  HardwareClass hardware;
  std::string compiler;  ///< Name and version.
  std::vector<std::string> labels;

  /// A digest of its hardware class and compiler.
  std::string id() const;
  /// Whether `selector` is "all", the back end, a GPU's architecture, a label, a part of the
  /// device's name, or has its id.
  bool matches(std::string_view selector) const;

  bool takes_users_code() const { return std::ranges::count(labels, kCannotConfine) == 0; }
  /// In a job for a template, a label has the digest of the headers that it takes from the worker.
  void set_headers(std::string_view digest);
  std::optional<std::string_view> headers() const;
};

}  // namespace tuneyard
