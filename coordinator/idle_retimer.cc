#include "coordinator/idle_retimer.h"

#include <algorithm>

#include "support/log.h"

namespace tuneyard {
namespace {

constexpr double kFirstPauseSeconds = 15;
constexpr double kLongestPauseSeconds = 3600;

std::vector<std::string> provisional_in(const CacheReader& store) {
  std::vector<std::string> ids;
  store.scan({RecordType::Winners}, [&](std::string_view id, std::string_view bytes) {
    try {
      if (decode_winner(bytes).winner.provisional) ids.emplace_back(id);
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}: {}", id, error.what());
    }
    return true;
  });
  return ids;
}

}  // namespace

IdleRetimer::IdleRetimer(Context& context) : context_(context) {
  const auto ids = std::make_shared<std::vector<std::string>>();
  context.background.run(
      "", [&store = context.store, ids] { *ids = provisional_in(store); },
      [&context, ids](const std::exception_ptr& /*error*/) {
        std::ranges::move(*ids, std::back_inserter(context.provisional));
      });
}

bool IdleRetimer::start(const WinnerRecord& record, Fleet& fleet) {
  using Rights = Principal::Rights;
  const Key& key = record.key;
  const std::vector<Device> devices = fleet.devices(key.hardware.id());
  if (devices.empty() || !fleet.shares_of(devices[0]).all().empty()) return false;
  for (WorkloadRecord& stored : context_.store.workloads(key.workload_id())) {
    const Budget spent{std::max<int64_t>(record.spent_trials, 1),
                       record.spent_seconds > 0 ? record.spent_seconds : Budget::kAnyTime};
    job_.emplace(context_,
                 JobRecord{.token = "retiming " + key.id(),
                           .owner = record.owner,
                           .request = {.workload = std::move(stored.workload),
                                       .device = key.hardware.id(),
                                       .timing = key.timing,
                                       .budget = spent,
                                       .priority = INT32_MIN},
                           .rights = record.owner.empty() ? Rights::Keyless : Rights::Own})
        .only_retime();
  }
  return true;
}

void IdleRetimer::advance(Fleet& fleet) {
  const double now = context_.clock.now();
  for (const std::string& id : std::exchange(context_.provisional, {}))
    waiting_.try_emplace(id, Wait{now + kFirstPauseSeconds, kFirstPauseSeconds});
  if (job_) job_->advance(fleet, true);
  if (job_ && has_ended(job_->record().state)) job_.reset();
  if (job_ || now < look_at_) return;
  look_at_ = now + kHeartbeatSeconds;
  for (auto next = waiting_.begin(); next != waiting_.end() && !job_;) {
    auto& [id, wait] = *next;
    if (now >= wait.ends_at) {
      const std::vector<WinnerRecord> records = context_.store.winners(id);
      if (records.empty() || !records[0].winner.provisional || records[0].pinned ||
          records[0].key.generator != kGeneratorVersion) {
        next = waiting_.erase(next);
        continue;
      }
      const bool has_started = start(records[0], fleet);
      if (has_started) wait.seconds = std::min(2 * wait.seconds, kLongestPauseSeconds);
      wait.ends_at = now + (has_started ? wait.seconds : kFirstPauseSeconds);
    }
    ++next;
  }
}

}  // namespace tuneyard
