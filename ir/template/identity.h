// What tells templates apart. It is stored in caches: a change to what these give for an existing
// template needs a migration.
#pragma once

#include <string>

#include "ir/template/template.h"

namespace tuneyard::templates {

/// A digest of all that decides a configuration's code and whether it is right. The parameters'
/// values and the constraints are left out, so that trials outlast a change to them.
std::string structure_of(const Template& bound);

/// `interface` has the arguments' tensors.
Signature signature_of(const Template& bound, const Kernel& interface);

/// A digest of the values and the constraints.
std::string space_of(const Template& bound);

}  // namespace tuneyard::templates
