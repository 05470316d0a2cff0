// What the text, the trace and the page all say in the same words.
#pragma once

#include <string>

#include "protocol/job.h"
#include "support/json.h"

namespace tuneyard::report {

/// These take an absent or null member as empty.
std::string text_in(const Json& object, const char* key);
double number_in(const Json& object, const char* key);
const Json& items_in(const Json& object, const char* key);

/// A kernel's options, or a model's plan.
Json choices_of(const Winner& winner);

/// What printed a GPU kernel that has these options, as in "Triton"; empty if there was no choice.
std::string printer_of(const Json& options);

/// As in "1.20 ms (measured)", of a plan or a step.
std::string time_of(const Json& timed);
/// As in "region 3" or "transfer".
std::string name_of_step(const Json& step);
/// As in "linear, gelu" or "x, 4.00 KiB, cpu to cuda:0".
std::string work_of(const Json& step);

}  // namespace tuneyard::report
