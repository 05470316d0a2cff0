#include "tools/cli/answers.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "ir/graph/graph.h"
#include "kinds/graph/graph_tunable.h"
#include "kinds/python/description.h"
#include "runtime/client/cache_access.h"
#include "runtime/formats/t4_file.h"
#include "runtime/report/wording.h"
#include "support/interrupt.h"
#include "support/numbers.h"
#include "support/text.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

using report::items_in;
using report::text_in;

/// With this many operations to a byte, arithmetic rather than memory sets the pace.
constexpr double kComputeBound = 4;

std::string for_shell(const std::string& word) {
  constexpr std::string_view kHarmless =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";
  if (word.find_first_not_of(kHarmless) == std::string::npos) return word;
  return "'" + replace_all(word, "'", R"('\'')") + "'";
}

/// A model's would be of one of its regions, which no command can name, and Python has no code to
/// emit.
bool has_culprit(const Answer& answer, const Workload& workload) {
  return !answer.culprit.options.empty() && workload.kind != python::kKind;
}

std::string command_to_reproduce(const Answer& answer, const Workload& workload) {
  std::vector<std::string> words{"tuneyard", "emit", workload.source.name};
  if (!workload.entry.empty()) words.push_back("--entry=" + workload.entry);
  for (const auto& [name, size] : workload.sizes)
    words.push_back(fmt::format("--size={}={}", name, size));
  for (const auto& [name, value] : workload.scalars)
    words.push_back(fmt::format("--scalar={}={}", name, value));
  if (answer.hardware.is_gpu())
    words.push_back("--target=" + answer.hardware.fields()["architecture"]);
  words.insert(words.end(), {"--format=asm", "--options", to_json(answer.culprit.options).dump()});
  for (std::string& word : words) word = for_shell(word);
  return join(words, " ");
}

Json verdict_of(const Winner& winner) { return parse_json(winner.plan, "the stored plan"); }

std::string operators_of(const Json& region, const graph::Graph* graph) {
  const Json& nodes = items_in(region, "nodes");
  const auto is_known = [&](const Json& node) {
    return graph != nullptr && node.is_number_unsigned() && node < graph->nodes.size();
  };
  if (nodes.empty() || !is_known(nodes.front()) || !is_known(nodes.back()))
    return counted(count_of(nodes), "operator");
  const std::string& first = graph->nodes[nodes.front().get<size_t>()].id;
  if (nodes.size() == 1) return first;
  return fmt::format("{} operators, from {} to {}", nodes.size(), first,
                     graph->nodes[nodes.back().get<size_t>()].id);
}

/// Whether a plan's time was measured, and what it beat. For a kernel, an empty object.
Json ranking_of(const Winner& winner) {
  if (winner.plan.empty()) return Json::object();
  const Json verdict = verdict_of(winner);
  return {{"source", text_in(verdict, "source")},
          {"simulated_time_us", or_null(report::number_in(verdict, "simulated_seconds") * 1e6)},
          {"runners_up", items_in(verdict, "runners_up")}};
}

Json document_for(const Answer& answer, const Workload& workload, const Work& work) {
  const Winner& winner = answer.winner;
  const double per_second = winner.seconds > 0 ? 1e-9 / winner.seconds : 0;
  Json failures = Json::object();
  for (const auto& [failure, count] : answer.failures)
    failures[std::string(name_of(failure))] = count;
  Json result{
      {"hardware", answer.hardware.backend.empty() ? Json() : Json(answer.hardware.describe())},
      {"hardware_class", answer.hardware.fields()},
      {"options", report::choices_of(winner)},
      {"time_us", or_null(winner.seconds * 1e6)},
      {"cached", answer.cached},
      {"trials", answer.trials},
      {"confirmed", winner.confirmed},
      {"provisional", winner.provisional},
      {"stale", answer.stale},
      {"pinned", answer.pinned},
      {"gflops", or_null(work.operations * per_second)},
      {"gb_per_s", or_null(work.bytes * per_second)},
      {"default_time_us", or_null(winner.default_seconds * 1e6)},
      {"naive_time_us", or_null(winner.naive_seconds * 1e6)},
      {"naive_cut_off", winner.naive_cut_off},
      {"failures", failures}};
  result.update(ranking_of(winner));
  for (const Fault& each : answer.faults) {
    result["faults"].push_back({{"options", to_json(each.options)},
                                {"failure", name_of(each.failure)},
                                {"detail", each.detail}});
  }
  if (!answer.miss.empty()) result["miss"] = answer.miss;
  if (answer.nearest && !kind_of(workload).is_planned)
    result["nearest"] = {{"options", to_json(answer.nearest->options)}, {"measured", false}};
  if (!answer.error.empty()) result["error"] = answer.error;
  if (has_culprit(answer, workload)) result["reproduce"] = command_to_reproduce(answer, workload);
  return result;
}

void print_times(const Winner& winner, const Work& work) {
  const bool by_arithmetic = work.operations >= kComputeBound * work.bytes;
  const std::string rate = fmt::format(
      "  ({:.1f} {})", (by_arithmetic ? work.operations : work.bytes) / winner.seconds / 1e9,
      by_arithmetic ? "GFLOP/s" : "GB/s");
  row("time", fmt::format("{}{}{}", format_seconds(winner.seconds), work.bytes > 0 ? rate : "",
                          winner.is_complete() ? "" : ", the best so far, not confirmed"));
  if (winner.provisional)
    row("note", "provisional: the device was busy, or workers disagreed; tune times it again");
  std::vector<std::string> gains;
  if (winner.naive_seconds > 0) {
    gains.push_back(fmt::format("{}{:.1f}x over naive", winner.naive_cut_off ? "more than " : "",
                                winner.naive_seconds / winner.seconds));
  }
  if (winner.default_seconds > 0)
    gains.push_back(fmt::format("{:.2f}x over {}", winner.default_seconds / winner.seconds,
                                winner.plan.empty() ? "the default" : "LibTorch alone"));
  if (!gains.empty()) row("gain", join(gains));
}

