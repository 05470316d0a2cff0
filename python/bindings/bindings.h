// The extension module tuneyard._core: the C++ API, on Python's tensors.
#pragma once

#include <nanobind/nanobind.h>

namespace tuneyard::python {

namespace nb = nanobind;

void bind_options(nb::module_& module);
void bind_executor(nb::module_& module);
void bind_calls(nb::module_& module);
void bind_launches(nb::module_& module);
void bind_models(nb::module_& module);
void bind_snapshot(nb::module_& module);

}  // namespace tuneyard::python
