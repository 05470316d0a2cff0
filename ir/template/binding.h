// Checks a template as it was stated, and fits it to a workload's sizes and scalars.
#pragma once

#include "ir/template/template.h"

namespace tuneyard::templates {

/// Its kernel has no statements, and its tensors are the arguments.
struct TemplateAnalysis : Analysis {
  std::shared_ptr<const Template> bound;
};

/// Throws InputError.
TemplateAnalysis analyse_template(const Workload& workload);

/// The text of `value` in a #define. Throws InputError if it could reach beyond its line.
std::string definition_of(const Value& value);

/// Makes sure that every output has exactly one reference, and binds a def to the arguments, whose
/// tensors are in `interface`. Throws InputError.
void bind_reference(Template& bound, const Kernel& interface);

}  // namespace tuneyard::templates
