#include "tuneyard/options.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/bindings.h"

namespace tuneyard::python {
namespace {

using namespace nb::literals;
using tc::MappingOptions;

/// Takes one list, or the numbers by themselves.
template <auto kSetter>
MappingOptions& set_list(MappingOptions& self, const nb::args& given) {
  std::vector<int64_t> numbers;
  if (!(given.size() == 1 && nb::try_cast(given[0], numbers)) && !nb::try_cast(given, numbers))
    throw std::invalid_argument("this setter takes a list of whole numbers");
  return (self.*kSetter)(numbers);
}

/// Old programs pass 0 and 1 too.
template <auto kSetter>
MappingOptions& set_flag(MappingOptions& self, int64_t on) {
  return (self.*kSetter)(on != 0);
}

}  // namespace

void bind_options(nb::module_& module) {
  constexpr auto kSelf = nb::rv_policy::none;
  nb::class_<MappingOptions>(module, "MappingOptions", "A preset, and changes to it.")
      .def(nb::init<const std::string&>(), "name"_a = "naive")
      .def(nb::init<const MappingOptions&>())
      .def("__str__", &MappingOptions::str)
      .def("__repr__",
           [](const MappingOptions& self) { return "MappingOptions('" + self.str() + "')"; })
      .def(
          "__eq__", [](const MappingOptions& a, const MappingOptions& b) { return a == b; },
          nb::is_operator())
      .def("__reduce__",
           [](nb::handle self) {
             return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self)));
           })
      .def("tile", set_list<&MappingOptions::tile>, kSelf)
      .def("mapToThreads", set_list<&MappingOptions::mapToThreads>, kSelf)
      .def("mapToBlocks", set_list<&MappingOptions::mapToBlocks>, kSelf)
      .def("useSharedMemory", set_flag<&MappingOptions::useSharedMemory>, kSelf)
      .def("unrollCopyShared", set_flag<&MappingOptions::unrollCopyShared>, kSelf)
      .def("usePrivateMemory", set_flag<&MappingOptions::usePrivateMemory>, kSelf)
      .def("useReadOnlyCache", set_flag<&MappingOptions::useReadOnlyCache>, kSelf)
      .def("matchLibraryCalls", set_flag<&MappingOptions::matchLibraryCalls>, kSelf)
      .def("fixParametersBeforeScheduling",
           set_flag<&MappingOptions::fixParametersBeforeScheduling>, kSelf)
      .def("unroll", &MappingOptions::unroll, kSelf)
      .def("maxSharedMemory", &MappingOptions::maxSharedMemory, kSelf)
      .def("scheduleFusionStrategy", &MappingOptions::scheduleFusionStrategy, kSelf)
      .def("outerScheduleFusionStrategy", &MappingOptions::outerScheduleFusionStrategy, kSelf)
      .def("intraTileScheduleFusionStrategy", &MappingOptions::intraTileScheduleFusionStrategy,
           kSelf);
}

}  // namespace tuneyard::python
