// The headers that a template takes from the machine that compiles it. They are found by reading
// and not by preprocessing: any configuration's count, NVRTC and hipRTC list none, and a lookup
// must run nothing of its sender's.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/template/template.h"
#include "support/confinement.h"

namespace tuneyard::templates {

struct HeaderSearch {
  std::vector<std::string> flags;  ///< The compiler's.
  std::vector<Path> folders;       ///< Where it looks without being told.
  /// Headers that it finds before any of the machine's, by name.
  std::map<std::string, std::string> stand_ins;
  const Confinement* confinement = nullptr;  ///< What it cannot read does not count.
};

/// A digest of their names and contents, wherever they lie; empty if there are none. It may cover
/// more than is compiled. Throws InputError if there are too many.
std::string digest_of_installed_headers(const Template& bound, const HeaderSearch& search);

}  // namespace tuneyard::templates
