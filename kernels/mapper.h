// The seam between back ends and everything that does not care which one it has.
#pragma once

#include <memory>
#include <string>

#include "ir/workload.h"
#include "kernels/hardware.h"
#include "kernels/space.h"

namespace tuneyard {

struct Hints;

/// Part of the cache key. Raise it when the same options start to give code of another speed.
inline constexpr int kGeneratorVersion = 1;

/// The ways of putting one kernel on one class of hardware. Needs no such device, and is safe from
/// several threads.
class Mapper {
 public:
  virtual ~Mapper() = default;

  virtual const Space& space() const = 0;
  /// Source text for a legal point. For a kernel, it holds none of the user's names.
  virtual std::string generate(const Point& point) const = 0;
  /// The legal point that `hints` make of the legal point `start`.
  virtual Point follow(const Hints& /*hints*/, const Point& start) const { return start; }
};

/// Throws InputError if no back end serves `hardware`.
std::unique_ptr<Mapper> make_mapper(const Kernel& kernel, const HardwareClass& hardware);
/// The same for a kernel or a template.
std::unique_ptr<Mapper> make_mapper(const Analysis& analysis, const HardwareClass& hardware);

}  // namespace tuneyard
