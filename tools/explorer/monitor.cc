#include "tools/explorer/monitor.h"

#include "protocol/sockets.h"
#include "runtime/client/jobs.h"
#include "support/log.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard::explorer {
namespace {

constexpr double kAskSeconds = 1;
constexpr double kSilentSeconds = 4;
constexpr double kReplySeconds = 10;
constexpr size_t kLoadSamples = 120;
constexpr size_t kMostFollowed = 256;
constexpr size_t kMostNotes = 500;
constexpr int64_t kNoteMilliseconds = 2000;

const ClientSettings& linked(const Monitor& monitor) {
  monitor.require_link();
  return monitor.settings();
}

}  // namespace

Monitor::Monitor(ClientSettings settings) : settings_(std::move(settings)) {
  if (!settings_.coordinator.empty())
    check_address(settings_.coordinator, settings_.insecure || settings_.credentials);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

Monitor::Snapshot Monitor::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

std::vector<Monitor::Note> Monitor::notes_of(uint64_t job) const {
  const std::lock_guard lock(mutex_);
  const auto found = notes_.find(job);
  if (found == notes_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

void Monitor::require_link() const {
  std::unique_lock lock(mutex_);
  link_changed_.wait(lock, [&] { return snapshot_.link != TransferCost::Connecting; });
  if (snapshot_.link == TransferCost::Away) throw UnreachableError("{}", snapshot_.trouble);
}

void Monitor::lose_link(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  snapshot_ = {TransferCost::Away, reason};
  link_changed_.notify_all();
}

void Monitor::watch(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      poll_coordinator(stop);
    } catch (const std::exception& error) {
      lose_link(error.what());
      wait_readable(-1, monotonic_seconds() + kAskSeconds, stop);
    }
  }
}

void Monitor::poll_coordinator(const std::stop_token& stop) {
  CoordinatorClient coordinator(settings_);
  coordinator.never_lend_a_worker();
  followed_.clear();
  double heard_at = monotonic_seconds();
  double ask_at = 0;
  while (!stop.stop_requested()) {
    const double now = monotonic_seconds();
    if (now >= ask_at && coordinator.send(message::ListJobs{}) &&
        coordinator.send(message::ListWorkers{}))
      ask_at = now + kAskSeconds;
    std::optional<Message> received = coordinator.poll();
    if (!received) {
      // Until it has answered once, the client's own error comes soon, and says more.
      if (ask_at > 0 && now - heard_at > kSilentSeconds)
        lose_link("the coordinator has stopped answering");
      continue;
    }
    heard_at = monotonic_seconds();
    if (auto* workers = std::get_if<message::WorkerList>(&*received))
      take(std::move(workers->devices));
    if (const auto* progress = std::get_if<message::Progress>(&*received)) take(*progress);
    if (const auto* list = std::get_if<message::JobList>(&*received))
      follow(coordinator, list->jobs);
  }
}

void Monitor::follow(CoordinatorClient& coordinator, const std::vector<JobSummary>& jobs) {
  std::map<uint64_t, int64_t> open;
  for (const JobSummary& job : jobs) {
    if (!has_ended(job.state)) open[job.number] = job.unix_milliseconds;
  }
  const auto is_over = [&](const auto& each) { return !open.contains(each.first); };
  {
    const std::lock_guard lock(mutex_);
    snapshot_.jobs = jobs;
    std::erase_if(snapshot_.searches, is_over);
  }
  std::erase_if(followed_, is_over);
  for (const auto& [number, submitted] : open) {
    if (followed_.size() >= kMostFollowed || !followed_.emplace(number, submitted).second) continue;
    try {
      // The token alone makes it follow. An empty query cannot start the job anew on a coordinator
      // that has never heard of it.
      const RemoteCache reader(coordinator, monotonic_seconds() + kSilentSeconds);
      if (const auto record = reader.job(number))
        coordinator.jobs().add({record->token, {.mode = JobRequest::Mode::Query}});
    } catch (const UnreachableError&) {
      throw;
    } catch (const Error& error) {
      // A key that may only read still gets the list.
      log(LogLevel::Debug, "cannot follow job {}: {}", number, error.what());
    }
  }
}

void Monitor::take(std::vector<DeviceStatus> devices) {
  std::map<std::string, std::pair<int, int>> counts;  // The busy ones, and all.
  for (const DeviceStatus& each : devices) {
    auto& [busy, all] = counts[each.device.hardware.id()];
    busy += each.leases > 0 ? 1 : 0;
    ++all;
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(snapshot_.load, [&](const auto& each) { return !counts.contains(each.first); });
  for (const auto& [id, count] : counts) {
    std::deque<double>& samples = snapshot_.load[id];
    samples.push_back(real(count.first) / count.second);
    if (samples.size() > kLoadSamples) samples.pop_front();
  }
  snapshot_.devices = std::move(devices);
  snapshot_.link = TransferCost::Connected;
  snapshot_.trouble.clear();
  link_changed_.notify_all();
}

void Monitor::take(const message::Progress& progress) {
  const auto submitted = followed_.find(progress.number);
  if (submitted == followed_.end()) return;
  const int64_t now = Clock().unix_milliseconds();
  const ProgressText said(progress, real(now - submitted->second) / 1e3);
  const std::string text = join(said.parts, "; ");
  const std::lock_guard lock(mutex_);
  snapshot_.searches[progress.number] = progress.searches;
  if (!said.has_news) return;
  std::deque<Note>& notes = notes_[progress.number];
  if (notes.empty() ||
      (notes.back().text != text && now - notes.back().unix_milliseconds >= kNoteMilliseconds))
    notes.push_back({now, text});
  if (notes.size() > kMostNotes) notes.pop_front();
  if (notes_.size() > 2 * kMostFollowed) notes_.erase(notes_.begin());
}

CacheSession::CacheSession(const Monitor& monitor) : coordinator_(linked(monitor)) {}

void CacheSession::scan(const message::Scan& range, const Table::Visitor& visit) const {
  RemoteCache(coordinator_, /*deadline=*/0, kReplySeconds).scan(range, visit);
}

void CacheSession::amend(const message::Amend& amend) {
  coordinator_.ask<message::Amended>(amend, monotonic_seconds() + kReplySeconds);
}

}  // namespace tuneyard::explorer
