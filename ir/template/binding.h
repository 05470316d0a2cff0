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

}  // namespace tuneyard::templates
