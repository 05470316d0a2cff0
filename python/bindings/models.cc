// Whole models.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "python/bindings/gil.h"
#include "tuneyard/model.h"
#include "tuneyard/streaming.h"

namespace tuneyard::python {
namespace {

using std::string;
using tc::Settings;
using tc::Tensors;
using tc::Watcher;
using tt::Model;

template <typename Body>
auto without_gil(const Body& body) {
  decltype(body()) result;
  Gil().released([&] { result = body(); });
  return result;
}

nb::list adopt_all(std::vector<tt::OwnedTensor> tensors) {
  nb::list adopted;
  for (tt::OwnedTensor& tensor : tensors) adopted.append(adopt(std::move(tensor)));
  return adopted;
}

nb::list run_model(const Model& model, nb::handle inputs) {
  adopt_thread_count();
  const Views views(inputs, "input");
  return adopt_all(without_gil([&] { return model.run(views.tensors()); }));
}

string complaint_about(const Model& model, nb::handle inputs, bool minds_strides) {
  const Views views(inputs, "input", false);
  return without_gil([&] { return model.complaint_about(views.tensors(), minds_strides); });
}

nb::list outputs(const Model& model, nb::handle inputs) {
  constexpr std::array kBases{"input", "weight", "result"};
  nb::list all;
  const auto for_inputs = [&] {
    const Views views(inputs, "input", false);
    return without_gil([&] { return model.outputs(views.tensors()); });
  };
  for (const tt::Output& each : inputs.is_none() ? model.outputs() : for_inputs()) {
    all.append(nb::make_tuple(kBases.at(static_cast<size_t>(each.base)), each.index, each.shape,
                              each.strides, each.offset, each.base_shape, each.base_strides));
  }
  return all;
}

nb::list weights(const Model& model) {
  return adopt_all(without_gil([&] { return model.weights(); }));
}

void set_weights(const Model& model, nb::handle tensors) {
  const Views views(tensors, "weight");
  Gil().released([&] { model.set_weights(views.tensors()); });
}

string first_difference(const Model& model, nb::handle inputs, double atol, double rtol) {
  const Views views(inputs, "input");
  return without_gil([&] { return model.first_difference(views.tensors(), atol, rtol); });
}

std::pair<double, double> tolerances(const Model& model, int value, double largest) {
  return without_gil([&] { return model.tolerances(value, largest); });
}

template <auto kMethod, typename... Arguments>
string text(const Model& model, Arguments... arguments) {
  return without_gil([&] { return (model.*kMethod)(arguments...); });
}

Model compile_model(const string& graph, nb::handle tensors, const string& config,
                    const Settings& settings, nb::handle show) {
  adopt_thread_count();
  return watched(tensors, show, [&](Tensors views, const Watcher& watcher) {
    return tt::compile(graph, views, config, settings, watcher);
  });
}

string query_model(const string& graph, nb::handle tensors, const string& config,
                   const Settings& settings) {
  const Views views(tensors, "weight");
  return without_gil(
      [&] { return tt::query(graph, tt::with_mapped_weights(config, views.tensors()), settings); });
}

void page_out(nb::handle tensors) {
  const Views views(tensors, "weight");
  Gil().released([&] { tt::page_out(views.tensors()); });
}

void save(std::vector<Model> models, string notes, const string& folder) {
  const tt::Artifact artifact{std::move(models), std::move(notes)};
  Gil().released([&] { tt::save(artifact, folder); });
}

std::pair<std::vector<Model>, string> load(const string& folder, bool refresh,
                                           const Settings& settings, nb::handle show) {
  adopt_thread_count();
  tt::Artifact artifact = watched(nb::tuple(), show, [&](Tensors, const Watcher& watcher) {
    return tt::load(folder, refresh, settings, watcher);
  });
  return {std::move(artifact.models), std::move(artifact.notes)};
}

/// Of where the tensors are, and of their forms. Assigning to `.data` changes those uncounted.
uint64_t fingerprint(nb::handle tensors) {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t number) {
    hash = (hash ^ number) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  const Views views(tensors, "weight", false);
  for (const DLTensor& view : views.tensors()) {
    mix(reinterpret_cast<uintptr_t>(view.data) + view.byte_offset);
    mix(view.dtype.code << 8 | view.dtype.bits);
    for (int axis = 0; axis < view.ndim; ++axis) {
      mix(view.shape[axis]);
      mix(view.strides[axis]);
    }
  }
  return hash;
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<Model>(module, "Model", "A graph with a plan.")
      .def("run", run_model)
      .def("outputs", outputs, nb::arg("inputs").none())
      .def("complaint_about", complaint_about)
      .def("weights", weights)
      .def("set_weights", set_weights)
      .def("first_difference", first_difference)
      .def("tolerances", tolerances)
      .def("graph", text<&Model::graph>)
      .def("report", text<&Model::report>)
      .def("explain", text<&Model::explain>)
      .def("trace", text<&Model::trace, bool>)
      .def("timeline", text<&Model::timeline, bool>);
  module.def("compile_model", compile_model)
      .def("query_model", query_model)
      .def("page_out", page_out)
      .def("save_models", save)
      .def("load_models", load)
      .def("fingerprint", fingerprint);
}

}  // namespace tuneyard::python
