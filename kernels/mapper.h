// The seam between back ends and everything that does not care which one it has.
#pragma once

#include <memory>
#include <string>

#include "ir/analysis.h"
#include "tunable/hardware.h"
#include "tunable/space.h"

namespace tuneyard {

struct Hints;

/// The ways of putting one kernel on one class of hardware. Needs no such device, and is safe from
/// several threads.
class Mapper {
 public:
  virtual ~Mapper() = default;

  virtual const Space& space() const = 0;
  /// Source text for a legal point. For a kernel, it holds none of the user's names.
  virtual std::string generate(const Point& point) const = 0;
  /// The tile program behind that source, as text. Throws InputError if there is none.
  virtual std::string tile_program(const Point& point) const;
  /// The legal point that `hints` make of the legal point `start`.
  virtual Point follow(const Hints& /*hints*/, const Point& start) const { return start; }
};

/// Throws InputError if no back end serves `hardware`.
std::unique_ptr<Mapper> make_mapper(const Kernel& kernel, const HardwareClass& hardware);

/// A copy of its space that keeps it alive, in which a point's identity is its source.
std::shared_ptr<const Space> space_of(std::shared_ptr<const Mapper> mapper);

}  // namespace tuneyard
