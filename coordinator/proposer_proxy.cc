#include "coordinator/proposer_proxy.h"

#include <algorithm>

#include "support/log.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

/// After so many workers have failed a search, the fault is probably not theirs.
constexpr size_t kMostFailedHosts = 2;
constexpr int kPatienceTicks = 5;
/// Of all points in one message, which has to stay well within `kMaxMessageBytes`.
constexpr size_t kMostValues = size_t{2} << 20;
constexpr size_t kMostPoints = 60'000;

}  // namespace

// With the same seed, a random search would draw its whole history again before anything new.
Proposer::Setup ProposerProxy::setup_for_history() const {
  Proposer::Setup setup = setup_;
  setup.seed += results_.size() + (starts_ > 0 ? known_.size() : 0);
  return setup;
}

bool ProposerProxy::start_on_worker(ProposerHosts& hosts) {
  const Task::Spec& spec = search_.spec();
  size_t points = results_.size() + known_.size();
  for (const std::vector<Observation>& related : setup_.related) points += related.size();
  if (stays_here_ || failed_hosts_.size() >= kMostFailedHosts || points > kMostPoints ||
      points * spec.space->parameters.size() > kMostValues)
    return false;
  std::set<uint64_t> avoided = search_.barred();
  avoided.insert(failed_hosts_.begin(), failed_hosts_.end());
  hosting_ = hosts.place(context_.next_number(), avoided);
  if (!hosting_) return false;
  log(LogLevel::Debug, "proposing for {} on a worker", spec.title);
  local_.reset();
  request_ = message::Propose{.proposer = hosting_->proposer,
                              .feedback = {results_, {known_.begin(), known_.end()}},
                              .order = *order_,
                              .search = spec.number,
                              .workload_digest = search_.workload_digest(),
                              .hardware = spec.key.hardware,
                              .space_digest = digest_of(*spec.space),
                              .setup = setup_for_history()};
  ++starts_;
  repeated_at_tick_ = 0;
  hosts.send(*hosting_, request_);
  return true;
}

void ProposerProxy::run_here(Feedback feedback) {
  Proposer::Setup setup;
  if (!local_) {
    local_ = std::make_shared<Local>();
    setup = setup_for_history();
    feedback = {results_, {known_.begin(), known_.end()}};
    ++starts_;
  }
  context_.background.run(
      search_.spec().principal.owner,
      [local = local_, space = search_.spec().space, setup = std::move(setup),
       feedback = std::move(feedback), order = *order_] {
        if (!local->proposer) local->proposer = std::make_unique<Proposer>(space, setup);
        local->proposals = local->proposer->propose(feedback, order);
      },
      [local = local_](std::exception_ptr error) {
        local->has_ended = true;
        local->error = std::move(error);
      });
}

void ProposerProxy::ask(Feedback feedback, const Proposer::Order& order, ProposerHosts* hosts) {
  order_ = order;
  results_.insert(results_.end(), feedback.results.begin(), feedback.results.end());
  for (const Observation& each : feedback.results) known_.insert(each.point);
  known_.insert(feedback.taken.begin(), feedback.taken.end());
  if (hosting_ && (hosts == nullptr || hosting_->has_left)) hosting_.reset();
  if (hosting_) {
    hosting_->silent_ticks = repeated_at_tick_ = 0;
    request_ = message::Propose{hosting_->proposer, hosting_->round, std::move(feedback), order};
    hosts->send(*hosting_, request_);
  } else if (hosts == nullptr || !start_on_worker(*hosts)) {
    run_here(std::move(feedback));
  }
}

std::string ProposerProxy::fault_in(const message::Proposed& proposed) const {
  constexpr size_t kLongestRefusal = 300;
  if (!proposed.refusal.empty()) return proposed.refusal.substr(0, kLongestRefusal);
  const Space& space = *search_.spec().space;
  const std::vector<Point>& points = proposed.proposals.points;
  if (count_of(points) > order_->count) return "it gave more candidates than were asked for";
  std::unordered_set<std::reference_wrapper<const Point>, PointHash, std::equal_to<Point>> given;
  for (const Point& point : points) {
    if (!lies_in(space, point) || order_->excluded.made_by(point))
      return "it gave a candidate that is not in the space";
    if (known_.contains(point) || !given.insert(point).second) return "it gave a candidate twice";
  }
  return "";
}

Proposals ProposerProxy::accept(Proposals proposals) {
  known_.insert(proposals.points.begin(), proposals.points.end());
  order_.reset();
  request_ = {};
  return proposals;
}

std::optional<Proposals> ProposerProxy::poll(ProposerHosts* hosts) {
  if (!order_) return std::nullopt;
  if (local_) {
    if (!std::exchange(local_->has_ended, false)) return std::nullopt;
    if (local_->error) std::rethrow_exception(local_->error);
    return accept(std::move(local_->proposals));
  }
  std::string fault;
  if (auto answer = std::exchange(hosting_->answer, std::nullopt)) {
    ++hosting_->round;
    fault = fault_in(*answer);
    // That a space has no more points is stored for good, so it is not taken on a worker's word.
    stays_here_ = fault.empty() && !answer->proposals.has_converged &&
                  count_of(answer->proposals.points) < order_->count;
    if (fault.empty() && !stays_here_) return accept(std::move(answer->proposals));
  } else if (hosting_->silent_ticks > kPatienceTicks) {
    fault = "it has not answered";
  } else if (hosts != nullptr && !hosting_->has_left) {
    // The first tick may come at once.
    if (hosting_->silent_ticks > std::max(repeated_at_tick_, 1)) {
      repeated_at_tick_ = hosting_->silent_ticks;
      hosts->send(*hosting_, request_);
    }
    return std::nullopt;
  }
  if (!fault.empty()) {
    log(LogLevel::Info, "a worker could not propose for {}: {}", search_.spec().title, fault);
    failed_hosts_.insert(hosting_->worker);
  }
  hosting_.reset();
  ask({}, *order_, hosts);
  return std::nullopt;
}

}  // namespace tuneyard
