// Looking up and tuning the workloads that the package makes of Python functions and kernels.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "python/bindings/gil.h"
#include "tuneyard/python.h"

namespace tuneyard::python {
namespace {

using std::string;
using tc::Settings;

void make_launch(py::Launch* self, string description, const nb::dict& files, string device,
                 string python) {
  std::map<string, string> contents;
  for (const auto& [name, file] : files) {
    const auto bytes = nb::cast<nb::bytes>(file);
    contents[nb::cast<string>(name)].assign(bytes.c_str(), bytes.size());
  }
  new (self)
      py::Launch{std::move(description), std::move(contents), std::move(device), std::move(python)};
}

/// `kFunction`, without the GIL.
template <auto kFunction, typename... Arguments>
auto released(const Arguments&... arguments) {
  return watched({}, [&](const tc::Watcher&) { return kFunction(arguments...); });
}

string tune_launch(const py::Launch& launch, const string& target, bool retune,
                   const Settings& settings, nb::handle show) {
  return watched(show, [&](const tc::Watcher& watcher) {
    return py::tune(launch, target, retune, settings, watcher);
  });
}

void remember(const string& name, const string& winner, const Settings& settings) {
  Gil().released([&] { py::remember(name, winner, settings); });
}

}  // namespace

void bind_launches(nb::module_& module) {
  nb::class_<py::Launch>(module, "Launch").def("__init__", make_launch);
  nb::class_<py::BackgroundSearch>(module, "BackgroundSearch")
      .def(nb::init<const py::Launch&, const Settings&>())
      .def("winner", &py::BackgroundSearch::winner);
  module.def("look_up_launch", released<py::look_up, py::Launch, Settings>)
      .def("list_winners", released<py::list_winners, py::Launch, Settings>)
      .def("recall", released<py::recall, string, Settings>)
      .def("tune_launch", tune_launch)
      .def("remember", remember);
}

}  // namespace tuneyard::python
