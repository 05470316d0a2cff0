// The Auto-Tuning Association's T1 input format, with the keys that Kernel Tuner adds to it.
#pragma once

#include "ir/template/template.h"

namespace tuneyard::templates {

/// Throws InputError, naming the key and what is not supported.
Template read_t1(const Source& source);

}  // namespace tuneyard::templates
