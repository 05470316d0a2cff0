// The commands that watch and steer a fleet: jobs, wait, cancel and workers.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "executor/aten/libtorch.h"
#include "support/text.h"
#include "tools/cli/answers.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

struct JobsArguments : CommonArguments {
  Flag all = parser.flag("--all", "List more of those that have ended");
};

struct OneJobArguments : CommonArguments {
  Text id = parser.text("id", "ID", "The job's number", {.required = true});
};

uint64_t job_number(const OneJobArguments& arguments) {
  return whole_number(arguments.id, "a job's id", 1, INT64_MAX);
}

Exit jobs(const JobsArguments& arguments) {
  constexpr int64_t kEndedShown = 10;
  const std::vector<JobSummary> all = list_jobs(client_settings(arguments));
  const auto is_over = [](const JobSummary& job) { return has_ended(job.state); };
  int64_t hidden = arguments.all ? 0 : std::ranges::count_if(all, is_over) - kEndedShown;
  Json listed = Json::array();
  std::vector<std::vector<std::string>> table{
      {"ID", "STATE", "OWNER", "PRIORITY", "SUBMITTED", "TRIALS", "WORKLOAD", "HARDWARE", "NOTE"}};
  for (const JobSummary& job : all) {
    if (is_over(job) && hidden-- > 0) continue;
    const std::string submitted = format_date(job.unix_milliseconds);
    listed.push_back({{"id", job.number},
                      {"state", name_of(job.state)},
                      {"owner", job.owner},
                      {"priority", job.priority},
                      {"submitted", submitted},
                      {"trials", job.trials},
                      {"workload", job.title},
                      {"hardware", job.device},
                      {"note", job.note}});
    table.push_back({std::to_string(job.number), std::string(name_of(job.state)), job.owner,
                     std::to_string(job.priority), submitted, std::to_string(job.trials), job.title,
                     job.device, job.note});
  }
  print_listing(arguments.json, {{"jobs", listed}}, table, "there are no jobs");
  return Exit::Done;
}

Exit wait(const OneJobArguments& arguments) {
  JobRecord job = wait_for_job(client_settings(arguments), job_number(arguments),
                               progress_display(arguments.quiet));
  const std::vector<Answer> answers = answers_of(std::move(job.outcome));
  print_answers(answers, *make_tunable(job.request.workload), arguments);
  return exit_for(answers);
}

Exit cancel(const OneJobArguments& arguments) {
  const JobRecord job = cancel_job(client_settings(arguments), job_number(arguments));
  if (arguments.json) {
    print_document({{"id", job.number}, {"state", name_of(job.state)}});
  } else if (job.state == JobState::Cancelled) {
    say(fmt::format("job {} is cancelled; its trials are kept", job.number));
  } else {
    say(fmt::format("job {} had already ended, as {}", job.number, name_of(job.state)));
  }
  return Exit::Done;
}

Exit workers(const CommonArguments& arguments) {
  std::vector<DeviceStatus> all = list_devices(client_settings(arguments));
  std::ranges::sort(all, {},
                    [](const DeviceStatus& each) { return std::tie(each.worker, each.index); });
  Json listed = Json::array();
  std::vector<std::vector<std::string>> table{{"WORKER", "DEVICE", "STATE", "LEASES", "TRIALS",
                                               "HARDWARE", "COMPILER", "LIBTORCH", "LABELS",
                                               "NOTE"}};
  for (const DeviceStatus& status : all) {
    Device device = status.device;
    const std::string libtorch(device.version_of(aten::kLibTorch).value_or(""));
    device.set_version(aten::kLibTorch, std::nullopt);
    listed.push_back({{"worker", status.worker},
                      {"release", status.release},
                      {"device", status.index},
                      {"state", name_of(status.state)},
                      {"leases", status.leases},
                      {"trials", status.trials},
                      {"hardware", device.hardware.describe()},
                      {"hardware_class", device.hardware.fields()},
                      {"compiler", device.compiler},
                      {"libtorch", libtorch.empty() ? Json() : Json(libtorch)},
                      {"labels", device.labels},
                      {"note", status.note}});
    table.push_back({status.worker, std::to_string(status.index),
                     std::string(name_of(status.state)), std::to_string(status.leases),
                     std::to_string(status.trials), device.hardware.describe(), device.compiler,
                     libtorch, join(device.labels, ","), status.note});
  }
  print_listing(arguments.json, {{"workers", listed}}, table, "no worker is connected");
  return Exit::Done;
}

}  // namespace

void add_jobs(const Parser& parser) {
  parser.command("jobs", jobs, "List the jobs under way, and the latest that have ended",
                 "tuneyard jobs");
  parser.command("wait", wait, "Follow a job, and show its winners",
                 "tuneyard wait 7\n"
                 "tuneyard wait $(tuneyard tune k.tc --size N=4096 --detach)");
  parser.command("cancel", cancel, "End a job, keeping its best so far", "tuneyard cancel 7");
  parser.command("workers", workers, "List the devices that are connected", "tuneyard workers");
}

}  // namespace tuneyard::cli
