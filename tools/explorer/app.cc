#include "tools/explorer/app.h"

#include <nlohmann/json.hpp>

#include <array>

#include "runtime/report/report.h"
#include "support/text.h"
#include "tools/explorer/assets.h"
#include "tools/explorer/pages.h"

namespace tuneyard::explorer {
namespace {

enum class Kind : uint8_t {
  Page,      ///< A GET.
  Question,  ///< A POST that changes nothing, and runs nothing of a user's.
  Action,
};

struct Route {
  std::string_view path;
  Kind kind;
  Reply (*answer)(App&, const Json&);
};

template <Json (*page)(App&, const Json&)>
Reply as_json(App& app, const Json& given) {
  return {page(app, given).dump(-1, ' ', false, Json::error_handler_t::replace)};
}

Reply timeline(App& app, const Json& given) {
  return {.body = report::timeline(run_page(app, given), number_of(given, "observed", 0) != 0),
          .type = "text/html; charset=utf-8",
          .is_report = true};
}

Reply trace(App& app, const Json& given) {
  return {.body = report::trace(run_page(app, given), number_of(given, "observed", 0) != 0),
          .file_name = "trace.json"};
}

Reply layout(App& app, const Json& given) { return {lay_out(given, app.closing.get_token())}; }

constexpr std::array kRoutes{Route{"api/status", Kind::Page, as_json<status_page>},
                             Route{"api/fleet", Kind::Page, as_json<fleet_page>},
                             Route{"api/jobs", Kind::Page, as_json<jobs_page>},
                             Route{"api/job", Kind::Page, as_json<job_page>},
                             Route{"api/cache", Kind::Page, as_json<cache_page>},
                             Route{"api/kernel", Kind::Page, as_json<kernel_page>},
                             Route{"api/source", Kind::Page, as_json<source_page>},
                             Route{"api/models", Kind::Page, as_json<models_page>},
                             Route{"api/model", Kind::Page, as_json<model_page>},
                             Route{"api/runs", Kind::Page, as_json<runs_page>},
                             Route{"api/run", Kind::Page, as_json<run_page>},
                             Route{"api/timeline", Kind::Page, timeline},
                             Route{"api/trace", Kind::Page, trace},
                             Route{"api/layout", Kind::Question, layout},
                             Route{"api/choices", Kind::Question, as_json<choices_page>},
                             Route{"api/execute", Kind::Action, as_json<execute_action>},
                             Route{"api/stop", Kind::Action, as_json<stop_action>},
                             Route{"api/check", Kind::Action, as_json<check_action>},
                             Route{"api/cancel", Kind::Action, as_json<cancel_action>},
                             Route{"api/pin", Kind::Action, as_json<pin_action>}};

}  // namespace

App::App(ClientSettings settings, std::vector<Model> models, bool is_read_only)
    : read_only(is_read_only), monitor(settings), executions(std::move(settings)) {
  opened.reserve(models.size());
  for (Model& each : models) opened.push_back(std::make_shared<const Model>(std::move(each)));
}

Reply respond(App& app, const Request& request) {
  const auto* const route = std::ranges::find(kRoutes, request.path, &Route::path);
  if (route == kRoutes.end()) return asset(request.path);
  if (request.is_post == (route->kind == Kind::Page))
    throw InputError("{} takes a {}", request.path, request.is_post ? "GET" : "POST");
  if (route->kind == Kind::Action && app.read_only)
    throw Forbidden("this explorer is read-only; start one without --read-only to do that");
  const Json given =
      request.is_post ? parse_json(request.body, "the request") : Json(request.query);
  if (!given.is_object()) throw InputError("the request must be a JSON object");
  try {
    return route->answer(app, given);
  } catch (const Json::exception& error) {
    throw InputError("the request is not well formed: {}", error.what());
  }
}

std::string text_of(const Json& given, const char* name) {
  const Json value = given.value(name, Json(""));
  if (!value.is_string()) throw InputError("'{}' must be a text", name);
  return value;
}

int64_t number_of(const Json& given, const char* name, std::optional<int64_t> usual) {
  const Json value = given.value(name, Json());
  std::optional<int64_t> number = value.is_null() ? usual : std::nullopt;
  if (value.is_number_integer()) number = value.get<int64_t>();
  if (value.is_string()) number = parse_integer(value.get<std::string>());
  if (!number) throw InputError("'{}' must be a whole number", name);
  return *number;
}

Json page_of(const Json& given, int64_t total, const std::function<Json(int64_t)>& item) {
  constexpr int64_t kPageSize = 20;
  const int64_t pages = std::max<int64_t>(ceil_div(total, kPageSize), 1);
  const int64_t page = std::clamp<int64_t>(number_of(given, "page", 1), 1, pages);
  Json items = Json::array();
  for (int64_t i = (page - 1) * kPageSize; i < std::min(page * kPageSize, total); ++i)
    items.push_back(item(i));
  return {{"items", std::move(items)}, {"page", page}, {"pages", pages}, {"total", total}};
}

std::string source_on(const HardwareClass& hardware, const std::string& source) {
  const auto model = hardware.speed.find("model");
  const bool is_emulated = model != hardware.speed.end() && model->second.starts_with("Emulated");
  return is_emulated && source != "predicted" ? "emulated" : source;
}

}  // namespace tuneyard::explorer
