// Checks a template as it was stated, and fits it to a workload's sizes and scalars.
#pragma once

#include "ir/template/template.h"

namespace tuneyard::templates {

/// Throws InputError.
Analysis analyse_template(const Workload& workload);

/// The text of `value` in a #define. Throws InputError if it could reach beyond its line.
std::string definition_of(const Value& value);

}  // namespace tuneyard::templates
