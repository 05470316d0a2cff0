#include <nlohmann/json.hpp>

#include <cstdio>

#include "support/descriptor.h"
#include "support/interrupt.h"
#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"
#include "tools/explorer/probe.h"
#include "tools/explorer/site.h"

namespace tuneyard::cli {

Exit explore(const Arguments& arguments) {
  const int port = static_cast<int>(whole_number(arguments.port, "--port", 0, UINT16_MAX));
  ClientSettings settings = client_settings(arguments);
  std::vector<explorer::Model> models;
  if (!arguments.file.empty()) models = explorer::read_models(arguments.file);
  const int interrupt = catch_interrupts();

  explorer::Site site(std::move(settings), std::move(models), arguments.read_only);
  const explorer::HttpServer server(
      port, [&](const explorer::Request& request) { return respond(site, request); });
  if (arguments.json) {
    print_document({{"url", server.url()}});
  } else {
    say(server.url());
  }
  std::fflush(stdout);
  if (!arguments.quiet) tell("Open that URL in a browser. Ctrl-C stops the explorer.");
  wait_readable(interrupt, Budget::kAnyTime);
  site.closing.request_stop();
  return Exit::Done;
}

Exit probe(const Arguments& arguments) {
  explorer::serve_probe(arguments.path);
  return Exit::Done;
}

}  // namespace tuneyard::cli
