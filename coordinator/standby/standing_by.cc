#include "coordinator/standby/standing_by.h"

#include "coordinator/standby/follower.h"

namespace tuneyard {

std::optional<Roster> stand_by(const CoordinatorSettings& settings, const RunFolder& run_folder,
                               const PairDependencies& dependencies,
                               BackgroundThreads& lock_threads, StatusServer* status,
                               int interrupt) {
  constexpr double kStepSeconds = 0.05;
  std::optional<Credentials> credentials;
  if (settings.key) credentials = {*settings.key, settings.key->public_key};
  Connection leader(settings.pair->leader, credentials);
  Follower follower(dependencies, leader, settings.pair->may_found);
  Listener local;
  local.bind(run_folder.address());
  const auto refuse = [&](const PeerId& peer, const Message& /*message*/, const auto& /*sender*/) {
    local.send(peer,
               message::Refusal{"this cache is a standby's; name its leader with --coordinator"});
    local.drop(peer);
  };
  double status_at = 0;
  while (!follower.elected() && !wait_readable(interrupt, 0)) {
    const std::optional<Message> received =
        leader.receive(kStepSeconds, {interrupt, lock_threads.fd()});
    lock_threads.finish();
    follower.advance(received);
    local.receive(0, {}, refuse);
    if (status != nullptr && dependencies.clock.now() >= status_at) {
      status_at = dependencies.clock.now() + kHeartbeatSeconds;
      status->update(standby_metrics(), 0, false);
    }
  }
  return follower.elected();
}

}  // namespace tuneyard
