#include "runtime/formats/t4_file.h"

#include <nlohmann/json.hpp>

#include "cache/store.h"
#include "kinds/template/template_tunable.h"
#include "support/text.h"
#include "support/version.h"
#include "tunable/options_json.h"

namespace tuneyard {
namespace {

const char* invalidity_of(Failure failure) {
  switch (failure) {
    case Failure::None: return "correct";
    case Failure::CompileError:
    case Failure::CompileTimeout: return "compile";
    case Failure::Timeout:
    case Failure::TooSlow: return "timeout";
    case Failure::WrongResult: return "correctness";
    case Failure::Spills: return "constraints";
    default: return "runtime";
  }
}

/// Options hold a float as its text.
Json configuration_of(const Options& options, const Tunable& tunable) {
  Json configuration = to_json(options);
  const auto* own = dynamic_cast<const TemplateTunable*>(&tunable);
  if (own == nullptr) return configuration;
  for (const templates::TuningParameter& each : own->bound().parameters) {
    Json& value = configuration[each.name];
    if (!value.is_string() || !std::ranges::all_of(each.values, &templates::Value::is_number))
      continue;
    if (const auto number = parse_real(value.get<std::string>())) value = *number;
  }
  return configuration;
}

Json result_of(const TrialRecord& trial, const Tunable& tunable) {
  const Measurement& measurement = trial.measurement;
  const std::optional<double> seconds = measurement.seconds();
  Json runtimes = Json::array();
  for (const double sample : seconds ? measurement.samples : std::vector<double>())
    runtimes.push_back(1e3 * sample);
  const Json time = seconds ? Json(1e3 * *seconds) : Json(name_of(measurement.failure));
  return {{"timestamp", format_date(trial.unix_milliseconds)},
          {"configuration", configuration_of(trial.candidate.options, tunable)},
          {"times", {{"runtimes", runtimes}}},
          {"invalidity", invalidity_of(measurement.failure)},
          {"correctness", seconds ? 1 : 0},
          {"measurements", Json::array({{{"name", "time"}, {"value", time}, {"unit", "ms"}}})},
          {"objectives", Json::array({"time"})}};
}

std::string latest_version(const CacheReader& reader, const Key& key) {
  std::pair<int64_t, std::string> latest{0, key.id()};
  reader.scan({.record_type = RecordType::Trials, .prefix = key.prefix(), .keys_only = true},
              [&](std::string_view id, std::string_view /*value*/) {
                latest = std::max(latest, {unix_milliseconds_of_trial(id),
                                           std::string(id.substr(0, kKeyIdLength))});
                return true;
              });
  return latest.second;
}

}  // namespace

std::optional<size_t> count_t4_results(const std::string& text) {
  const Json document = Json::parse(text, nullptr, false);
  if (!document.contains("schema_version") || !document.contains("results")) return std::nullopt;
  return document["results"].size();
}

std::string t4_results(const CacheReader& reader, const Key& key, const Tunable& tunable) {
  Json results = Json::array();
  std::map<Options, size_t> places;
  reader.visit_trials(latest_version(reader, key), [&](const TrialRecord& trial) {
    const Failure failure = trial.measurement.failure;
    if (!trial.counted || is_circumstantial(failure) || failure == Failure::Duplicate) return;
    results[places.emplace(trial.candidate.options, places.size()).first->second] =
        result_of(trial, tunable);
  });
  return to_text(Json{{"schema_version", "1.0.0"},
                      {"metadata",
                       {{"timeunit", "milliseconds"},
                        {"kernel", tunable.summary().name},
                        {"hardware", key.hardware.describe()},
                        {"tuner", "tuneyard " + std::string(version())}}},
                      {"results", std::move(results)}});
}

}  // namespace tuneyard
