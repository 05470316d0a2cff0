#include "tools/cli/option_choice.h"

#include <nlohmann/json.hpp>

#include "ir/limits.h"
#include "runtime/local_worker.h"
#include "support/text.h"
#include "tunable/options_json.h"

namespace tuneyard::cli {
namespace {

/// Takes the options alone, or a document of tune, query, run or emit that has them.
Options options_in(Json document, const std::string& origin) {
  if (document.is_object() && document.contains("results")) {
    if (!document["results"].is_array() || document["results"].size() != 1) {
      throw InputError("{} does not have exactly one result; give the options of the one you mean",
                       origin);
    }
    document = Json(document["results"][0]);
  }
  if (document.is_object() && document.contains("options")) document = Json(document["options"]);
  return options_from(document, origin);
}

/// On a fleet, it is the workers' headers that make a template's winner stale, and not this box's.
void ask_fleet(const ClientSettings& settings, const JobRequest& request, Answer& answer) {
  if (settings.coordinator.empty()) return;
  try {
    const std::vector<Answer> answers = run_job(settings, request, {});
    if (answers[0].cached) answer = answers[0];
  } catch (const Error& error) {
    log(LogLevel::Warning, "cannot tell whether the workers' headers have changed: {}",
        error.what());
  }
}

}  // namespace

Options given_options(const std::string& text) {
  const bool is_inline = trim(text).starts_with('{');
  const std::string origin = is_inline ? "--options" : text;
  return options_in(parse_json(is_inline ? text : read_text_file(text, kMaxSourceBytes), origin),
                    origin);
}

ClientSettings client_settings(const CommonArguments& arguments, const OptionArguments& lookup) {
  ClientSettings settings = client_settings(arguments);
  settings.lookup_seconds = parse_duration(lookup.lookup_timeout);
  return settings;
}

OptionChoice choose_options(const OptionArguments& arguments, const ClientSettings& settings,
                            WinnerFinder& finder, const Tunable& tunable, const Device& device,
                            const Space& space) {
  const std::string& text = arguments.options;
  if (arguments.looks_up()) {
    Device here = device;
    find_headers(tunable, here);
    TieredLookup found = finder.find(tunable.key(here, timing_of(arguments.timing)), space);
    if (found.record) {
      // Hardware that is not here has no compiler to differ from.
      if (device.compiler.empty()) {
        found.answer.stale = found.record->key.generator != kGeneratorVersion ||
                             found.record->edition != space.edition;
      }
      if (tunable.kind().uses_installed_headers && found.tier != Tier::Fetched)
        ask_fleet(settings, query_for(tunable.workload(), device.hardware.id(), arguments.timing),
                  found.answer);
      return {space.point_of(found.answer.winner.options), found.answer.origin(), found.tier,
              found.record};
    }
    log(LogLevel::Debug, "a miss: {}", found.answer.miss);
    if (text == "nearest" && found.neighbour) {
      log(LogLevel::Warning, "adapting the winner of {}, which is unmeasured for this shape",
          found.neighbour->title);
      return {space.adapt(found.neighbour->winner.options), "adapted"};
    }
  }
  if (arguments.looks_up() || text == "default") return {space.default_point(), "default"};
  if (text == "naive") return {space.canonical(space.naive), text};
  if (text.starts_with("random:")) {
    Random random(
        whole_number(text.substr(text.find(':') + 1), "the seed in random:SEED", 0, INT64_MAX));
    // The same seed must work on a machine that lacks the kind's tool.
    const Kind& kind = tunable.kind();
    Point point;
    do {
      point = space.sample(random);
    } while (!kind.tool.empty() && kind.needs_tool({space.options_at(point)}));
    return {point, "random"};
  }
  std::error_code ignored;
  if (!trim(text).starts_with('{') && !std::filesystem::exists(text, ignored)) {
    throw InputError(
        "--options takes best, nearest, default, naive, random:SEED or a JSON file, and there is "
        "no file '{}'",
        text);
  }
  return {space.point_of(given_options(text)), "given"};
}

}  // namespace tuneyard::cli
