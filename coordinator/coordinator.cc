#include "coordinator/coordinator.h"

#include <algorithm>

#include "support/overloaded.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr double kProgressSeconds = 0.25;

}  // namespace

Coordinator::Coordinator(Services services, Transport& transport, Kind kind)
    : services_(services),
      transport_(transport),
      kind_(kind),
      started_at_(services.clock.now()),
      fleet_(transport) {}

void Coordinator::send(const PeerId& peer, const Message& message) {
  if (!transport_.send(peer, message)) unreachable_.push_back(peer);
}

void Coordinator::greet(const PeerId& peer, const message::Hello& hello) {
  const std::vector<Device> before = fleet_.devices_of(peer);
  forget(peer);
  if (!hello.devices.empty() && hello.generator != kGeneratorVersion) {
    send(peer,
         message::Refusal{fmt::format(
             "this worker's code generator is version {}, but the coordinator's is {}; use the "
             "same release of Tuneyard on both",
             hello.generator, kGeneratorVersion)});
    return;
  }
  peers_.insert(peer);
  if (!hello.devices.empty()) fleet_.join(peer, hello);
  send(peer, message::Welcome{});
  for (size_t i = 0; i < std::min(before.size(), hello.devices.size()); ++i)
    abandon(before[i].hardware, hello.devices[i].hardware);
}

void Coordinator::abandon(const HardwareClass& was, const HardwareClass& is) {
  if (std::ranges::count(fleet_.devices("all"), was, &Device::hardware) > 0) return;
  for (const auto& [id, search] : searches_) {
    if (!search || search->key().hardware != was) continue;
    Key changed = search->key();
    changed.hardware = is;
    search->stop(
        fmt::format("the device now has {}, so its trials in flight were discarded; tune again for "
                    "its new class",
                    join(differences(changed, search->key()), ", and ")));
  }
}

void Coordinator::forget(const PeerId& peer) {
  peers_.erase(peer);
  fleet_.leave(peer);
  if (const auto job = jobs_.extract(peer)) job.mapped().cancel("its client went away");
}

void Coordinator::receive(const PeerId& peer, const Message& message) {
  if (!peers_.contains(peer) && !std::holds_alternative<message::Hello>(message)) {
    transport_.send(peer, message::Rejoin{});
    return;
  }
  std::visit(Overloaded{[&](const message::Hello& hello) { greet(peer, hello); },
                        [&](message::Heartbeat) {},
                        [&](message::Goodbye) {
                          forget(peer);
                          transport_.send(peer, message::Farewell{kind_ == Kind::OnDemand &&
                                                                  client_count() == 0});
                        },
                        [&](message::Pull pull) { fleet_.handle(peer, pull); },
                        [&](const message::Report& report) { fleet_.handle(peer, report); },
                        [&](const message::Submit& submit) {
                          if (!jobs_.try_emplace(peer, services_, submit.request).second)
                            send(peer, message::Refusal{"this client already has a job"});
                        },
                        [&](message::Cancel) {
                          if (const auto job = jobs_.extract(peer))
                            send(peer, job.mapped().cancel("interrupted"));
                        },
                        [&](const auto& /*other*/) {
                          send(peer, message::Refusal{"a coordinator does not take that message"});
                        }},
             message);
}

bool Coordinator::is_fleet_complete() const {
  if (kind_ == Kind::OnDemand) return client_count() < std::ssize(peers_);
  // Enough for workers to notice a restart and say hello.
  return services_.clock.now() - started_at_ >= 2 * kHeartbeatSeconds;
}

void Coordinator::advance_searches() {
  std::erase_if(searches_,
                [](const auto& entry) { return !entry.second || entry.second->answer(); });
  std::vector<std::shared_ptr<Search>> searches;
  for (const auto& [id, search] : searches_) {
    search->advance(fleet_.slots_for(search->key()));
    searches.push_back(search);
  }
  for (const PeerId& peer : fleet_.dispatch(searches)) unreachable_.push_back(peer);
}

void Coordinator::advance() {
  const double now = services_.clock.now();
  // A send is also how we find out that a peer has gone.
  if (now >= heartbeat_at_) {
    heartbeat_at_ = now + kHeartbeatSeconds;
    for (const PeerId& peer : peers_) send(peer, message::Heartbeat{});
  }
  for (const PeerId& peer : std::exchange(unreachable_, {})) forget(peer);

  const bool shows_progress = now >= progress_at_;
  if (shows_progress) progress_at_ = now + kProgressSeconds;
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    auto& [peer, job] = *entry;
    const std::optional<Message> last = job.advance(fleet_, is_fleet_complete(), searches_);
    if (last || shows_progress) send(peer, last ? *last : job.progress());
    entry = last ? jobs_.erase(entry) : std::next(entry);
  }
  advance_searches();
}

void Coordinator::shut_down() {
  for (auto& [peer, job] : jobs_) job.cancel("the coordinator was stopped");
  jobs_.clear();
  advance_searches();
}

int Coordinator::client_count() const {
  return static_cast<int>(
      std::ranges::count_if(peers_, [&](const PeerId& peer) { return !fleet_.has(peer); }));
}

}  // namespace tuneyard
