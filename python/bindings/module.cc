#include <nanobind/stl/string.h>

#include <cstring>

#include "python/bindings/bindings.h"
#include "tuneyard/api.h"

namespace tuneyard::python {
namespace {

void set_error(const char* name, const std::exception& error) {
  // A message may quote a part of a character.
  const auto message = nb::steal(PyUnicode_DecodeUTF8(
      error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "replace"));
  PyErr_SetObject(nb::module_::import_("tuneyard.errors").attr(name).ptr(), message.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::invalid_argument& error) {
    set_error("InputError", error);
  } catch (const tc::CacheMiss& error) {
    set_error("CacheMiss", error);
  } catch (const std::runtime_error& error) {
    set_error("Error", error);
  }
}

}  // namespace
}  // namespace tuneyard::python

NB_MODULE(_core, module) {
  using namespace tuneyard::python;
  // PyTorch keeps its operators, and with them executors, until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_options(module);
  bind_executor(module);
  bind_calls(module);
  bind_launches(module);
  bind_models(module);
  bind_snapshot(module);
  module.def("version", tuneyard::tc::version).def("set_log_level", tuneyard::tc::set_log_level);
}
