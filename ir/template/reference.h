// What a template's results are held to.
#pragma once

#include "ir/template/template.h"

namespace tuneyard::templates {

/// Makes sure that every output has exactly one reference, and binds a def to the arguments, whose
/// tensors are in `interface`. Throws InputError.
void bind_reference(Template& bound, const Kernel& interface);

}  // namespace tuneyard::templates
