#include "coordinator/coordinator.h"

#include "cache/amend.h"
#include "support/log.h"
#include "support/overloaded.h"
#include "support/version.h"

namespace tuneyard {
namespace {

constexpr int kPeerTicks = 15;
/// With so many, results and winners come so fast that those of this long share a sync.
constexpr int kManyLeases = 32;
constexpr double kCommitSeconds = 0.1;
constexpr size_t kLongestName = 300;
constexpr size_t kPageBytes = size_t{64} << 10;

}  // namespace

Coordinator::Coordinator(Dependencies dependencies, Transport& transport, Lifetime lifetime)
    : context_{std::move(dependencies),
               lifetime == Lifetime::Permanent ? kLongPatienceSeconds : kShortPatienceSeconds},
      transport_(transport),
      lifetime_(lifetime),
      started_at_(context_.clock.now()),
      outbox_(transport),
      fleet_(context_, outbox_),
      jobs_(context_, outbox_),
      snapshots_(context_.store, context_.clock) {
  if (lifetime == Lifetime::Permanent) retimer_.emplace(context_);
}

void Coordinator::greet(const PeerId& peer, const message::Hello& hello) {
  for (const std::string& name : {hello.name, hello.owner, hello.release}) {
    if (name.size() > kLongestName)
      throw InputError("a peer's name and its owner's may have {} bytes at most", kLongestName);
  }
  fleet_.join(peer, hello);
  peers_[peer] = {hello.owner};
  outbox_.send_now(peer, message::Welcome{});
}

void Coordinator::forget(const PeerId& peer, bool said_goodbye) {
  peers_.erase(peer);
  fleet_.leave(peer, said_goodbye);
  jobs_.forget(peer);
}

void Coordinator::await(const PeerId& peer, const message::ListWorkers& list) {
  constexpr int64_t kMostJobs = 4096;
  std::vector<QueuedWork>& awaited = peers_.at(peer).awaited;
  awaited.clear();
  // All of it goes into each reply.
  if (list.awaited.empty() || encode(list).size() > kPageBytes) return;
  awaited = list.awaited;
  for (QueuedWork& each : awaited) each.jobs = std::clamp<int64_t>(each.jobs, 1, kMostJobs);
}

std::vector<QueuedWork> Coordinator::queued() const {
  std::vector<QueuedWork> all = jobs_.queued();
  for (const auto& [id, peer] : peers_)
    all.insert(all.end(), peer.awaited.begin(), peer.awaited.end());
  return all;
}

void Coordinator::serve(const PeerId& peer, const message::Scan& scan) {
  message::Page page;
  size_t bytes = 0;
  context_.store.scan(scan, [&](std::string_view key, std::string_view value) {
    if (bytes >= kPageBytes) {
      page.next = key;
      return false;
    }
    bytes += key.size() + value.size() + 1;
    page.entries.push_back({scan.record_type, std::string(key), std::string(value)});
    return true;
  });
  outbox_.send_when_durable(peer, std::move(page));
}

void Coordinator::serve(const PeerId& peer, const message::Amend& amend,
                        const Principal& principal) {
  check_rights(context_.store, amend, principal);
  const message::Amended reply{apply(context_.store, amend)};
  if (amend.removed.empty() || (reply.changed == 0 && !owes_compaction_)) {
    outbox_.send_when_durable(peer, reply);
    return;
  }
  owes_compaction_ = amend.has_sequel;
  context_.background.run(
      principal.owner,
      [&store = context_.store, has_sequel = amend.has_sequel] {
        has_sequel ? store.flush_trials() : store.compact();
      },
      [this, peer, reply](const std::exception_ptr& error) {
        if (error) std::rethrow_exception(error);
        outbox_.send_when_durable(peer, reply);
      });
}

void Coordinator::handle(const PeerId& peer, const Message& message, const Principal& principal) {
  std::visit(
      Overloaded{
          [&](const message::Hello& hello) { greet(peer, hello); }, [&](message::Heartbeat) {},
          [&](message::Goodbye) {
            forget(peer, true);
            leaving_.push_back(peer);
          },
          [&](const message::Pull& pull) { fleet_.handle(peer, pull); },
          [&](const message::Report& report) { fleet_.handle(peer, report); },
          [&](const message::Fetch& fetch) { fleet_.handle(peer, fetch); },
          [&](const message::Proposed& proposed) { fleet_.handle(peer, proposed); },
          [&](const message::Submit& submit) { jobs_.handle(peer, principal, submit); },
          [&](const message::Cancel& cancel) { jobs_.handle(peer, principal, cancel); },
          [&](message::ListJobs) { outbox_.send_when_durable(peer, message::JobList{jobs()}); },
          [&](const message::ListWorkers& list) {
            await(peer, list);
            outbox_.send_now(
                peer,
                message::WorkerList{
                    devices(), lifetime_ == Lifetime::OnDemand || is_fleet_complete(), queued()});
          },
          [&](const message::Scan& scan) { serve(peer, scan); },
          [&](const message::Amend& amend) { serve(peer, amend, principal); },
          [&](const message::Copy& copy) {
            outbox_.send_when_durable(peer, snapshots_.serve(peer, copy));
          },
          [&](message::Unknown) {
            // A later worker has to do without what it asked for, but a user needs to know.
            if (fleet_.has(peer)) return;
            throw Error("the coordinator is of release {}, which does not know that request",
                        version());
          },
          [&](const auto& /*other*/) { throw Error("a coordinator does not take that message"); }},
      message);
}

void Coordinator::receive(const PeerId& peer, const Message& message,
                          const std::optional<Principal>& keyholder) {
  Principal keyless;
  if (const auto known = peers_.find(peer); known != peers_.end()) {
    known->second.silent_ticks = 0;
    keyless.owner = known->second.owner;
  } else if (std::holds_alternative<message::Follow>(message)) {
    transport_.send(peer, message::Refusal{"the coordinator there was started without --lock"});
    transport_.drop(peer);
    return;
  } else if (!std::holds_alternative<message::Hello>(message)) {
    transport_.send(peer, message::Rejoin{});
    return;
  }
  if (!fleet_.has(peer) && !std::holds_alternative<message::Heartbeat>(message))
    asked_at_ = context_.clock.now();
  try {
    handle(peer, message, keyholder.value_or(keyless));
  } catch (const WriteError&) {
    throw;
  } catch (const Error& error) {
    log(LogLevel::Warning, "refused a peer: {}", error.what());
    const bool is_hello = std::holds_alternative<message::Hello>(message);
    const bool bad_input = !is_hello && dynamic_cast<const InputError*>(&error) != nullptr;
    outbox_.send_now(peer, message::Refusal{error.what(), bad_input});
    if (!is_hello) return;
    forget(peer, true);
    transport_.drop(peer);
  }
}

double Coordinator::batch_seconds() const {
  constexpr double kConversationSeconds = 0.02;
  constexpr double kLongestBatch = 0.05;
  constexpr double kShareOfLease = 0.125;
  const bool may_wait = fleet_.lease_count() >= kManyLeases &&
                        context_.clock.now() > asked_at_ + kConversationSeconds;
  return may_wait ? std::min(kLongestBatch, kShareOfLease * context_.lease_seconds) : 0;
}

bool Coordinator::is_fleet_complete() const {
  if (lifetime_ == Lifetime::OnDemand) return fleet_.worker_count() > 0;
  return context_.clock.now() - started_at_ >= kLongestRedial + kHeartbeatSeconds;
}

// A send is also how we find out that a peer has gone.
void Coordinator::tick() {
  std::vector<PeerId> silent;
  for (auto& [peer, known] : peers_) {
    outbox_.send_now(peer, message::Heartbeat{});
    if (++known.silent_ticks > kPeerTicks) silent.push_back(peer);
  }
  for (const PeerId& peer : silent) {
    forget(peer, false);
    transport_.drop(peer);
  }
  fleet_.tick();
  snapshots_.expire();
}

void Coordinator::advance(bool awaits_client) {
  const double now = context_.clock.now();
  if (now >= tick_at_) {
    tick_at_ = now + kHeartbeatSeconds;
    tick();
  }
  for (const PeerId& peer : outbox_.take_unreachable()) forget(peer, false);
  const bool has_winners = context_.store.has_unsynced_winners();
  const bool gathers_winners =
      has_winners && now < winners_due_at_ && fleet_.lease_count() >= kManyLeases;
  if (has_winners && !gathers_winners) winners_due_at_ = now + kCommitSeconds;
  if (!gathers_winners) jobs_.advance(fleet_, is_fleet_complete());
  if (retimer_) retimer_->advance(fleet_);
  fleet_.advance();
  if (!gathers_winners && (has_winners || outbox_.is_awaited() || now >= commit_at_ ||
                           fleet_.lease_count() < kManyLeases)) {
    commit_at_ = now + kCommitSeconds;
    outbox_.commit(context_.store);
  }
  outbox_.release(context_.is_replicated);
  const bool is_closing =
      lifetime_ == Lifetime::OnDemand && !has_clients() && !has_jobs() && !awaits_client;
  for (const PeerId& peer : std::exchange(leaving_, {}))
    transport_.send(peer, message::Farewell{is_closing});
}

void Coordinator::refuse_clients(const std::string& reason) {
  for (const auto& [peer, known] : peers_) {
    if (!fleet_.has(peer)) transport_.send(peer, message::Refusal{reason});
  }
}

}  // namespace tuneyard
