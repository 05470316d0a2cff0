#include "support/json.h"

#include <nlohmann/json.hpp>

#include <set>

#include "support/error.h"

namespace tuneyard {
namespace {

/// Finds what the parser would let pass. Its own callback takes quadratic time on long lists.
class LimitChecker : public nlohmann::detail::json_sax_acceptor<Json> {
 public:
  explicit LimitChecker(std::string origin) : origin_(std::move(origin)) {}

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

std::string to_text(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json parse_json(const std::string& text, const std::string& origin) {
  LimitChecker inspector(origin);
  Json::sax_parse(text, &inspector, Json::input_format_t::json, true, true);
  return Json::parse(text, nullptr, true, true);
}

}  // namespace tuneyard
