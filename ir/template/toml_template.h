#pragma once

#include "ir/template/template.h"

namespace tuneyard::templates {

/// Throws InputError, with the line.
Template read_toml(const Source& source);

}  // namespace tuneyard::templates
