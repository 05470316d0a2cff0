#include "coordinator/pool.h"

#include <algorithm>

#include "support/log.h"
#include "support/numbers.h"
#include "support/text.h"
#include "support/version.h"

namespace tuneyard {
namespace {

constexpr int kLeaseTicks = 10;
/// For a device whose worker still renews its leases, but which has stopped reporting.
constexpr int kStallTicks = 600;
constexpr int kLastDeviceStallTicks = 3600;
/// How long a device stays with one task while another is due.
constexpr double kTurnSeconds = 2;

}  // namespace

std::optional<Device> Pool::offer(std::string_view selector, const Kind* kind) const {
  const bool all_match = device_.matches(selector);
  std::optional<Device> found;
  for (const auto& [number, seat] : seats_) {
    const Device& each = seat.status.device;
    if (seat.slots == 0U || (kind != nullptr && !kind->runs_on(each)) ||
        (!all_match && std::ranges::count(each.labels, selector) == 0))
      continue;
    if (kind == nullptr || kind->library.empty()) return device_;
    const std::string_view version = *each.version_of(kind->library);
    if (!found || is_older(*found->version_of(kind->library), version))
      found.emplace(device_).set_version(kind->library, version);
  }
  return found;
}

void Pool::unlist(const Seat& seat) {
  if (seat.usable_slots() == 0) return;
  open_.erase({seat.leases.size(), seat.number});
  if (--seats_by_worker_[seat.worker] == 0) seats_by_worker_.erase(seat.worker);
  --in_service_;
  slots_ -= seat.usable_slots();
}

void Pool::list(const Seat& seat) {
  if (seat.usable_slots() == 0) return;
  if (count_of(seat.leases) < seat.usable_slots()) open_.emplace(seat.leases.size(), seat.number);
  ++seats_by_worker_[seat.worker];
  ++in_service_;
  slots_ += seat.usable_slots();
}

uint64_t Pool::join(const PeerId& peer, uint64_t worker, DeviceStatus status) {
  const uint64_t number = context_.next_number();
  seats_[number] = {number, peer, worker, std::move(status)};
  return number;
}

void Pool::leave(uint64_t seat, bool said_goodbye) {
  set_slots(seat, 0);
  for (const uint64_t id : std::set(seats_.at(seat).leases))
    take_back(id, said_goodbye ? Ending::Untried : Ending::Lost, "its worker went away");
  seats_.erase(seat);
}

void Pool::set_slots(uint64_t seat, uint32_t slots) {
  Seat& changed = seats_.at(seat);
  if (changed.slots == slots) return;
  unlist(changed);
  changed.slots = slots;
  list(changed);
}

DeviceStatus Pool::status_of(uint64_t seat) const {
  using State = DeviceStatus::State;
  const Seat& found = seats_.at(seat);
  DeviceStatus status = found.status;
  status.leases = found.leases.size();
  status.state = found.leases.empty() ? State::Idle : State::Busy;
  if (found.quarantine_ends_at) status.state = State::Quarantined;
  if (found.slots == 0U) status.state = State::Draining;
  return status;
}

Taker Pool::taker_for(const Seat& seat) const {
  const auto is_trusted = [](const auto& entry) {
    return entry.second.usable_slots() > 0 && !entry.second.health.is_suspect();
  };
  return {seat.number,
          seat.worker,
          in_service_ > (seat.usable_slots() > 0 ? 1 : 0),
          seats_by_worker_.size() > seats_by_worker_.count(seat.worker),
          seat.health.is_suspect() && std::ranges::any_of(seats_, is_trusted),
          &seat.status.device};
}

Capacity Pool::capacity_for(const Task& task) const {
  if (!task.kind().is_users_code) return {.slots = slots_};
  Capacity own{.has_any = slots_ > 0};
  std::set<uint64_t> workers;
  for (const auto& [number, seat] : seats_) {
    if (seat.usable_slots() == 0 || !task.may_run_on(seat.status.device, seat.worker)) continue;
    own.slots += seat.usable_slots();
    ++own.devices;
    own.trusted += seat.health.is_suspect() ? 0 : 1;
    workers.insert(seat.worker);
  }
  own.workers = count_of(workers);
  return own;
}

Pool::Lease* Pool::held_by(uint64_t worker, uint64_t lease) {
  const auto found = leases_.find(lease);
  if (found == leases_.end() || found->second.seat->worker != worker) return nullptr;
  return found->second.is_wanted() ? &found->second : nullptr;
}

bool Pool::renew(uint64_t worker, uint64_t lease) {
  Lease* held = held_by(worker, lease);
  if (held != nullptr) held->ticks_without_renewal = 0;
  return held != nullptr;
}

Pool::Lease Pool::end_lease(uint64_t id) {
  Lease lease = std::move(leases_.extract(id).mapped());
  unlist(*lease.seat);
  lease.seat->leases.erase(id);
  list(*lease.seat);
  --lease.share->held;
  lease.share->charge(-lease.charged_seconds);
  return lease;
}

void Pool::take_back(uint64_t id, Ending ending, const std::string& reason) {
  Lease lease = end_lease(id);
  outbox_.send_when_durable(lease.seat->peer, message::Withdraw{id});
  if (!lease.is_wanted()) return;
  Task& task = *lease.share->task;
  if (ending == Ending::Untried) {
    task.release(std::move(lease.assignment));
    return;
  }
  ++context_.counters.leases_lost;
  const std::vector results(lease.assignment.points.size(),
                            Measurement{Failure::WorkerLost, reason});
  task.report(std::move(lease.assignment), results, {});
}

bool Pool::report(uint64_t worker, const message::Report& report) {
  if (held_by(worker, report.lease) == nullptr) return false;
  Lease lease = end_lease(report.lease);
  Seat& seat = *lease.seat;
  Share& share = *lease.share;
  const double now = context_.clock.now();
  const double seconds = now - std::max(lease.granted_at, std::exchange(seat.reported_at, now));
  share.charge(seconds);
  share.trial_seconds += (seconds - share.trial_seconds) / 4;
  context_.counters.device_seconds += seconds;
  seat.ticks_without_report = 0;
  ++seat.status.trials;
  weigh(seat,
        share.task->report(std::move(lease.assignment), report.measurements, taker_for(seat)));
  return true;
}

void Pool::weigh(Seat& seat, const Findings& findings) {
  if (findings.is_sound) seat.health.credit(findings.slowness);
  condemn(findings);
  consider_quarantine(seat);
  const auto blamed = seats_.find(findings.blamed);
  // A device that succeeds at its own second try has no rival to be measured against.
  if (blamed == seats_.end() || blamed->second.quarantine_ends_at ||
      (findings.is_sound && findings.blamed == seat.number))
    return;
  blamed->second.health.blame(findings.reason);
  consider_quarantine(blamed->second);
}

void Pool::condemn(const Findings& findings) {
  const auto condemned = seats_.find(findings.condemned);
  if (condemned == seats_.end()) return;
  condemned->second.health.condemn(findings.charge);
  consider_quarantine(condemned->second);
}

void Pool::look_for_witness(Task& task) {
  const auto could_be_one = [&](const auto& entry) {
    const Seat& seat = entry.second;
    return seat.usable_slots() > 0 && task.supply_for(taker_for(seat)) == Task::Supply::Ready;
  };
  if (task.awaits_witness() && std::ranges::none_of(seats_, could_be_one))
    condemn(task.do_without_witness());
}

void Pool::consider_quarantine(Seat& seat) {
  const std::string complaint = seat.health.complaint();
  // The last device of a class stays, so that its jobs fail with the reason instead of waiting.
  if (complaint.empty() || seat.usable_slots() == 0 || in_service_ < 2) return;
  const double seconds = seat.health.begin_quarantine();
  log(LogLevel::Warning, "device {} of worker {} is in quarantine for {}: {}", seat.status.index,
      seat.status.worker, format_seconds(seconds), complaint);
  ++context_.counters.quarantines;
  unlist(seat);
  seat.quarantine_ends_at = context_.clock.now() + seconds;
  seat.status.note = complaint;
  for (const uint64_t id : std::set(seat.leases)) take_back(id, Ending::Untried);
}

void Pool::tick() {
  for (auto& [number, seat] : seats_) {
    if (seat.quarantine_ends_at && context_.clock.now() >= *seat.quarantine_ends_at) {
      seat.quarantine_ends_at.reset();
      seat.status.note.clear();
      list(seat);
    }
    if (seat.leases.empty()) continue;
    const bool has_stalled =
        ++seat.ticks_without_report > (in_service_ > 1 ? kStallTicks : kLastDeviceStallTicks);
    for (const uint64_t id : std::set(seat.leases)) {
      if (++leases_.at(id).ticks_without_renewal > kLeaseTicks || has_stalled)
        take_back(id, Ending::Lost, has_stalled ? "its device stalled" : "its lease ran out");
    }
    if (!has_stalled) continue;
    seat.ticks_without_report = 0;
    seat.health.condemn("it has stopped reporting");
    consider_quarantine(seat);
  }
}

void Pool::withdraw_unwanted() {
  bool has_any = false;
  for (auto& [number, share] : shares_.all()) {
    const int phase = share.task->phase();
    has_any = (std::exchange(share.phase, phase) != phase && share.held > 0) || has_any;
  }
  if (!has_any) return;
  std::vector<uint64_t> unwanted;
  for (const auto& [id, lease] : leases_) {
    if (!lease.is_wanted()) unwanted.push_back(id);
  }
  for (const uint64_t id : unwanted) take_back(id, Ending::Untried);
}

void Pool::grant(Seat& seat, Share& share, const Taker& taker, double slack) {
  auto [assignment, trial] = share.task->assign(taker);
  trial.owner = share.owner;
  const uint64_t id = context_.next_number();
  leases_[id] = {&seat,
                 &share,
                 std::move(assignment),
                 share.task->phase(),
                 context_.clock.now(),
                 share.trial_seconds};
  shares_.grant(share, slack);
  unlist(seat);
  seat.leases.insert(id);
  list(seat);
  seat.last_task = trial.search;
  outbox_.send_now(seat.peer, message::Lease{id, seat.status.index, std::move(trial)});
}

void Pool::dispatch() {
  using Supply = Task::Supply;
  const double slack = kTurnSeconds * in_service_;
  for (auto next = open_.begin(); next != open_.end();) {
    const auto place = *next;
    Seat& seat = seats_.at(place.second);
    const Taker taker = taker_for(seat);
    // A device with work in hand can wait for the task whose turn it is. An idle one cannot.
    Share* share = shares_.choose(taker, seat.leases.empty() ? Supply::Ready : Supply::Soon,
                                  {seat.last_task, slack, seat.usable_slots()});
    if (share != nullptr && share->task->supply_for(taker) == Supply::Ready) {
      grant(seat, *share, taker, slack);
    } else if (shares_.choose({}, Supply::Ready, {}) == nullptr) {
      return;
    }
    next = open_.upper_bound(place);
  }
}

void Pool::advance() {
  auto& shares = shares_.all();
  if (shares.empty()) return;
  const auto free_slots = ceil_div(std::max(slots_ - count_of(leases_), 0), count_of(shares));
  // A planner may have a task for each device, and they all need the same.
  std::map<std::tuple<const Kind*, std::vector<std::string>, std::set<uint64_t>>, Capacity> known;
  for (auto& [number, share] : shares) {
    Task& task = *share.task;
    look_for_witness(task);
    const auto [alike, is_new] =
        known.try_emplace({&task.kind(), task.brief().device.labels, task.barred()});
    if (is_new) alike->second = capacity_for(task);
    Capacity capacity = alike->second;
    capacity.free_slots = std::min(static_cast<int>(free_slots), capacity.slots);
    capacity.share = share.fraction;
    task.advance(capacity);
  }
  withdraw_unwanted();
  shares_.remove_ended();
  dispatch();
  for (auto& [number, share] : shares) {
    const double when_idle = slots_ > 0 ? 1 : 0;
    share.fraction = leases_.empty() ? when_idle : share.held / real(count_of(leases_));
  }
}

}  // namespace tuneyard
