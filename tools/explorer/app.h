// The explorer as a whole: what it holds, and what it answers to a request.
#pragma once

#include "executor/plan/program.h"
#include "tools/explorer/executions.h"
#include "tools/explorer/fifo_cache.h"
#include "tools/explorer/http_server.h"
#include "tools/explorer/plan_check.h"
#include "tools/explorer/winner_index.h"

namespace tuneyard::explorer {

/// Each member is safe from several threads.
struct App {
  /// Throws InputError for an address that may not be used.
  App(ClientSettings settings, std::vector<Model> models, bool is_read_only);

  const bool read_only;
  std::vector<std::shared_ptr<const Model>> opened;
  std::stop_source closing;  ///< Ends the child processes that requests are waiting for.
  Monitor monitor;
  WinnerIndex winners;
  Executions executions;
  FifoCache<Model> stored_models{16};
  FifoCache<std::vector<Device>> own_devices{1};
  // These two are by the ids of a model and its run.
  FifoCache<plan::Program> programs{32};
  FifoCache<Json> checks{256};
};

/// An `HttpServer::Handler`.
Reply respond(App& app, const Request& request);

}  // namespace tuneyard::explorer
