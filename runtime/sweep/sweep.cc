#include "runtime/sweep/sweep.h"

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "coordinator/context.h"
#include "kernels/local_device.h"
#include "runtime/client/coordinator_client.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using Status = SweepRow::Status;
using Verdict = Comparison::Verdict;

/// At a time, over all classes.
constexpr int kMostJobs = 1000;

std::string percent(double ratio) { return fmt::format("{:.0f}%", 100 * ratio); }

void judge(SweepRow& row) {
  const Answer& answer = row.answer;
  const Comparison& comparison = answer.comparison;
  const double ratio = comparison.seconds / answer.baseline_seconds;
  if (!answer.error.empty()) {
    row.detail = answer.error;
  } else if (answer.winner.seconds == 0) {
    row.status = Status::Skipped;
    row.detail = "it has no winner, and no budget to find one";
  } else if (comparison.verdict == Verdict::None && comparison.seconds > 0) {
    row.status = Status::Busy;
    row.detail = "its results are right, but its device was too busy for its time to be judged";
  } else if (answer.baseline_seconds == 0) {
    row.status = Status::New;
  } else if (comparison.verdict == Verdict::Regressed || comparison.verdict == Verdict::Accepted) {
    row.status = comparison.verdict == Verdict::Accepted ? Status::Accepted : Status::Regressed;
    row.detail =
        fmt::format("it takes {}, which is {} more than the baseline of {}; {} is allowed",
                    format_seconds(comparison.seconds), percent(ratio - 1),
                    format_seconds(answer.baseline_seconds), percent(comparison.allowance));
  } else if (comparison.verdict == Verdict::None) {
    row.status = Status::Fresh;
  } else {
    row.status = comparison.verdict == Verdict::Improved ? Status::Improved : Status::Steady;
  }
}

std::string why_skipped(const SweepCase& each) {
  const std::vector<std::string>& backends = each.backends.names;
  if (!backends.empty()) return fmt::format("it is for {} only", join(backends, " or "));
  return each.gpu_only ? "it is for GPUs only" : "it was offline";
}

class Sweep {
 public:
  Sweep(const ClientSettings& client, const std::vector<SweepCase>& cases,
        const SweepSettings& settings)
      : cases_(cases), settings_(settings), coordinator_(client) {
    for (const SweepCase& each : cases) awaited_.insert(each.devices.begin(), each.devices.end());
    RemoteCache(coordinator_).visit_winners("", [&](const WinnerRecord& record) {
      if (record.baseline.seconds > 0)
        stored_[record.key.workload_id()].emplace(record.key.hardware.id(), record.key.hardware);
    });
    if (coordinator_.local() == nullptr) return;
    std::vector<LocalDevice> devices = find_devices("all");
    keep_devices_with_compilers(devices);
    take_fleet({devices.begin(), devices.end()});
  }

  std::vector<SweepRow> run() {
    try {
      while (!is_over() && !is_interrupted()) {
        look_at_fleet();
        for (auto& [id, group] : groups_) feed(group);
        hear(settings_.interrupt);
      }
      for (const auto& [token, unit] : running_) coordinator_.jobs().cancel(token);
      is_cancelling_ = true;
      for (const double end = monotonic_seconds() + kCancelSeconds;
           !running_.empty() && monotonic_seconds() < end;)
        hear(-1);
    } catch (const Error& error) {
      if (!knows_fleet_) throw;
      return rows(error.what());
    }
    return rows("interrupted");
  }

 private:
  struct Group;
  /// A case on a class.
  struct Unit {
    size_t index = 0;
    Group* group = nullptr;
    bool is_required = false;
    std::deque<Budget> budgets;
    SweepRow row;
    std::optional<double> started_at;
    bool is_first = true;
    bool is_done = false;
  };
  /// A hardware class that has been seen online.
  struct Group {
    Device device;  // With the labels of all its workers.
    int online = 0;
    double seen_at = 0;
    int running = 0;
    std::set<size_t> cases;
    std::deque<Unit*> waiting;
  };

  bool is_interrupted() const {
    return settings_.interrupt >= 0 && wait_readable(settings_.interrupt, 0);
  }

  bool has_waited(double since) {
    const double patience = settings_.patience > 0 ? settings_.patience : kShortPatienceSeconds;
    return coordinator_.local() != nullptr || looked_at_ - since > patience;
  }

  bool is_over() {
    if (!knows_fleet_ || done_ < count_of(units_)) return false;
    if (awaited_.empty() || has_waited(started_at_)) return true;
    if (settings_.on_waiting && !std::exchange(has_said_so_, true))
      settings_.on_waiting(join(std::vector(awaited_.begin(), awaited_.end())));
    return false;
  }

