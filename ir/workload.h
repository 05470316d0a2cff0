// A workload as a user states it, and the way from there to a kernel.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/resolve.h"
#include "ir/source.h"

namespace tuneyard {

/// Holds no tensor data, so it is cheap to send: workers make the inputs from a seed.
struct Workload {
  Source source;
  std::string entry;  ///< May be empty if the source has one def.
  std::map<std::string, int64_t> sizes;
  std::map<std::string, std::string> scalars;  ///< As in "2" or "0.5".
  std::map<std::string, std::string> values;   ///< Ranges to draw inputs from, as in "0:1000".
  std::map<std::string, Shape> strides;        ///< Of inputs that are not dense and row-major.

  bool operator==(const Workload&) const = default;
};

struct Analysis {
  Kernel kernel;
  std::string structure;  ///< See `structure_hash`.
  std::vector<std::string> warnings;
};

/// Parses, checks and specialises. Throws InputError.
Analysis analyse(const Workload& workload);

/// Reads the value that a user gave for a scalar, or as an end of a range. Throws InputError.
Scalar parse_scalar(const std::string& text, const TensorInfo& input);

/// The sizes that follow from the shapes of `def`'s inputs. Throws InputError if they disagree.
std::map<std::string, int64_t> sizes_from_shapes(const ResolvedDef& def,
                                                 const std::vector<Shape>& shapes);

}  // namespace tuneyard
