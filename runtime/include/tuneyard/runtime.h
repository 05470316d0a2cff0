// Tuneyard's C++ API on DLPack tensors: Tuneyard::runtime. docs/cpp.md describes it.
//
// Bad input throws std::invalid_argument, and a fault of the machine or a service
// std::runtime_error. All is safe from several threads, and on a CPU after a fork.
#pragma once

#include "tuneyard/executor.h"  // IWYU pragma: export
#include "tuneyard/model.h"     // IWYU pragma: export
#include "tuneyard/streaming.h"
#include "tuneyard/template.h"
#include "tuneyard/tuner.h"  // IWYU pragma: export
