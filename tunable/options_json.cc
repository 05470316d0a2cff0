#include "tunable/options_json.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "support/error.h"

namespace tuneyard {
Json to_json(const OptionValue& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Json to_json(const Options& options) {
  Json object = Json::object();
  for (const auto& [name, value] : options) object[name] = to_json(value);
  return object;
}

Json or_null(double value) { return value > 0 ? Json(value) : Json(); }

Options options_from(const Json& object, const std::string& origin) {
  if (!object.is_object())
    throw InputError(R"({} must be an object of options, such as {{"s0.threads": 1}})", origin);
  Options options;
  for (const auto& [name, value] : object.items()) {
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

}  // namespace tuneyard
