// The documents that the page asks for, and the actions that it takes. `given` has the parameters
// of a GET, or the body of a POST. They throw as an `HttpServer::Handler` may.
#pragma once

#include <stop_token>

#include "support/json.h"
#include "tools/explorer/app.h"

namespace tuneyard::explorer {

// fleet_pages.cc
Json status_page(App& app, const Json& given);
Json fleet_page(App& app, const Json& given);
Json jobs_page(App& app, const Json& given);
Json job_page(App& app, const Json& given);
Json cancel_action(App& app, const Json& given);

// cache_pages.cc
Json cache_page(App& app, const Json& given);
Json kernel_page(App& app, const Json& given);
Json source_page(App& app, const Json& given);
Json pin_action(App& app, const Json& given);

// model_pages.cc
Json models_page(App& app, const Json& given);
Json model_page(App& app, const Json& given);
Json choices_page(App& app, const Json& given);
Json execute_action(App& app, const Json& given);
Json stop_action(App& app, const Json& given);

// run_pages.cc
Json runs_page(App& app, const Json& given);
/// The run's report, with what the explorer knows besides.
Json run_page(App& app, const Json& given);
Json check_action(App& app, const Json& given);

// layout.cc
/// `sketch` has only numbers, so no name of a user's reaches dot:
///
///     {"boxes": [[width, height, frame], ...], "frames": [parent, ...], "edges": [[from, to],
///     ...]}
///
/// A frame's parent comes before it, and -1 stands for none. The result is dot's own JSON, in which
/// box 3 is called "n3" and frame 3 "cluster3". Throws InputError, and Error if dot is missing.
std::string lay_out(const Json& sketch, const std::stop_token& stop);

// What they share. Those that read `given` throw InputError.

/// Empty if it is absent.
std::string text_of(const Json& given, const char* name);
/// From a number or its text. `usual` is for one that is absent, if it may be.
int64_t number_of(const Json& given, const char* name, std::optional<int64_t> usual = {});
/// The page that `given` names of a list of `total`, with its items from `item`.
Json page_of(const Json& given, int64_t total, const std::function<Json(int64_t)>& item);

/// How times that were taken on `hardware` are marked: as `source`, unless it is an emulator.
std::string source_on(const HardwareClass& hardware, const std::string& source);
Json document_of(const SearchStatus& status);
/// The trials of searches, in order, and their failures by kind.
Json document_of(const std::vector<TrialRecord>& trials);

/// The one that `given` names. Throws NotFound.
std::shared_ptr<const Model> model_of(App& app, const Json& given);
/// A device for each hardware class that a model can be planned for now.
std::vector<Device> devices_for_models(App& app);

}  // namespace tuneyard::explorer
