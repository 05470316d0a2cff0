// Running executors. It is the only part whose speed matters.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "python/bindings/gil.h"
#include "python/bindings/tensors.h"
#include "tuneyard/template.h"

namespace tuneyard::python {
namespace {

using namespace nb::literals;

nb::object helper(const char* name) {
  return nb::module_::import_("tuneyard.tc._rules").attr(name);
}

nb::tuple allocate_outputs(const tc::Executor& executor, const Views& inputs) {
  const nb::handle like = inputs.first_on(executor.device());
  std::vector<tc::TensorSpec> of_call;
  if (executor.has_bounds()) of_call = executor.outputs(inputs.tensors());
  const std::vector<tc::TensorSpec>& specs = of_call.empty() ? executor.outputs() : of_call;
  auto outputs = nb::steal<nb::tuple>(PyTuple_New(std::ssize(specs)));
  for (size_t i = 0; i < specs.size(); ++i)
    PyTuple_SET_ITEM(outputs.ptr(), i,
                     allocate(like, specs[i].shape, specs[i].type).release().ptr());
  return outputs;
}

nb::object result_of(const nb::tuple& outputs) {
  return outputs.size() == 1 ? nb::object(outputs[0]) : nb::object(outputs);
}

bool are_none(nb::handle outputs) {
  PyObject* object = outputs.ptr();
  return outputs.is_none() ||
         ((PyTuple_Check(object) || PyList_Check(object)) && Py_SIZE(object) == 0);
}

Views given_outputs(const tc::Executor& executor, nb::handle given, bool is_checked) {
  const bool is_bare = !PyTuple_Check(given.ptr()) && is_tensor(given);
  Views outputs(is_bare ? nb::make_tuple(given) : given, "output", is_checked);
  const std::vector<tc::TensorSpec>& specs = executor.outputs();
  // `tuple(result)` of a single result is its rows.
  const bool may_be_rows = specs.size() == 1 && !specs[0].shape.empty() &&
                           outputs.tensors()[0].ndim + 1 == std::ssize(specs[0].shape);
  if (may_be_rows) outputs = Views(helper("from_rows")(outputs.objects()), "output", is_checked);
  for (const nb::handle output : outputs.objects()) {
    if (!is_tensor(output)) throw std::invalid_argument("an output must be a tensor");
  }
  if (is_checked) helper("check_writable")(outputs.objects());
  return outputs;
}

nb::object call(const tc::Executor& executor, const Views& inputs, nb::handle given,
                bool is_checked) {
  adopt_thread_count();
  if (is_checked && may_be_traced()) helper("refuse_tracing")();
  const bool allocates = are_none(given);
  const Views outputs = allocates ? Views(allocate_outputs(executor, inputs), "output", false)
                                  : given_outputs(executor, given, is_checked);
  Gil gil;
  tc::Stream stream;
  nb::object workspace;
  const DLDevice device = executor.device();
  if (const nb::handle like = inputs.first_on(device)) {
    stream.handle = current_stream(like, device);
    stream.allocate = [&gil, &workspace, like](int64_t bytes) {
      void* address = nullptr;
      gil.held([&] {
        workspace = allocate(like, {&bytes, 1}, {kDLUInt, 8, 1});
        const DLTensor view = Views(nb::make_tuple(workspace), "output", false).tensors()[0];
        address = static_cast<char*>(view.data) + view.byte_offset;
      });
      return address;
    };
  }
  gil.released([&] {
    (executor.*(is_checked ? &tc::Executor::run : &tc::Executor::unchecked_run))(
        inputs.tensors(), outputs.tensors(), stream);
  });
  if (is_checked && !allocates) helper("note_written")(outputs.objects());
  if (wants_gradients(inputs.objects())) {
    const auto& [source, entry, settings] = executor.definition();
    nb::module_::import_("tuneyard.tc._derivative")
        .attr("record")(source, entry, settings, inputs.objects(), outputs.objects());
  }
  return result_of(outputs.objects());
}

template <bool kIsChecked>
nb::object run(const tc::Executor& executor, nb::handle inputs, nb::handle outputs) {
  return call(executor, Views(inputs, "input", kIsChecked), outputs, kIsChecked);
}

template <typename Runnable>
void add_provenance(nb::class_<Runnable>& type) {
  using tc::Provenance;
  const auto add = [&](const char* name, auto field) {
    type.def_prop_ro(name, [field](const Runnable& self) { return self.provenance().*field; });
  };
  add("origin", &Provenance::origin);
  add("tier", &Provenance::tier);
  add("trials", &Provenance::trials);
  add("seconds", &Provenance::seconds);
  add("hardware", &Provenance::hardware);
  add("code", &Provenance::code);
}

void call_template(const tc::TemplateExecutor& executor, const nb::args& given) {
  adopt_thread_count();
  if (may_be_traced()) helper("refuse_tracing")();
  const Views arguments(given, "argument");
  nb::list outputs;
  for (const size_t place : executor.written()) {
    if (place < given.size()) outputs.append(given[place]);
  }
  helper("check_writable")(outputs);
  const nb::handle like = arguments.first_on(executor.device());
  void* stream = like ? current_stream(like, executor.device()) : nullptr;
  Gil().released([&] { executor.run(arguments.tensors(), stream); });
  helper("note_written")(outputs);
}

tc::TemplateExecutor compile_template(const std::string& file, std::map<std::string, int64_t> sizes,
                                      std::map<std::string, std::string> scalars,
                                      std::string device, const tc::Settings& settings,
                                      nb::handle show) {
  const tc::TemplateCase wanted{std::move(sizes), std::move(scalars), std::move(device)};
  return watched(show, [&](const tc::Watcher& watcher) {
    return tc::compile_template(file, wanted, settings, watcher);
  });
}

}  // namespace

void bind_executor(nb::module_& module) {
  auto kernel =
      nb::class_<tc::Executor>(module, "TcExecutor", "A def, compiled for some inputs.")
          .def("run", run<true>, "inputs"_a.none(), "outputs"_a.none() = nb::tuple())
          .def("unchecked_run", run<false>, "inputs"_a.none(), "outputs"_a.none() = nb::tuple())
          .def(
              "alloc_outputs",
              [](const tc::Executor& self, nb::handle inputs) {
                return result_of(allocate_outputs(self, Views(inputs, "input")));
              },
              "inputs"_a)
          .def_prop_ro("options",
                       [](const tc::Executor& self) { return self.provenance().options; });
  kernel.def_prop_ro("ranges", [](const tc::Executor& self) {
    nb::dict all;
    for (const auto& [from, options] : self.ranges()) all[nb::int_(from)] = options;
    return all;
  });
  add_provenance(kernel);
  auto own = nb::class_<tc::TemplateExecutor>(module, "TemplateExecutor", "A template's winner.")
                 .def("__call__", call_template)
                 .def_prop_ro("configuration", [](const tc::TemplateExecutor& self) {
                   return nb::module_::import_("json").attr("loads")(self.configuration());
                 });
  add_provenance(own);
  module.def("compile_template", compile_template);

  // These keep the GIL, so that no fork comes while the cache's own lock is taken.
  nb::class_<tc::CompilationCache>(module, "Executors")
      .def(nb::init<>())
      .def("add", &tc::CompilationCache::add)
      .def("find", [](const tc::CompilationCache& self, const std::string& entry, nb::handle inputs,
                      bool any_strides) {
        return self.find(entry, Views(inputs, "input", false).tensors(), any_strides);
      });
}

}  // namespace tuneyard::python
