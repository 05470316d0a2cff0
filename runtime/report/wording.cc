#include "runtime/report/wording.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "support/text.h"
#include "tunable/options_json.h"

namespace tuneyard::report {

std::string text_in(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return "";
  return found->is_string() ? found->get<std::string>() : found->dump();
}

double number_in(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number() ? found->get<double>() : 0;
}

const Json& items_in(const Json& object, const char* key) {
  static const Json none = Json::array();
  const auto found = object.find(key);
  return found != object.end() && found->is_structured() ? *found : none;
}

Json choices_of(const Winner& winner) {
  if (winner.plan.empty()) return to_json(winner.options);
  return items_in(parse_json(winner.plan, "the stored plan"), "plan");
}

std::string printer_of(const Json& options) {
  const std::string printer = text_in(options, "printer");
  if (printer == "native") return "native CUDA or HIP";
  return printer == "triton" ? "Triton" : "";
}

std::string time_of(const Json& timed) {
  const std::string source = text_in(timed, "source");
  return fmt::format("{} ({})", format_seconds(number_in(timed, "seconds")),
                     source.empty() ? "predicted" : source);
}

std::string name_of_step(const Json& step) {
  if (text_in(step, "streamed") == "true") return "streamed weight";
  return text_in(step, "kind") == "transfer" ? "transfer" : "region " + text_in(step, "region");
}

std::string work_of(const Json& step) {
  if (text_in(step, "kind") == "transfer") {
    return fmt::format("{}, {}, {} to {}", text_in(step, "value"),
                       format_bytes(static_cast<int64_t>(number_in(step, "bytes"))),
                       text_in(step, "from"), text_in(step, "to"));
  }
  constexpr size_t kMostNamed = 6;
  const Json& ops = items_in(step, "ops");
  std::vector<std::string> names(std::min(ops.size(), kMostNamed));
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string op = ops[i];
    names[i] = replace_all(op.substr(0, op.find('.')), "aten::", "");
  }
  return join(names) +
         (ops.size() > kMostNamed ? fmt::format(" and {} more", ops.size() - kMostNamed) : "");
}

}  // namespace tuneyard::report