void print_text(const Answer& answer, const Tunable& tunable, const Work& work) {
  const std::string& name = tunable.summary().name;
  say(answer.hardware.backend.empty() ? name
                                      : fmt::format("{} on {}", name, answer.hardware.describe()));
  if (answer.winner.seconds > 0) print_times(answer.winner, work);
  std::vector<std::string> trials{std::to_string(answer.trials)};
  for (const auto& [failure, count] : answer.failures)
    trials.push_back(fmt::format("{} {}", count, name_of(failure)));
  if (answer.cached)
    row("cache", answer.stale ? "hit, but stale: of another compiler or release, or of other "
                                "headers or parameter values"
                              : "hit");
  if (answer.pinned) row("pinned", "no search replaces it until 'tuneyard cache pin --unpin'");
  if (!answer.miss.empty()) row("cache", "miss: " + answer.miss);
  row("trials", join(trials));
  for (const Fault& each : answer.faults) {
    if (each.failure == Failure::WrongResult)
      row("wrong", fmt::format("{}: {}", to_string(each.options), each.detail));
  }
  if (const std::string printer = report::printer_of(to_json(answer.winner.options));
      answer.winner.seconds > 0 && tunable.workload().kind == kDefaultKind && !printer.empty())
    row("printer", printer);
  print_options(answer.winner.seconds > 0 ? "options" : "default", answer.winner.options);
  if (const auto* model = dynamic_cast<const GraphTunable*>(&tunable))
    print_plan(answer.winner, model->graph().get());
  if (answer.nearest && !tunable.kind().is_planned) {
    row("nearest", "its options, unmeasured for this workload:");
    print_options("", answer.nearest->options);
  }
}

/// A T1 file ends in .json too, and is easily named by mistake.
void check_replaceable(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return;
  const std::string text = read_file(path, INT32_MAX);
  if (!text.empty() && !count_t4_results(text))
    throw InputError("{} is not a T4 file, so it will not be replaced", path.string());
}

/// With several hardware classes, each file has a number before its ending.
void write_t4(const std::vector<Answer>& answers, const Tunable& tunable, Timing timing,
              const CommonArguments& arguments, const Path& file) {
  const CacheAccess cache(client_settings(arguments), true);
  for (size_t i = 0; i < answers.size(); ++i) {
    Path path = file;
    if (answers.size() > 1)
      path.replace_extension(std::to_string(i + 1) + path.extension().string());
    const Key key = tunable.key({answers[i].hardware}, timing);
    check_replaceable(path);
    const std::string text = t4_results(cache.reader(), key, tunable);
    replace_file(path, {text});
    if (answers[i].cached && count_t4_results(text) == 0)
      tell("warning: the cache has the winner but not its trials, as after importing an export");
    if (answers.size() > 1) tell(fmt::format("{}: {}", path.string(), key.hardware.describe()));
  }
}

}  // namespace

void print_plan(const Winner& winner, const graph::Graph* graph) {
  if (winner.plan.empty()) return;
  const Json verdict = verdict_of(winner);
  const Json& plan = items_in(verdict, "plan");
  row("plan", fmt::format("{} ({})", text_in(plan, "name"), text_in(verdict, "source")));
  std::string_view label = "regions";
  for (const Json& region : items_in(plan, "regions")) {
    const std::string printer = report::printer_of(items_in(region, "options"));
    row(std::exchange(label, ""),
        fmt::format("{} on {}{}: {}", text_in(region, "executor"), text_in(region, "device"),
                    printer.empty() ? "" : ", in " + printer, operators_of(region, graph)));
  }
  label = "beat";
  for (const Json& other : items_in(verdict, "runners_up")) {
    const bool has_time = report::number_in(other, "seconds") > 0;
    row(std::exchange(label, ""),
        fmt::format("{}{}: {}", text_in(other, "plan"),
                    has_time ? ", " + report::time_of(other) : "", text_in(other, "reason")));
  }
}

void print_answers(const std::vector<Answer>& answers, const Tunable& tunable,
                   const CommonArguments& arguments) {
  const Workload& workload = tunable.workload();
  const Work work = tunable.work();
  Json results = Json::array();
  for (const Answer& answer : answers) {
    results.push_back(document_for(answer, workload, work));
    if (!arguments.json && (answer.error.empty() || answer.winner.seconds > 0))
      print_text(answer, tunable, work);
    if (!answer.error.empty()) tell("error: " + answer.error);
    if (has_culprit(answer, workload))
      tell("to build such a candidate again: " + command_to_reproduce(answer, workload));
  }
  if (arguments.json) print_document({{"results", results}});
}

std::vector<Answer> run_and_print(const CommonArguments& arguments, const JobRequest& request,
                                  const Path& t4) {
  const auto tunable = check_aloud(request.workload, arguments);
  check_replaceable(t4);
  std::vector<Answer> answers = run_job(client_settings(arguments), request,
                                        {progress_display(arguments.quiet), catch_interrupts()});
  print_answers(answers, *tunable, arguments);
  if (!t4.empty()) write_t4(answers, *tunable, request.timing, arguments, t4);
  return answers;
}

Exit exit_for(const std::vector<Answer>& answers) {
  const auto has_failed = [](const Answer& answer) { return !answer.error.empty(); };
  return std::ranges::any_of(answers, has_failed) ? Exit::Failed : Exit::Done;
}

}  // namespace tuneyard::cli
