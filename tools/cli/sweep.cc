#include "runtime/sweep/sweep.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "runtime/client/cache_access.h"
#include "support/interrupt.h"
#include "support/text.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

struct SweepArguments : CommonArguments {
  Text manifest = parser.text("manifest", "MANIFEST", "A TOML file of workloads");
  Flag known =
      parser.flag("--known", "Instead, every workload that the cache has had a winner for");
  List devices = parser.list("--device", "D", "Instead of the manifest's; each must come online");
  List only = parser.list("--only", "NAME", "Only the cases with this name");
  BudgetArguments budget{parser};
  OptionalText tolerance =
      parser.optional_text("--tolerance", "5%", "A smaller slowdown is never a regression");
  Flag accept = parser.flag("--accept", "Make regressions the new baseline");
  OptionalText fresh =
      parser.optional_text("--fresh", "20h", "Do not time again what has passed within this long");
  Text out = parser.text("--out", "DIR", "Gets report.md, report.json and junit.xml");
  Flag dry_run = parser.flag("--dry-run", "Only list the cases");
};

bool is_called(const SweepCase& each, const std::string& name) {
  return (each.name + " ").starts_with(name + " ");
}

void keep_only(const std::vector<std::string>& names, std::vector<SweepCase>& cases) {
  std::vector<std::string> known(cases.size());
  std::ranges::transform(cases, known.begin(), &SweepCase::name);
  for (const std::string& name : names) {
    if (std::ranges::none_of(cases, [&](const SweepCase& each) { return is_called(each, name); }))
      throw InputError("there is no case called '{}'{}", name, suggest(name, known));
  }
  std::erase_if(cases, [&](const SweepCase& each) {
    return std::ranges::none_of(names,
                                [&](const std::string& name) { return is_called(each, name); });
  });
}

std::vector<SweepCase> cases_of(const SweepArguments& arguments, const ClientSettings& client) {
  if (arguments.known != arguments.manifest.empty())
    throw InputError("name a manifest, or else pass --known for all that the cache knows");
  std::vector<SweepCase> cases = arguments.known ? known_cases(CacheAccess(client, false).reader())
                                                 : read_manifest(arguments.manifest);
  if (cases.empty()) throw Error("the cache knows no workload");
  if (!arguments.only.empty()) keep_only(arguments.only, cases);
  for (SweepCase& each : cases) {
    if (const auto budget = budget_of(arguments.budget, each.workload)) each.stages = {{*budget}};
    if (arguments.tolerance) each.tolerance = parse_tolerance(*arguments.tolerance);
    if (arguments.devices.empty()) continue;
    each.devices = arguments.devices;
    each.optional_devices.clear();
  }
  return cases;
}

Exit list_cases(const CommonArguments& arguments, const std::vector<SweepCase>& cases) {
  Json listed = Json::array();
  std::vector<std::vector<std::string>> table{{"CASE", "DEVICES", "OPTIONAL DEVICES"}};
  for (const SweepCase& each : cases) {
    listed.push_back({{"name", each.name},
                      {"sizes", each.workload.sizes},
                      {"devices", each.devices},
                      {"optional_devices", each.optional_devices},
                      {"gpu_only", each.gpu_only}});
    table.push_back({each.name, join(each.devices) + (each.gpu_only ? " (GPUs only)" : ""),
                     join(each.optional_devices)});
  }
  print_listing(arguments.json, {{"cases", listed}}, table, "");
  return Exit::Done;
}

constexpr std::array kReports{"report.md", "report.json", "junit.xml"};

/// Before the work, so that a bad folder costs nothing, and no earlier report passes for this
/// one's.
void clear_reports(const Path& folder) {
  std::error_code ignored;
  if (std::filesystem::exists(folder, ignored) && !std::filesystem::is_directory(folder, ignored))
    throw InputError("--out must name a folder, and '{}' is not one", folder.string());
  make_folder(folder);
  for (const char* name : kReports) {
    replace_file(folder / name, {});
    std::filesystem::remove(folder / name, ignored);
  }
}

Exit sweep(const SweepArguments& arguments) {
  const ClientSettings client = client_settings(arguments);
  const std::vector<SweepCase> cases = cases_of(arguments, client);
  if (arguments.dry_run) return list_cases(arguments, cases);
  SweepSettings settings{arguments.accept,
                         arguments.budget.retune,
                         duration_or_zero(arguments.fresh),
                         priority_of(arguments.budget),
                         duration_or_zero(arguments.budget.patience),
                         catch_interrupts()};
  if (!arguments.quiet) {
    settings.on_row = [](const SweepRow& row, int done, int total) {
      tell(fmt::format("[{}/{}] {} on {}: {}", done, total, row.name, row.hardware,
                       name_of(row.status)));
    };
    settings.on_waiting = [](const std::string& devices) {
      tell("waiting for a worker with " + devices);
    };
  }
  const Path folder = arguments.out;
  if (!folder.empty()) clear_reports(folder);

  const std::vector<SweepRow> rows = run_sweep(client, cases, settings);
  const std::array texts{markdown_report(rows), to_text(json_report(rows)), junit_report(rows)};
  write_bytes(texts[arguments.json ? 1 : 0]);
  for (size_t i = 0; i < texts.size() && !folder.empty(); ++i)
    replace_file(folder / kReports.at(i), {texts.at(i)});
  if (std::ranges::all_of(rows, &SweepRow::passes)) return Exit::Done;
  for (const SweepRow& row : rows) {
    if (!row.passes())
      tell(
          fmt::format("{}: {} on {}: {}", name_of(row.status), row.name, row.hardware, row.detail));
  }
  tell("error: the sweep failed: " + tally_of(rows));
  return Exit::Failed;
}

}  // namespace

void add_sweep(const Parser& parser) {
  parser.command("sweep", sweep, "Tune many workloads, and catch regressions",
                 "tuneyard sweep examples/suite/workloads.toml --level 1 --out reports\n"
                 "tuneyard sweep --known --device h200");
}

}  // namespace tuneyard::cli
