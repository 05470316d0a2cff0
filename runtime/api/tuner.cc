#include "tuneyard/tuner.h"

#include <algorithm>

#include "runtime/api/call_context.h"
#include "runtime/api/errors.h"
#include "runtime/api/options.h"
#include "runtime/api/problem.h"
#include "runtime/formats/winners_file.h"
#include "support/text.h"

namespace tuneyard::tc {
namespace {

Result result_of(const Answer& answer, bool has_winner) {
  return {exactly(answer.winner.options), has_winner,
          answer.winner.confirmed,        answer.stale,
          answer.winner.seconds,          answer.trials,
          answer.hardware.describe(),     has_winner ? "" : answer.miss,
          answer.winner.provisional};
}

void set_budget(const TunerConfig& config, JobRequest& request) {
  if (config.trials.value_or(0) < 0 || !(config.seconds.value_or(1) > 0))
    throw InputError("a budget needs trials from 0 up, and a time above 0");
  if (config.trials || config.seconds) {
    request.mode = JobRequest::Mode::Resume;
    request.budget = {std::min(config.trials.value_or(INT64_MAX), Budget::kAnyTrials),
                      config.seconds.value_or(Budget::kAnyTime)};
  }
  if (config.retune) request.mode = JobRequest::Mode::Retune;
}

/// Keeps a local worker to the GPUs of `config`. Returns a selector for their hardware classes.
std::string confine(const TunerConfig& config, const Settings& settings, DLDevice place,
                    ClientSettings& client) {
  const char* variable =
      place.device_type == kDLCUDA ? "CUDA_VISIBLE_DEVICES" : "HIP_VISIBLE_DEVICES";
  const std::optional<std::string> own = environment(variable);
  const std::optional<std::string> visible = own ? own : environment("CUDA_VISIBLE_DEVICES");
  std::vector<std::string> names;
  std::string selector;
  for (const int ordinal : config.devices) {
    selector += CallContext(settings, {place.device_type, ordinal}).device.id();
    std::string name = visible ? split(*visible, ',').at(ordinal) : std::to_string(ordinal);
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  client.worker_environment.push_back(fmt::format("{}={}", variable, join(names, ",")));
  return selector;
}

void store(const Path& file, const Problem& problem, const CallContext& context,
           const std::vector<Answer>& answers) {
  const std::vector<Device> tuned =
      context.finder->devices_with_winners(problem.analysis, Timing::Warm);
  Export more;
  for (const Answer& answer : answers) {
    if (answer.winner.seconds <= 0) continue;
    const auto known = std::ranges::find(tuned, answer.hardware, &Device::hardware);
    const Device device = known != tuned.end() ? *known : Device{answer.hardware, "unknown"};
    const Key key = Key::of(problem.analysis, device, Timing::Warm);
    more.winners.push_back({.key = key,
                            .winner = answer.winner,
                            .unix_milliseconds = Clock().unix_milliseconds(),
                            .title = problem.title()});
    more.workloads[key.workload_id()] = {problem.workload};
  }
  if (!more.winners.empty()) add_to_winners_file(file, more);
}

Result search(const Problem& problem, const MappingOptions& start, const TunerConfig& config,
              const Settings& settings, const Watcher& watcher) {
  CallContext context(settings, problem.place);
  JobRequest request = context.request_for(problem.workload, settings.level);
  set_budget(config, request);
  request.strategy = config.strategy;
  request.seed = config.seed;
  const auto mapper = make_mapper(problem.analysis.kernel, context.device.hardware);
  const Space& space = mapper->space();
  const Options first =
      space.options_at(resolve_options(start, *mapper, space.default_point()).point);
  // Any search tries a preset's options anyway, and on other hardware these would be the wrong
  // ones.
  if (!start.changes().empty()) request.options = first;
  if (config.threads > 0)
    context.client.worker_environment.push_back(
        fmt::format("TUNEYARD_COMPILERS={}", config.threads));
  if (!config.devices.empty() && context.device.gpu && context.client.coordinator.empty()) {
    const std::string selector = confine(config, settings, problem.place, context.client);
    if (config.target.empty()) request.device = selector;
  }
  if (!config.target.empty()) request.device = config.target;
  if (!config.cache_file.empty()) prepare_winners_file(config.cache_file);

  bool was_stopped = false;
  const std::vector<Answer> answers = run_watched(context.client, request, watcher, was_stopped);
  context.finder->forget(context.key_of(problem.analysis));
  if (!config.cache_file.empty()) store(config.cache_file, problem, context, answers);
  if (was_stopped) throw Interrupted("the search was interrupted");
  for (const Answer& answer : answers) {
    if (!answer.error.empty()) throw Error("{}: {}", answer.hardware.describe(), answer.error);
  }
  const auto own = std::ranges::find(answers, context.device.hardware, &Answer::hardware);
  const Answer& answer = own != answers.end() ? *own : answers.front();
  Result result = result_of(answer, answer.winner.seconds > 0);
  if (!result.found) result.options = start;
  return result;
}

}  // namespace

Result tune(const std::string& source, const std::string& entry, Tensors inputs,
            const MappingOptions& start, const TunerConfig& config, const Settings& settings,
            const Watcher& watcher) {
  return publicly(
      [&] { return search(Problem(source, entry, inputs), start, config, settings, watcher); });
}

Result query(const std::string& source, const std::string& entry, Tensors inputs,
             const Settings& settings) {
  return publicly([&] {
    const Problem problem(source, entry, inputs);
    const CallContext context(settings, problem.place);
    const auto mapper = make_mapper(problem.analysis.kernel, context.device.hardware);
    const TieredLookup found =
        context.finder->find(context.key_of(problem.analysis), mapper->space());
    return result_of(found.answer, found.record.has_value());
  });
}

std::vector<MappingOptions> load_options(const std::string& cache_file, const std::string& source,
                                         const std::string& entry, Tensors inputs, int64_t count) {
  return publicly([&] {
    if (count < 0) throw InputError("the count of winners is {}, but must be from 0 up", count);
    const Problem problem(source, entry, inputs);
    const Device device = device_at(problem.place);
    const Key key = Key::of(problem.analysis, device, Timing::Warm);
    const auto mapper = make_mapper(problem.analysis.kernel, device.hardware);
    std::vector<WinnerRecord> winners = read_winners_file(cache_file).winners;
    std::erase_if(winners, [&](const WinnerRecord& each) {
      return each.withdrawn || !each.key.has_case_of(key) ||
             !mapper->space().allows(each.winner.options);
    });
    std::ranges::stable_sort(winners, {}, [](const WinnerRecord& each) {
      return std::tuple(!each.pinned, !each.winner.confirmed, !each.winner.provisional,
                        each.winner.seconds);
    });
    std::vector<MappingOptions> found;
    for (const WinnerRecord& record : winners) {
      MappingOptions options = exactly(record.winner.options);
      if (std::ssize(found) < count && std::ranges::count(found, options) == 0)
        found.push_back(std::move(options));
    }
    return found;
  });
}

}  // namespace tuneyard::tc
