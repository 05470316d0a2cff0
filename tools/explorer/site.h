// The explorer as a whole: what it holds, and what it answers to a request.
#pragma once

#include "executor/plan/program.h"
#include "tools/explorer/catalogue.h"
#include "tools/explorer/executions.h"
#include "tools/explorer/http_server.h"
#include "tools/explorer/memo.h"
#include "tools/explorer/probe.h"

namespace tuneyard::explorer {

/// Each member is safe from several threads.
struct Site {
  /// Throws InputError for an address that may not be used.
  Site(ClientSettings settings, std::vector<Model> models, bool is_read_only);

  const bool read_only;
  std::vector<std::shared_ptr<const Model>> opened;
  std::stop_source closing;  ///< Ends the child processes that requests are waiting for.
  Monitor monitor;
  Catalogue catalogue;
  Executions executions;
  Memo<Model> stored_models{16};
  Memo<std::vector<Device>> own_devices{1};
  // These two are by the ids of a model and its run.
  Memo<plan::Program> programs{32};
  Memo<Probe> probes{256};
};

/// An `HttpServer::Handler`.
Reply respond(Site& site, const Request& request);

}  // namespace tuneyard::explorer
