#include "coordinator/status_server.h"

#include <httplib.h>
#include <unistd.h>

#include "coordinator/demand.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/text.h"
#include "support/version.h"

namespace tuneyard {
namespace {

constexpr double kStuckSeconds = 30;

/// Values by their labels.
using Series = std::map<std::string, double>;

std::string label(std::string_view name, std::string_view value) {
  std::string text(value);
  // One byte that is not UTF-8 would make Prometheus refuse the whole page.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return fmt::format(R"({}="{}")", name,
                     replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""));
}

std::string family(std::string_view name, std::string_view help, const Series& series) {
  std::string text = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                                 name.ends_with("_total") ? "counter" : "gauge");
  for (const auto& [labels, value] : series)
    text += fmt::format("{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
  return text;
}

std::string single(std::string_view name, std::string_view help, double value) {
  return family(name, help, {{"", value}});
}

/// With a zero for each value from `first` to `last` that has no count, so that rates work.
template <typename Kind>
Series by_kind(std::string_view name, Kind first, Kind last, std::map<Kind, int64_t> counts) {
  Series series;
  for (int each = static_cast<int>(first); each <= static_cast<int>(last); ++each)
    series[label(name, name_of(static_cast<Kind>(each)))] = real(counts[static_cast<Kind>(each)]);
  return series;
}

std::string process_metrics() {
  const std::vector<std::string> pages = split(read_value("/proc/self/statm"), ' ');
  return family("tuneyard_info", "This program's release.", {{label("release", version()), 1}}) +
         single("process_resident_memory_bytes", "Resident memory.",
                real(pages.size() > 1 ? parse_integer(pages[1]).value_or(0) * getpagesize() : 0));
}

/// A job that waits for its first worker counts for each back end that might serve it.
Series queued_by_backend(const std::vector<QueuedWork>& queued) {
  Series series;
  for (const std::string& backend : backend_names()) {
    double& jobs = series[label("backend", backend)];
    for (const QueuedWork& work : queued) jobs += may_run_on(work, backend) ? real(work.jobs) : 0;
  }
  return series;
}

void answer_probe(httplib::Response& response, bool passes, const std::string& otherwise) {
  response.status = passes ? 200 : 503;
  response.set_content((passes ? "ok" : otherwise) + "\n", "text/plain");
}

}  // namespace

StatusServer::StatusServer(const std::string& address)
    : server_(std::make_unique<httplib::Server>()) {
  const size_t colon = address.rfind(':');
  const std::string port_text = address.substr(colon + 1);
  const auto wanted = port_text == "*" ? std::optional<int64_t>(0) : parse_integer(port_text);
  if (colon == std::string::npos || colon == 0 || wanted < 0 || wanted > UINT16_MAX ||
      address.find('/') != std::string::npos)
    throw InputError("'{}' is not HOST:PORT, such as 127.0.0.1:9555, [::1]:9555 or *:9555",
                     address);
  const std::string named = address.substr(0, colon);

  server_->Get("/metrics", [this](const httplib::Request&, httplib::Response& response) {
    const std::lock_guard lock(mutex_);
    response.set_content(metrics_, "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/healthz", [this](const httplib::Request&, httplib::Response& response) {
    const std::lock_guard lock(mutex_);
    answer_probe(response, is_well(), "starting, or stuck");
  });
  server_->Get("/readyz", [this](const httplib::Request&, httplib::Response& response) {
    const std::lock_guard lock(mutex_);
    answer_probe(response, is_well() && is_ready_, "not taking work");
  });
  server_->set_payload_max_length(0);
  server_->set_keep_alive_max_count(1);
  // The library's own choice would let two programs share the port.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  const auto bind_to = [&, port = static_cast<int>(*wanted)](const std::string& host) {
    if (port == 0) return server_->bind_to_any_port(host);
    return server_->bind_to_port(host, port) ? port : -1;
  };
  // :: takes both families, but a kernel may have been built or booted without IPv6.
  int port = bind_to(named == "*" ? "::" : replace_all(replace_all(named, "[", ""), "]", ""));
  if (port < 0 && named == "*") port = bind_to("0.0.0.0");
  if (port < 0)
    throw Error("cannot serve metrics on {}: it is in use, or not an address of this machine",
                address);
  url_ = fmt::format("http://{}:{}", named == "*" ? "0.0.0.0" : named, port);
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  // A stop before this would be lost.
  while (!server_->is_running()) sleep_seconds(0.001);
}

StatusServer::~StatusServer() { server_->stop(); }

bool StatusServer::is_well() const {
  return updated_at_ > 0 && monotonic_seconds() - updated_at_ < kStuckSeconds;
}

void StatusServer::update(std::string metrics, double stuck_seconds, bool is_ready) {
  const std::lock_guard lock(mutex_);
  metrics_ = std::move(metrics);
  updated_at_ = monotonic_seconds() - stuck_seconds;
  is_ready_ = is_ready;
}

std::string metrics_of(const Coordinator& coordinator, std::optional<bool> is_redis_up) {
  using State = DeviceStatus::State;
  std::map<std::string, std::map<State, int64_t>> states;
  double leases = 0;
  for (const DeviceStatus& status : coordinator.devices()) {
    ++states[status.device.hardware.describe()][status.state];
    leases += status.leases;
  }
  Series devices;
  for (const auto& [hardware, counts] : states) {
    for (const auto& [state, count] : by_kind("state", State::Idle, State::Quarantined, counts))
      devices[label("hardware", hardware) + "," + state] += count;
  }
  std::map<JobState, int64_t> jobs;
  for (const JobSummary& job : coordinator.jobs()) ++jobs[job.state];
  const Counters& counters = coordinator.counters();
  return process_metrics() + family("tuneyard_devices", "Devices that are connected.", devices) +
         single("tuneyard_leases", "Trials that devices hold.", leases) +
         family("tuneyard_jobs", "Accepted jobs that have not ended.",
                by_kind("state", JobState::Waiting, JobState::Running, jobs)) +
         family("tuneyard_queued_jobs", "Open jobs that need, or could use, that back end.",
                queued_by_backend(coordinator.queued())) +
         single("tuneyard_jobs_accepted_total", "Jobs that were given a number.",
                real(counters.jobs_accepted)) +
         family("tuneyard_jobs_ended_total", "Accepted jobs that have ended.",
                by_kind("state", JobState::Done, JobState::Cancelled, counters.jobs_ended)) +
         family("tuneyard_results_total", "Results that were stored.",
                by_kind("failure", Failure::None, Failure::Other, counters.results)) +
         single("tuneyard_device_seconds_total", "The time that devices took over those.",
                counters.device_seconds) +
         single("tuneyard_leases_lost_total", "Leases that ran out, or whose worker vanished.",
                real(counters.leases_lost)) +
         single("tuneyard_quarantines_total", "Times that a device was put in quarantine.",
                real(counters.quarantines)) +
         (is_redis_up
              ? single("tuneyard_redis_up", "Whether Redis has the winners.", *is_redis_up ? 1 : 0)
              : "");
}

std::string worker_metrics(bool is_ready) {
  return process_metrics() + single("tuneyard_worker_ready",
                                    "Whether it has joined a coordinator and takes trials.",
                                    is_ready ? 1 : 0);
}

std::string pair_metrics(bool leads, bool has_standby) {
  return single("tuneyard_leader", "Whether this coordinator leads its pair.", leads ? 1 : 0) +
         single("tuneyard_standby_ready", "Whether it leads, and has a standby that can take over.",
                has_standby ? 1 : 0);
}

std::string standby_metrics() { return process_metrics() + pair_metrics(false, false); }

}  // namespace tuneyard
