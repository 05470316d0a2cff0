#include "cache/export_file.h"

#include <nlohmann/json.hpp>

#include <sstream>

#include "support/text.h"

namespace tuneyard {
namespace {

Json lines_of(const std::string& text) {
  Json lines = Json::array();
  std::istringstream stream(text + "\n");
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Json workload_entry(const std::string& id, const WorkloadRecord& record) {
  const Workload& workload = record.workload;
  Json object{{"id", id},
              {"file", workload.source.name},
              {"source", digest(workload.source.text)},
              {"entry", workload.entry},
              {"sizes", workload.sizes},
              {"scalars", workload.scalars},
              {"values", workload.values},
              {"strides", workload.strides},
              {"timing", name_of(record.timing)}};
  if (workload.kind != kDefaultKind) object["language"] = workload.kind;
  for (const auto& [name, file] : workload.files) {
    object["files"][name] = file.path.empty() ? Json{{"digest", digest(file.bytes)}}
                                              : Json{{"digest", file.digest}, {"path", file.path}};
  }
  return object;
}

/// Reads a field, and names it if that fails.
template <typename Value>
void take(const Json& object, const char* name, Value& value) {
  if (!object.contains(name)) throw InputError("it has no '{}'", name);
  try {
    if (std::is_integral_v<Value> && object[name].is_number_float())
      throw InputError("its '{}' is not a whole number", name);
    object[name].get_to(value);
  } catch (const Json::type_error&) {
    throw InputError("its '{}' is of the wrong type", name);
  }
}

const Json& part(const Json& object, const char* name, Json::value_t type) {
  if (!object.contains(name) || object[name].type() != type)
    throw InputError("it has no {} called '{}'", Json(type).type_name(), name);
  return object[name];
}

Timing timing_from(const Json& object) {
  std::string name;
  take(object, "timing", name);
  if (const auto timing = timing_named(name)) return *timing;
  throw InputError("its 'timing' is not warm or cold");
}

Key key_from(const Json& object) {
  Key key{.timing = timing_from(object)};
  take(object, "structure", key.structure);
  take(object, "types", key.signature.types);
  take(object, "shapes", key.signature.shapes);
  take(object, "strides", key.signature.strides);
  take(object, "scalars", key.signature.scalars);
  take(object, "backend", key.hardware.backend);
  take(object, "capability", key.hardware.capability);
  take(object, "speed", key.hardware.speed);
  take(object, "compiler", key.compiler);
  take(object, "generator", key.generator);
  return key;
}

/// What a search has found and spent, in the file's order. It serves both writing and reading.
template <typename Record, typename Visit>
void for_each_result(Record& record, const Visit& visit) {
  visit("seconds", record.winner.seconds);
  visit("spread", record.winner.spread);
  visit("confirmed", record.winner.confirmed);
  visit("pinned", record.pinned);
  visit("baseline_seconds", record.baseline.seconds);
  visit("baseline_spread", record.baseline.spread);
  visit("default_seconds", record.winner.default_seconds);
  visit("naive_seconds", record.winner.naive_seconds);
  visit("naive_cut_off", record.winner.naive_cut_off);
  visit("spent_trials", record.spent_trials);
  visit("spent_seconds", record.spent_seconds);
  visit("exhausted", record.exhausted);
  visit("unix_milliseconds", record.unix_milliseconds);
}

WinnerRecord winner_from(const Json& object) {
  WinnerRecord record{key_from(part(object, "key", Json::value_t::object))};
  Winner& winner = record.winner;
  winner.options = options_from(part(object, "options", Json::value_t::object), "its options");
  take(object, "title", record.title);
  for_each_result(record, [&](const char* name, auto& field) { take(object, name, field); });
  if (object.contains("withdrawn")) take(object, "withdrawn", record.withdrawn);
  if (object.contains("edition")) take(object, "edition", record.edition);
  if (object.contains("provisional")) take(object, "provisional", winner.provisional);
  if (object.contains("owner")) take(object, "owner", record.owner);
  if (object.contains("plan")) take(object, "plan", winner.plan);
  check_entry(entry_of(record));
  return record;
}

void take_files(const Json& object, const Json& document, Workload& workload) {
  for (const auto& [name, stated] : part(object, "files", Json::value_t::object).items()) {
    Attachment& file = workload.files[name];
    take(stated, "digest", file.digest);
    if (stated.contains("path")) {
      take(stated, "path", file.path);
      continue;
    }
    std::string text;
    take(part(document, "attachments", Json::value_t::object), file.digest.c_str(), text);
    file.bytes = from_base64(text).value_or("");
    if (digest(file.bytes) != std::exchange(file.digest, ""))
      throw InputError("its file {} is damaged", name);
  }
}

WorkloadRecord workload_from(const Json& object, const Json& document) {
  const Json& sources = part(document, "sources", Json::value_t::object);
  WorkloadRecord record{.timing = timing_from(object)};
  Workload& workload = record.workload;
  std::string source;
  std::vector<std::string> lines;
  take(object, "source", source);
  take(sources, source.c_str(), lines);
  workload.source.text = join(lines, "\n");
  take(object, "file", workload.source.name);
  take(object, "entry", workload.entry);
  take(object, "sizes", workload.sizes);
  take(object, "scalars", workload.scalars);
  take(object, "values", workload.values);
  take(object, "strides", workload.strides);
  if (object.contains("language")) take(object, "language", workload.kind);
  if (object.contains("files")) take_files(object, document, workload);
  return record;
}

void read_each(const Json& document, const char* name, const char* noun,
               const std::function<void(const Json&)>& read) {
  for (int number = 1; const Json& each : part(document, name, Json::value_t::array)) {
    try {
      read(each);
    } catch (const Error& error) {
      throw InputError("{} {}: {}", noun, number, error.what());
    }
    ++number;
  }
}

Export export_from(const Json& document) {
  if (!document.contains("kind") || document["kind"] != kExportKind)
    throw InputError("it is not what 'tuneyard cache export' writes");
  int64_t format = 0;
  take(document, "format", format);
  if (format != kExportFormat) {
    throw InputError("it has format {}, but this release reads only {}; upgrade Tuneyard", format,
                     kExportFormat);
  }
  Export contents;
  read_each(document, "winners", "winner",
            [&](const Json& each) { contents.winners.push_back(winner_from(each)); });
  read_each(document, "workloads", "workload", [&](const Json& each) {
    const WorkloadRecord record = workload_from(each, document);
    contents.workloads[record.id()] = record;
  });
  return contents;
}

}  // namespace

Json to_json(const WinnerRecord& record) {
  const Key& key = record.key;
  const Winner& winner = record.winner;
  Json object{{"id", key.id()},
              {"title", record.title},
              {"key",
               {{"structure", key.structure},
                {"types", key.signature.types},
                {"shapes", key.signature.shapes},
                {"strides", key.signature.strides},
                {"scalars", key.signature.scalars},
                {"timing", name_of(key.timing)},
                {"backend", key.hardware.backend},
                {"capability", key.hardware.capability},
                {"speed", key.hardware.speed},
                {"compiler", key.compiler},
                {"generator", key.generator}}},
              {"options", to_json(winner.options)}};
  for_each_result(record, [&](const char* name, const auto& field) { object[name] = field; });
  if (!winner.plan.empty()) object["plan"] = winner.plan;
  if (winner.provisional) object["provisional"] = true;
  if (!record.owner.empty()) object["owner"] = record.owner;
  if (record.withdrawn) object["withdrawn"] = true;
  if (!record.edition.empty()) object["edition"] = record.edition;
  return object;
}

std::string to_text(const Export& contents) {
  Json winners = Json::array();
  for (const WinnerRecord& record : contents.winners) winners.push_back(to_json(record));
  Json workloads = Json::array();
  std::map<std::string, Json> sources;
  std::map<std::string, std::string> attachments;
  for (const auto& [id, record] : contents.workloads) {
    workloads.push_back(workload_entry(id, record));
    Json& lines = sources[workloads.back()["source"]];
    if (lines.is_null()) lines = lines_of(record.workload.source.text);
    for (const auto& [name, file] : record.workload.files) {
      if (file.path.empty()) attachments[digest(file.bytes)] = to_base64(file.bytes);
    }
  }
  Json document{{"kind", kExportKind},
                {"format", kExportFormat},
                {"winners", std::move(winners)},
                {"workloads", std::move(workloads)},
                {"sources", sources}};
  if (!attachments.empty()) document["attachments"] = attachments;
  return to_text(document);
}

Export parse_export(const std::string& text, const std::string& origin) {
  const Json document = parse_json(text, origin);
  try {
    return export_from(document);
  } catch (const InputError& error) {
    throw InputError("cannot import {}: {}", origin, error.what());
  }
}

}  // namespace tuneyard
