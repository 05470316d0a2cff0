#include "protocol/json.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <set>

#include "support/error.h"

namespace tuneyard {
namespace {

/// Finds what the parser would let pass. Its own callback takes quadratic time on long lists.
class Inspector : public nlohmann::detail::json_sax_acceptor<Json> {
 public:
  explicit Inspector(std::string origin) : origin_(std::move(origin)) {}

  bool start_object(size_t /*size*/) { return enter(); }
  bool start_array(size_t /*size*/) { return enter(); }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }

  bool key(const std::string& name) {
    if (keys_.back().insert(name).second) return true;
    throw InputError("{} gives {} twice", origin_, Json(name).dump());
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) {
    const std::string_view reason = error.what();
    throw InputError("{} is not JSON: {}", origin_, reason.substr(reason.find("] ") + 2));
  }

 private:
  bool enter() {
    constexpr size_t kDeepest = 16;
    if (keys_.size() == kDeepest) throw InputError("{} is nested too deeply", origin_);
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string origin_;
  std::vector<std::set<std::string>> keys_;
};

}  // namespace

Json to_json(const OptionValue& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Json to_json(const Options& options) {
  Json object = Json::object();
  for (const auto& [name, value] : options) object[name] = to_json(value);
  return object;
}

Json or_null(double value) { return value > 0 ? Json(value) : Json(); }

std::string to_text(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json parse_json(const std::string& text, const std::string& origin) {
  Inspector inspector(origin);
  Json::sax_parse(text, &inspector, Json::input_format_t::json, true, true);
  return Json::parse(text, nullptr, true, true);
}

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
