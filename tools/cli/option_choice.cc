#include "tools/cli/option_choice.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <set>

#include "ir/limits.h"
#include "support/text.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"

namespace tuneyard::cli {
namespace {

Json parse_document(const std::string& text, const std::string& origin) {
  constexpr int kDeepest = 16;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kDeepest) throw InputError("{} is nested too deeply to be options", origin);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key &&
        !keys.back().insert(parsed.get<std::string>()).second) {
      throw InputError("{} gives {} twice", origin, parsed.dump());
    }
    return true;
  };
  try {
    return Json::parse(text, watch, true, true);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw InputError("{} is not JSON: {}", origin, reason.substr(reason.find("] ") + 2));
  }
}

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
  if (!document.is_object())
    throw InputError(R"({} must be an object of options, such as {{"s0.threads": 1}})", origin);
  Options options;
  for (const auto& [name, value] : document.items()) {
    if (value.is_boolean()) {
      options[name] = value.get<bool>();
    } else if (value.is_string()) {
      options[name] = value.get<std::string>();
    } else if (value.is_number() && std::fabs(value.get<double>()) < 0x1p53 &&
               value == value.get<int64_t>()) {
      options[name] = value.get<int64_t>();
    } else {
      throw InputError("the option '{}' must be a whole number, a string, true or false, not {}",
                       name, value.dump());
    }
  }
  return options;
}

}  // namespace

std::vector<Answer> cached_winners(const Arguments& arguments, const Workload& workload,
                                   const std::string& device) {
  if (arguments.options != "best") return {};
  JobRequest request = query_for(workload, arguments);
  request.device = device;
  try {
    std::vector<Answer> answers = stored_answers(client_settings(arguments), request);
    std::erase_if(answers, [](const Answer& answer) { return !answer.cached; });
    return answers;
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    log(LogLevel::Warning, "{}; going on with the default schedule", error.what());
    return {};
  }
}

OptionChoice choose_options(const Arguments& arguments, const std::vector<Answer>& winners,
                            const HardwareClass& hardware, const Space& space) {
  const std::string& text = arguments.options;
  for (const Answer& answer : winners) {
    const auto point =
        answer.hardware == hardware ? space.try_point_of(answer.winner.options) : std::nullopt;
    if (point) return {*point, answer.stale ? "stale" : "cached"};
  }
  if (text == "best" || text == "default") return {space.default_point(), "default"};
  if (text == "naive") return {space.naive, text};
  if (text.starts_with("random:")) {
    Random random(
        whole_number(text.substr(text.find(':') + 1), "the seed in random:SEED", 0, INT64_MAX));
    return {space.sample(random), "random"};
  }
  const bool is_inline = trim(text).starts_with('{');
  std::error_code ignored;
  if (!is_inline && !std::filesystem::exists(text, ignored)) {
    throw InputError(
        "--options takes best, default, naive, random:SEED or a JSON file, and there is no file "
        "'{}'",
        text);
  }
  const std::string origin = is_inline ? "--options" : text;
  return {space.point_of(options_in(
              parse_document(is_inline ? text : read_text_file(text, kMaxSourceBytes), origin),
              origin)),
          "given"};
}

}  // namespace tuneyard::cli
