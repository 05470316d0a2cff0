#include "tools/conformance/record.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstring>

#include "executor/kernel_executor.h"
#include "ir/interpreter.h"
#include "kernels/mapper.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/json.h"
#include "support/text.h"
#include "tools/conformance/arithmetic.h"
#include "tunable/options_json.h"

namespace tuneyard::conformance {
namespace {

constexpr const char* kRecordFile = "record.json";

constexpr const char* kOutputsFile = "outputs.json";

struct Case {
  std::string name;
  Workload workload;
  Options options;
  std::vector<Tensor> inputs;
  std::vector<std::string> labels;  // By output.
  bool is_exact = true;
};

std::string base64_of(const Tensor& tensor) {
  const size_t bytes = product(tensor.shape) * bytes_of(tensor.type);
  return to_base64(std::string_view(reinterpret_cast<const char*>(tensor.data), bytes));
}

Tensor tensor_from(const std::string& text, const TensorInfo& info) {
  const std::optional<std::string> bytes = from_base64(text);
  if (!bytes || std::ssize(*bytes) != info.bytes())
    throw InputError("the record's '{}' is damaged", info.name);
  Tensor tensor = Tensor::allocate(info);
  std::memcpy(tensor.data, bytes->data(), bytes->size());
  return tensor;
}

/// Sums of several instructions, which show what each keeps of the one before.
void add_matrix_cases(ScalarType type, std::vector<Case>& cases) {
  constexpr int64_t kRows = 32;
  constexpr int64_t kDepth = 64;
  const Workload workload{
      .source = {"product.tc", fmt::format("def f({0}(M,K) A, {0}(M,K) B) -> (C) {{ C(m,n) +=! "
                                           "float(A(m,k)) * B(n,k) }}",
                                           name_of(type))},
      .sizes = {{"M", kRows}, {"K", kDepth}}};
  Random random(1);
  const auto any_sign = [&] { return 2 * random.unit() - 1; };
  const double tiny = type == ScalarType::Float16 ? 0x1p-14 : 0x1p-66;
  const std::vector<std::pair<std::string, std::function<double()>>> kinds{
      {"positive", [&] { return random.unit(); }},
      {"signed", any_sign},
      {"of many sizes", [&] { return any_sign() * std::exp2(24 * random.unit() - 12); }},
      {"tiny", [&] { return any_sign() * tiny * std::exp2(8 * random.unit() - 4); }},
      {"special", [&] {
         return random.chance(0.99) ? any_sign()
                                    : random.pick<double>({0.0, -0.0, HUGE_VAL, -HUGE_VAL, 6e4});
       }}};
  for (const auto& [kind, draw] : kinds) {
    Case& made = cases.emplace_back(Case{fmt::format("matrix units, {}, {}", name_of(type), kind),
                                         workload,
                                         {{"s0.matrix", true}, {"s0.split", 1}},
                                         {},
                                         {"C"}});
    for (int side = 0; side < 2; ++side) {
      const Tensor& input = made.inputs.emplace_back(Tensor::allocate(type, {kRows, kDepth}));
      for (int64_t i = 0; i < kRows * kDepth; ++i)
        input.set({i / kDepth, i % kDepth}, {.real = draw()});
    }
  }
}

std::vector<Case> cases_for(const gpu::Target& target) {
  constexpr int kCount = 128;
  std::vector<Case> cases;
  const auto add = [&](const char* what, const std::vector<std::string>& expressions,
                       ScalarType type, bool is_exact) {
    cases.push_back({fmt::format("{}, {}", what, name_of(type)),
                     arithmetic_workload(expressions, type, kCount),
                     {},
                     awkward_inputs(type, kCount),
                     expressions,
                     is_exact});
  };
  for (const ScalarType type : {ScalarType::Float16, ScalarType::BFloat16, ScalarType::Float32,
                                ScalarType::Float64, ScalarType::Int32}) {
    add("operators and casts", operators_and_casts(), type, true);
    if (type >= ScalarType::Float32) add("functions", every_function(), type, false);
    if (is_16_bit_float(type) && target.multiplies_matrices_of(type)) add_matrix_cases(type, cases);
  }
  return cases;
}

std::vector<Tensor> run_case(const Kernel& kernel, const Case& given, const LocalDevice& device,
                             const std::string& program) {
  const auto mapper = make_mapper(kernel, device.hardware);
  const TemporaryFolder folder;
  return compile(kernel, mapper->generate(mapper->space().adapt(given.options)), device,
                 folder.path(), program)
      ->run(given.inputs);
}

void compare_case(const Json& recorded, const LocalDevice& device, const std::string& program,
                  OutputComparison& comparison) {
  Case given{.name = recorded.at("name"),
             .workload = {.source = {"recorded.tc", recorded.at("source")},
                          .sizes = recorded.at("sizes").get<std::map<std::string, int64_t>>()},
             .options = options_from(recorded.at("options"), "the record's options"),
             .is_exact = recorded.at("exact")};
  const Kernel kernel = analyse(given.workload).kernel;
  for (int id = 0; id < kernel.input_count; ++id)
    given.inputs.push_back(tensor_from(recorded.at("inputs").at(id), kernel.tensors[id]));
  const std::vector<Tensor> results = run_case(kernel, given, device, program);
  Interpreter interpreter(kernel, given.inputs);
  int id = kernel.input_count;
  for (const auto& [label, text] : recorded.at("outputs").items()) {
    const Tensor& ours = results.at(id - kernel.input_count);
    const Tensor theirs = tensor_from(text, kernel.tensors[id]);
    const int64_t count = product(ours.shape);
    int64_t wrong = 0;
    std::string first;
    for (int64_t element = 0; element < count; ++element) {
      const Shape position = position_of(element, ours.shape);
      const Estimate expected{theirs.get(position),
                              given.is_exact ? 0 : interpreter.element(id, element).error};
      const Scalar actual = ours.get(position);
      const bool is_other_zero = given.is_exact && actual.real == 0 &&
                                 std::signbit(actual.real) != std::signbit(expected.value.real);
      if ((expected.admits(actual, ours.type) && !is_other_zero) || wrong++ > 0) continue;
      first = fmt::format("element {} is {}, not {}", element, to_double(actual, ours.type),
                          to_double(expected.value, ours.type));
    }
    comparison.values += count;
    if (wrong > 0) {
      comparison.differences.push_back(
          fmt::format("{}: {}: {} of {} differ; {}", given.name, label, wrong, count, first));
    }
    ++id;
  }
}

}  // namespace

Record Record::read(const Path& folder) {
  using Texts = std::map<std::string, std::string>;
  const Path file = folder / kRecordFile;
  const Json document = parse_json(read_text_file(file, INT32_MAX), file);
  try {
    Record record{{document.at("backend"), document.at("capability").get<Texts>(),
                   document.at("speed").get<Texts>()},
                  document.at("compiler"),
                  document.at("driver"),
                  document.at("commands").get<std::vector<std::string>>()};
    for (const auto& [name, each] : document.at("workloads").items()) {
      const std::string source = each.at("source");
      record.workloads[name] = {.source = {source, document.at("sources").at(source)},
                                .entry = each.at("entry"),
                                .sizes = each.at("sizes").get<std::map<std::string, int64_t>>(),
                                .scalars = each.at("scalars").get<Texts>()};
    }
    return record;
  } catch (const Json::exception& error) {
    throw InputError("{} is not a record: {}", file.string(), error.what());
  }
}

void Record::write(const Path& folder) const {
  Json document{{"backend", hardware.backend},
                {"capability", hardware.capability},
                {"speed", hardware.speed},
                {"compiler", compiler},
                {"driver", driver},
                {"commands", commands},
                {"workloads", Json::object()},
                {"sources", Json::object()}};
  for (const auto& [name, workload] : workloads) {
    std::string source = Path(workload.source.name).filename();
    if (document["sources"].value(source, workload.source.text) != workload.source.text)
      source = name + ".tc";
    document["sources"][source] = workload.source.text;
    document["workloads"][name] = {{"source", source},
                                   {"entry", workload.entry},
                                   {"sizes", workload.sizes},
                                   {"scalars", workload.scalars}};
  }
  replace_file(folder / kRecordFile, {to_text(document)});
}

void record_outputs(const Path& folder, const LocalDevice& device, const std::string& program) {
  Json all = Json::array();
  for (const Case& each : cases_for(device.gpu->target)) {
    Json& recorded = all.emplace_back(Json{{"name", each.name},
                                           {"source", each.workload.source.text},
                                           {"sizes", each.workload.sizes},
                                           {"options", to_json(each.options)},
                                           {"exact", each.is_exact}});
    for (const Tensor& input : each.inputs) recorded["inputs"].push_back(base64_of(input));
    const std::vector<Tensor> results =
        run_case(analyse(each.workload).kernel, each, device, program);
    for (size_t i = 0; i < results.size(); ++i)
      recorded["outputs"][each.labels[i]] = base64_of(results[i]);
  }
  replace_file(folder / kOutputsFile, {to_text(all)});
}

OutputComparison compare_outputs(const Path& folder, const LocalDevice& device,
                                 const std::string& program) {
  const Path file = folder / kOutputsFile;
  OutputComparison comparison;
  try {
    for (const Json& recorded : parse_json(read_text_file(file, INT32_MAX), file))
      compare_case(recorded, device, program, comparison);
  } catch (const Json::exception& error) {
    throw InputError("{} is damaged: {}", file.string(), error.what());
  }
  return comparison;
}

}  // namespace tuneyard::conformance