  /// A class gets only as many jobs as its devices can take, so this is what gets workers started.
  std::vector<QueuedWork> awaited_work() const {
    std::vector<QueuedWork> all;
    if (!knows_fleet_) return all;
    for (const std::string& selector : awaited_) {
      const auto needs_it = [&](const SweepCase& each) {
        return std::ranges::count(each.devices, selector) > 0;
      };
      all.push_back({.selector = selector, .jobs = std::ranges::count_if(cases_, needs_it)});
    }
    for (const auto& [id, group] : groups_) {
      if (!group.waiting.empty())
        all.push_back({id, {}, group.device.hardware, std::ssize(group.waiting)});
    }
    return all;
  }

  void look_at_fleet() {
    if (coordinator_.local() == nullptr && monotonic_seconds() >= ask_at_ &&
        coordinator_.send(message::ListWorkers{awaited_work()}))
      ask_at_ = monotonic_seconds() + kHeartbeatSeconds;
  }

  void hear(int interrupt) {
    std::optional<Message> received = coordinator_.poll(interrupt);
    Message* message = received ? &*received : nullptr;
    if (auto* finished = std::get_if<message::Finished>(message)) take_outcome(*finished);
    const auto* list = std::get_if<message::WorkerList>(message);
    if (list == nullptr || !list->complete) return;
    std::vector<Device> devices;
    for (const DeviceStatus& status : list->devices) {
      if (status.state <= DeviceStatus::State::Busy) devices.push_back(status.device);
    }
    take_fleet(devices);
  }

  void take_fleet(const std::vector<Device>& devices) {
    knows_fleet_ = true;
    looked_at_ = monotonic_seconds();
    for (auto& [id, group] : groups_) group.online = 0;
    for (const Device& device : devices) {
      const auto [entry, is_new] = groups_.try_emplace(device.hardware.id(), Group{device});
      Group& group = entry->second;
      ++group.online;
      group.seen_at = looked_at_;
      std::vector<std::string>& labels = group.device.labels;
      const size_t before = labels.size();
      for (const std::string& label : device.labels) {
        if (std::ranges::count(labels, label) == 0) labels.push_back(label);
      }
      if (is_new || labels.size() > before) add_units(group);
    }
  }

  void add_units(Group& group) {
    const auto matches = [&](const std::string& selector) {
      return group.device.matches(selector);
    };
    std::erase_if(awaited_, matches);
    for (size_t index = 0; index < cases_.size(); ++index) {
      const SweepCase& each = cases_[index];
      const bool is_required = std::ranges::any_of(each.devices, matches);
      if ((!is_required && std::ranges::none_of(each.optional_devices, matches)) ||
          !each.runs_on(group.device.hardware) || !group.cases.insert(index).second)
        continue;
      Unit& unit = units_.emplace_back(Unit{index, &group, is_required});
      unit.row = {each.name, group.device.hardware.describe()};
      for (const SweepCase::Stage& stage : each.stages) {
        if (matches(stage.device)) unit.budgets.push_back(stage.budget);
      }
      group.waiting.push_back(&unit);
    }
  }

  JobRequest next_request(Unit& unit) {
    using Mode = JobRequest::Mode;
    const SweepCase& each = cases_[unit.index];
    const Device& device = unit.group->device;
    JobRequest request{
        .workload = each.workload,
        .device = coordinator_.local() != nullptr ? device.id() : device.hardware.id(),
        .timing = each.timing,
        .strategy = each.strategy,
        .seed = each.seed,
        .priority = settings_.priority,
        .patience = settings_.patience};
    request.budget = budget_of_level(kDefaultLevel, kind_of(each.workload).is_planned);
    if (!unit.budgets.empty()) {
      request.mode = Mode::Resume;
      request.budget = unit.budgets.front();
      unit.budgets.pop_front();
    }
    if (!unit.budgets.empty()) return request;
    if (settings_.retune) request.mode = Mode::Retune;
    // A baseline that this sweep has only just set is nothing to hold it to.
    if (unit.is_first || unit.row.answer.baseline_seconds > 0)
      request.audit = {each.tolerance, settings_.accept, settings_.fresh_seconds};
    return request;
  }

  void feed(Group& group) {
    while (!group.waiting.empty() && count_of(running_) < kMostJobs) {
      Unit& unit = *group.waiting.front();
      const bool is_lost = group.online == 0 && group.running == 0 && has_waited(group.seen_at);
      if (!is_lost && group.running >= most_jobs_for(group.online)) return;
      group.waiting.pop_front();
      if (is_lost) {
        unit.row.answer.error = "its workers have gone";
        complete(unit);
        continue;
      }
      const std::string token = make_token();
      coordinator_.jobs().add({token, next_request(unit)});
      running_[token] = &unit;
      ++group.running;
      unit.started_at = unit.started_at.value_or(monotonic_seconds());
    }
  }

