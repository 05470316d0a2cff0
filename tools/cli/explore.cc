#include <nlohmann/json.hpp>

#include <cstdio>

#include "support/descriptor.h"
#include "support/interrupt.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"
#include "tools/explorer/app.h"
#include "tools/explorer/plan_check.h"

namespace tuneyard::cli {
namespace {

struct ExploreArguments : CommonArguments {
  Text file = parser.text("file", "FILE", "A model (.pt2) or an artifact's folder, to open");
  Text port =
      parser.text("--port", "N", "On 127.0.0.1; 0 takes any that is free", {.initial = "0"});
  Flag read_only = parser.flag("--read-only", "Refuse to execute, cancel or pin");
};

Exit explore(const ExploreArguments& arguments) {
  const int port = static_cast<int>(whole_number(arguments.port, "--port", 0, UINT16_MAX));
  ClientSettings settings = client_settings(arguments);
  std::vector<explorer::Model> models;
  if (!arguments.file.empty()) models = explorer::read_models(arguments.file);
  const int interrupt = catch_interrupts();

  explorer::App app(std::move(settings), std::move(models), arguments.read_only);
  const explorer::HttpServer server(
      port, [&](const explorer::Request& request) { return respond(app, request); });
  print_result(arguments.json, {{"url", server.url()}}, server.url());
  std::fflush(stdout);
  if (!arguments.quiet) tell("Open that URL in a browser. Ctrl-C stops the explorer.");
  wait_readable(interrupt, Budget::kAnyTime);
  app.closing.request_stop();
  return Exit::Done;
}

struct PlanCheckArguments {
  Parser parser;
  Text folder = parser.text("folder", "TEXT", "", {.required = true});
};

Exit check_plan(const PlanCheckArguments& arguments) {
  explorer::serve_plan_check(arguments.folder);
  return Exit::Done;
}

}  // namespace

void add_explore(const Parser& parser) {
  parser.command("explore", explore, "Serve a web page of the fleet, the cache and models' plans",
                 "tuneyard explore\n"
                 "tuneyard explore model.pt2\n"
                 "tuneyard explore --coordinator tcp://tuner:5555 --read-only --port 8080");
  parser.command(explorer::kPlanCheckCommand, check_plan);
}

}  // namespace tuneyard::cli
