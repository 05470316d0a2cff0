#include "tools/conformance/record.h"

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/json.h"

namespace tuneyard::conformance {
namespace {

constexpr const char* kRecordFile = "record.json";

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

}  // namespace tuneyard::conformance