  void take_outcome(message::Finished& finished) {
    Unit& unit = *running_.extract(finished.token).mapped();
    --unit.group->running;
    Outcome& outcome = finished.outcome;
    Answer answer =
        outcome.answers.empty() ? Answer{.error = outcome.error} : std::move(outcome.answers[0]);
    if (!std::exchange(unit.is_first, false)) {
      answer.trials += unit.row.answer.trials;
      answer.cached = answer.cached && unit.row.answer.cached;
      answer.baseline_seconds = unit.row.answer.baseline_seconds;
    }
    unit.row.answer = std::move(answer);
    if (unit.budgets.empty() || !unit.row.answer.error.empty()) {
      complete(unit);
    } else {
      // Every case has its first stage before any has its second.
      unit.group->waiting.push_back(&unit);
    }
  }

  void complete(Unit& unit) {
    SweepRow& row = unit.row;
    row.answer.hardware = unit.group->device.hardware;
    row.wall_seconds = monotonic_seconds() - unit.started_at.value_or(monotonic_seconds());
    judge(row);
    if (row.status == Status::Failed && unit.group->online == 0 && !is_cancelling_) {
      row.status = unit.is_required ? Status::Offline : Status::Skipped;
      row.detail = "it went offline during the sweep";
    }
    unit.is_done = true;
    ++done_;
    if (settings_.on_row) settings_.on_row(row, done_, count_of(units_));
  }

  /// A class that is away, or whose settings have changed, must not drop out of the reports unseen.
  void add_unchecked(const SweepCase& each, std::vector<SweepRow>& own) {
    for (const auto& [id, hardware] : stored_[WorkloadRecord{each.workload, each.timing}.id()]) {
      const auto matches = [device = Device{hardware}](const std::string& selector) {
        return device.matches(selector);
      };
      if (groups_.contains(id) || !each.runs_on(hardware) ||
          (std::ranges::none_of(each.devices, matches) &&
           std::ranges::none_of(each.optional_devices, matches)))
        continue;
      own.push_back({each.name, hardware.describe(), Status::Skipped,
                     "this class has a baseline, but no device of it was online"});
    }
  }

  /// `reason` is why any are not complete.
  std::vector<SweepRow> rows(const std::string& reason) {
    std::vector<std::string> offered;
    offered.reserve(groups_.size());
    for (const auto& [id, group] : groups_) offered.push_back(group.device.hardware.describe());
    std::vector<std::vector<SweepRow>> by_case(cases_.size());
    for (Unit& unit : units_) {
      if (!unit.is_done) unit.row.detail = reason;
      by_case[unit.index].push_back(std::move(unit.row));
    }
    std::vector<SweepRow> all;
    for (size_t index = 0; index < cases_.size(); ++index) {
      const SweepCase& each = cases_[index];
      std::vector<SweepRow>& own = by_case[index];
      std::ranges::sort(own, {}, &SweepRow::hardware);
      add_unchecked(each, own);
      for (const std::string& selector : each.devices) {
        if (!awaited_.contains(selector)) continue;
        own.push_back({each.name, selector, Status::Offline,
                       fmt::format("no device like '{}' came online; on offer were {}", selector,
                                   offered.empty() ? "none" : join(offered, "; "))});
      }
      if (own.empty()) {
        own.push_back({each.name, join(each.devices.empty() ? each.optional_devices : each.devices),
                       Status::Skipped, why_skipped(each)});
      }
      std::ranges::move(own, std::back_inserter(all));
    }
    return all;
  }

  const std::vector<SweepCase>& cases_;
  const SweepSettings& settings_;
  CoordinatorClient coordinator_;
  std::map<std::string, Group> groups_;                                 // By `HardwareClass::id`.
  std::map<std::string, std::map<std::string, HardwareClass>> stored_;  // By workload, then id.
  std::deque<Unit> units_;
  std::map<std::string, Unit*> running_;  // By token.
  std::set<std::string> awaited_;         // Required devices that nothing has matched.
  int done_ = 0;
  bool knows_fleet_ = false;
  bool has_said_so_ = false;
  bool is_cancelling_ = false;
  double started_at_ = monotonic_seconds();
  double looked_at_ = 0;
  double ask_at_ = 0;
};

}  // namespace

std::string_view name_of(SweepRow::Status status) {
  constexpr std::array kNames{"new",  "steady",  "improved",  "accepted", "fresh",
                              "busy", "skipped", "regressed", "offline",  "failed"};
  return kNames.at(static_cast<size_t>(status));
}

std::vector<SweepRow> run_sweep(const ClientSettings& client, const std::vector<SweepCase>& cases,
                                const SweepSettings& settings) {
  return Sweep(client, cases, settings).run();
}

int most_jobs_for(int devices) {
  constexpr int kLargeClass = 64;
  return std::min(devices, std::max(kLargeClass, devices / 2));
}

}  // namespace tuneyard
