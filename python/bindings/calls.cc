// The calls that take a source: compiling, tuning and looking up.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/gil.h"
#include "python/bindings/tensors.h"
#include "tuneyard/tuner.h"

namespace tuneyard::python {
namespace {

using namespace nb::literals;
using std::string;
using tc::MappingOptions;
using tc::Settings;

tc::Executor compile(const string& source, const string& entry, nb::handle inputs,
                     const MappingOptions& options, const Settings& settings, nb::handle show) {
  return watched(inputs, show, [&](tc::Tensors tensors, const tc::Watcher& watcher) {
    return tc::compile(source, entry, tensors, options, settings, watcher);
  });
}

tc::Result tune(const string& source, const string& entry, nb::handle inputs,
                const MappingOptions& start, const tc::TunerConfig& config,
                const Settings& settings, nb::handle show) {
  return watched(inputs, show, [&](tc::Tensors tensors, const tc::Watcher& watcher) {
    return tc::tune(source, entry, tensors, start, config, settings, watcher);
  });
}

string emit(const string& source, const string& entry, nb::handle inputs,
            const MappingOptions& options, const string& target, const Settings& settings) {
  return watched(inputs, {}, [&](tc::Tensors tensors, const tc::Watcher&) {
    return tc::emit(source, entry, tensors, options, target, settings);
  });
}

tc::Result query(const string& source, const string& entry, nb::handle inputs,
                 const Settings& settings) {
  return watched(inputs, {}, [&](tc::Tensors tensors, const tc::Watcher&) {
    return tc::query(source, entry, tensors, settings);
  });
}

std::vector<MappingOptions> load_options(const string& file, const string& source,
                                         const string& entry, nb::handle inputs, int64_t count) {
  return watched(inputs, {}, [&](tc::Tensors tensors, const tc::Watcher&) {
    return tc::load_options(file, source, entry, tensors, count);
  });
}

/// The source, and for each part its input and whether it is scattered.
nb::tuple differentiate(const string& source, const string& entry, nb::handle inputs,
                        const std::vector<int>& seeded, const std::vector<int>& wanted) {
  const tc::Backward backward = watched(inputs, {}, [&](tc::Tensors tensors, const tc::Watcher&) {
    return tc::differentiate(source, entry, tensors, seeded, wanted);
  });
  nb::list parts;
  for (const auto& [input, is_scattered] : backward.parts)
    parts.append(nb::make_tuple(input, is_scattered));
  return nb::make_tuple(backward.source, parts);
}

/// For tensors that have no memory: a form is a number, or a tensor's dtype.
nb::list infer_outputs(const string& source, const string& entry, const nb::list& forms,
                       std::vector<std::vector<int64_t>> shapes) {
  std::vector<Views> numbers;
  std::vector<DLTensor> inputs(forms.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!nb::hasattr(forms[i], "is_floating_point")) {
      inputs[i] = numbers.emplace_back(nb::make_tuple(forms[i]), "input").tensors()[0];
      continue;
    }
    inputs[i] = {.device = {kDLCPU, 0},
                 .ndim = static_cast<int>(shapes.at(i).size()),
                 .dtype = from_torch_type(forms[i]),
                 .shape = shapes[i].data()};
  }
  nb::list outputs;
  for (const tc::TensorSpec& spec :
       tc::infer_outputs(source, entry, {inputs.data(), inputs.size()}))
    outputs.append(nb::make_tuple(spec.shape, torch_type(spec.type)));
  return outputs;
}

nb::dict parse_defs(const string& source) {
  nb::dict defs;
  for (const tc::Def& def : tc::parse_defs(source)) {
    nb::list inputs;
    for (const tc::Def::Input& input : def.inputs)
      inputs.append(nb::make_tuple(torch_type(input.type), input.is_scalar));
    defs[def.name.c_str()] = nb::make_tuple(inputs, def.outputs.size());
  }
  return defs;
}

}  // namespace

void bind_calls(nb::module_& module) {
  nb::class_<Settings>(module, "Settings")
      .def(nb::init<string, string, string, string, bool, string, double, string, int>(),
           nb::kw_only(), "cache"_a = "", "coordinator"_a = "", "key"_a = "",
           "coordinator_key"_a = "", "insecure"_a = false, "redis"_a = "",
           "lookup_seconds"_a = Settings().lookup_seconds, "on_cache_miss"_a = "",
           "level"_a = Settings().level);
  nb::class_<tc::TunerConfig>(module, "Search")
      .def(nb::init<std::optional<int64_t>, std::optional<double>, bool, string, uint64_t, string,
                    string, int, std::vector<int>>(),
           nb::kw_only(), "trials"_a = nb::none(), "seconds"_a = nb::none(), "retune"_a = false,
           "strategy"_a = "", "seed"_a = 0, "target"_a = "", "cache_file"_a = "", "threads"_a = 0,
           "devices"_a = nb::tuple());
  nb::class_<tc::Result>(module, "Result", "A winner, or why there is none.")
      .def_ro("options", &tc::Result::options)
      .def_ro("found", &tc::Result::found)
      .def_ro("confirmed", &tc::Result::confirmed)
      .def_ro("provisional", &tc::Result::provisional)
      .def_ro("stale", &tc::Result::stale)
      .def_ro("seconds", &tc::Result::seconds)
      .def_ro("trials", &tc::Result::trials)
      .def_ro("hardware", &tc::Result::hardware)
      .def_ro("miss", &tc::Result::miss);
  module.def("compile", compile)
      .def("tune", tune)
      .def("emit", emit)
      .def("query", query)
      .def("load_options", load_options)
      .def("infer_outputs", infer_outputs)
      .def("differentiate", differentiate)
      .def("parse_defs", parse_defs);
}

}  // namespace tuneyard::python
