#include "tools/cli/option_choice.h"

#include <nlohmann/json.hpp>

#include "ir/limits.h"
#include "kernels/mapper.h"
#include "support/text.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"
#include "worker/discovery.h"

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
void ask_fleet(const Arguments& arguments, const HardwareClass& hardware, Answer& answer) {
  const ClientSettings settings = client_settings(arguments);
  if (settings.coordinator.empty()) return;
  JobRequest request = query_for(workload_of(arguments), arguments);
  request.device = hardware.id();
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

bool looks_up(const Arguments& arguments) {
  return arguments.options == "best" || arguments.options == "nearest";
}

OptionChoice choose_options(const Arguments& arguments, Finder& finder, const Analysis& analysis,
                            const Device& device, const Space& space) {
  const std::string& text = arguments.options;
  if (looks_up(arguments)) {
    Device here = device;
    find_headers(analysis, here);
    Found found = finder.find(Key::of(analysis, here, timing_of(arguments)), space);
    if (found.record) {
      // Hardware that is not here has no compiler to differ from.
      if (device.compiler.empty()) {
        found.answer.stale = found.record->key.generator != kGeneratorVersion ||
                             found.record->edition != space.edition;
      }
      if (analysis.user_template && found.tier != Tier::Fetched)
        ask_fleet(arguments, device.hardware, found.answer);
      return {space.point_of(found.answer.winner.options), found.answer.origin(), found.tier};
    }
    log(LogLevel::Debug, "a miss: {}", found.answer.miss);
    if (text == "nearest" && found.neighbour) {
      log(LogLevel::Warning, "adapting the winner of {}, which is unmeasured for this shape",
          found.neighbour->title);
      return {space.adapt(found.neighbour->winner.options), "adapted"};
    }
  }
  if (looks_up(arguments) || text == "default") return {space.default_point(), "default"};
  if (text == "naive") return {space.canonical(space.naive), text};
  if (text.starts_with("random:")) {
    Random random(
        whole_number(text.substr(text.find(':') + 1), "the seed in random:SEED", 0, INT64_MAX));
    return {space.sample(random), "random"};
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
