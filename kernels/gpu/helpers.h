// The small functions that generated GPU code calls. Only those that it uses are printed.
#pragma once

#include <set>
#include <string>

#include "kernels/gpu/dialect.h"

namespace tuneyard::gpu {

class Helpers {
 public:
  explicit Helpers(const Target& target) : target_(target) {}

  /// The text of a call.
  std::string call(const std::string& name, const std::string& arguments);

  /// Everything that comes before the kernels.
  std::string preamble() const;

 private:
  const Target& target_;
  std::set<std::string> used_;
  std::string definitions_;
};

}  // namespace tuneyard::gpu
