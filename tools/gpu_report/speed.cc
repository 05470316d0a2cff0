#include <nlohmann/json.hpp>

#include <thread>

#include "harness/input_ranges.h"
#include "runtime/client/jobs.h"
#include "support/clock.h"
#include "support/log.h"
#include "support/text.h"
#include "tools/gpu_report/parts.h"

namespace tuneyard::gpu_report {
namespace {

/// How race_torch.py ends where there is nothing to compare with.
constexpr int kNoTorchStatus = 3;

/// Rings when the time is up or the user interrupts, whichever comes first.
class Alarm {
 public:
  Alarm(int interrupt, double deadline)
      : watcher_([=, this](const std::stop_token& stop) {
          wait_readable(interrupt, deadline, stop);
          bell_.notify();
          rung_.request_stop();
        }) {}

  int fd() const { return bell_.fd(); }
  std::stop_token token() const { return rung_.get_token(); }

 private:
  Notifier bell_;
  std::stop_source rung_;
  std::jthread watcher_;
};

Json tune(const Settings& settings, const SweepCase& named, const Alarm& alarm) {
  Json row{{"name", named.name}};
  try {
    if (alarm.token().stop_requested()) throw Error("the part ended before it was reached");
    log(LogLevel::Info, "tuning {}", named.name);
    const Answer answer =
        run_job({.cache = CacheFolder(settings.cache), .program = settings.program},
                {.workload = named.workload,
                 .device = settings.device.id(),
                 .mode = JobRequest::Mode::Retune,
                 .budget = {.seconds = settings.tune_seconds}},
                {.interrupt = alarm.fd()})
            .front();
    row["trials"] = answer.trials;
    for (const auto& [failure, count] : answer.failures)
      row["failures"][std::string(name_of(failure))] = count;
    for (const auto& [options, failure, detail] : answer.faults)
      row["faults"].push_back(fmt::format("{} [{}]", detail, to_string(options)));
    if (!answer.error.empty()) throw Error("{}", answer.error);
    row["options"] = to_string(answer.winner.options);
    if (settings.is_emulated()) return row;
    row["worker_us"] = answer.winner.seconds * 1e6;
    if (answer.winner.default_seconds > 0) row["default_us"] = answer.winner.default_seconds * 1e6;
  } catch (const Error& error) {
    row["error"] = error.what();
  }
  return row;
}

Json call_of(const SweepCase& named, Part::Kind kind) {
  if (kind == Part::Kind::Model) return {{"model", named.name}};
  if (kind == Part::Kind::Triton) return {{"triton", named.name}};
  const Kernel kernel = analyse(named.workload).kernel;
  const std::vector<InputRange> ranges = input_ranges(kernel, named.workload);
  Json inputs = Json::array();
  for (int id = 0; id < kernel.input_count; ++id) {
    const TensorInfo& input = kernel.tensors[id];
    inputs.push_back({{"type", name_of(input.type)},
                      {"shape", input.shape},
                      {"low", to_double(ranges[id].low, input.type)},
                      {"high", to_double(ranges[id].high, input.type)}});
  }
  return {{"function", kernel.name},
          {"source", named.workload.source.text},
          {"inputs", inputs},
          {"max_autotune", kind == Part::Kind::LargeKernels}};
}

/// Adds what PyTorch finds to `rows`. Returns its version, or why it has found nothing.
std::string race(const Settings& settings, const Part& part, const Alarm& alarm, Json& rows) {
  const TemporaryFolder folder;
  Json question{{"backend", settings.device.hardware.backend},
                {"ordinal", settings.device.gpu->ordinal},
                {"emulated", settings.is_emulated()},
                {"model_seconds", settings.model_seconds},
                {"calls", Json::array()}};
  for (const SweepCase& named : part.workloads)
    question["calls"].push_back(call_of(named, part.kind));
  replace_file(folder.path() / "question.json", {to_text(question)});
  log(LogLevel::Info, "racing PyTorch");
  const CommandResult result = run_command(
      {{settings.python, "-B", settings.share / "race_torch.py", folder.path() / "question.json",
        folder.path() / "answer.json"},
       {"TUNEYARD_CACHE=" + settings.cache.string(), "TUNEYARD_COORDINATOR=", "TUNEYARD_REDIS="}},
      kPartSeconds, alarm.token());
  const std::string last_words = split(trim(result.output), '\n').back();
  if (result.status && result.status->code == kNoTorchStatus) return "not compared: " + last_words;
  Json found = Json::parse(read_value(folder.path() / "answer.json"), nullptr, false);
  if (!found.is_object()) found = {{"torch", "did not start"}, {"rows", Json::array()}};
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i < found["rows"].size()) {
      rows[i].update(found["rows"][i]);
    } else {
      rows[i]["torch_error"] =
          result.status ? "PyTorch ended early: " + last_words : "PyTorch ran out of time";
    }
  }
  return found["torch"].get<std::string>();
}

}  // namespace

Json tune_and_race(const Settings& settings, const Part& part) {
  const bool is_model = part.kind == Part::Kind::Model;
  const Alarm alarm(settings.interrupt, monotonic_seconds() + kPartSeconds);
  Json rows = Json::array();
  for (const SweepCase& named : part.workloads)
    rows.push_back(part.is_pythons() ? Json{{"name", named.name}} : tune(settings, named, alarm));
  std::string torch;
  try {
    torch = race(settings, part, alarm, rows);
  } catch (const Error& error) {
    torch = fmt::format("not compared: {}", error.what());
  }
  const std::map<Part::Kind, const char*> suites{{Part::Kind::Kernels, "Kernels"},
                                                 {Part::Kind::LargeKernels, "Large kernels"},
                                                 {Part::Kind::Model, "Models"},
                                                 {Part::Kind::Triton, "Triton"}};
  return {{"suite", suites.at(part.kind)},
          {"tune_seconds", is_model ? settings.model_seconds : settings.tune_seconds},
          {"torch", torch},
          {"workloads", rows}};
}

}  // namespace tuneyard::gpu_report
