#include "tools/bench/support/fleet_simulation.h"

#include <cmath>
#include <deque>

#include "coordinator/coordinator.h"
#include "protocol/job_tracker.h"
#include "support/numbers.h"
#include "tools/bench/support/fake_devices.h"
#include "tools/bench/support/own_core.h"
#include "worker/proposer_host.h"

namespace tuneyard::bench {
namespace {

double seconds_for(const std::function<void()>& work) {
  const double start = monotonic_seconds();
  work();
  return monotonic_seconds() - start;
}

class Mean {
 public:
  void add(double sum, int64_t count) {
    sum_ += sum;
    count_ += count;
  }
  double value() const { return sum_ / real(std::max<int64_t>(count_, 1)); }

 private:
  double sum_ = 0;
  int64_t count_ = 0;
};

class Simulation final : public Clock, Transport, Background {
 public:
  Simulation(const SimulatedFleet& fleet, const std::vector<JobRequest>& requests)
      : fleet_(fleet), requests_(requests), free_at_(fleet.background_cores) {
    for (int i = 0; i < fleet.workers; ++i) boxes_.emplace_back(*this, i, fleet.devices);
    jobs_.emplace(boxes_.emplace_back(*this, fleet.workers, std::vector<Device>()).session);
    for (Box& box : boxes_) beat(box);
    wake_at(0);
  }

  SimulatedSweep sweep() {
    at(kGatherSeconds, [this] { feed(); });
    while (ended_ < count_of(requests_)) {
      const auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
    sweep_.seconds = now_ - kGatherSeconds;
    sweep_.hurried_share = real(hurried_) / real(std::max<int64_t>(ordered_, 1));
    sweep_.proposer_costs = {first_rounds_.value(), later_proposals_.value()};
    return sweep_;
  }

  double now() const override { return now_; }
  int64_t unix_milliseconds() const override { return std::llround(1e3 * (1.8e9 + now_)); }

 private:
  static constexpr double kGatherSeconds = 4;
  // As in coordinator/service.cc.
  static constexpr double kTickSeconds = 0.05;
  static constexpr size_t kBurst = 256;

  struct Box final : Link {
    Box(Simulation& whole, int index, const std::vector<Device>& offered)
        : simulation(whole),
          number(index),
          session(*this, whole, own_hello(offered)),
          tracker(session, std::vector(offered.size(), FakeDevices::kSlots)),
          devices(offered.size(), whole.fleet_.trial_seconds) {}

    bool send(const Message& message) override {
      simulation.send_from(number, encode(message));
      return true;
    }
    std::optional<Message> receive(double /*seconds*/,
                                   const std::vector<int>& /*descriptors*/) override {
      return std::exchange(arrived, std::nullopt);
    }

    Simulation& simulation;
    int number;
    Session session;
    LeaseTracker tracker;
    FakeDevices devices;
    HostedProposers proposers;
    std::optional<Message> arrived;
    double proposes_until = 0;
    double wakes_at = 0;
  };

  void at(double seconds, std::function<void()> event) {
    events_.emplace(seconds, std::move(event));
  }

  /// When ZeroMQ's thread has dealt with a message that it gets now.
  double through_io_thread() {
    if (now_ > kGatherSeconds) sweep_.other_seconds += fleet_.io_seconds;
    return io_free_at_ = std::max(io_free_at_, now_) + fleet_.io_seconds;
  }

  void send_from(int box, std::string bytes) {
    at(through_io_thread() + fleet_.latency_seconds, [this, box, bytes = std::move(bytes)] {
      inbox_.emplace_back(box, bytes);
      wake_at(listens_at_);
    });
  }

  bool send(const PeerId& peer, const Message& message) override {
    outbox_.emplace_back(std::stoi(peer), encode(message));
    return true;
  }

  void run(const std::string& /*owner*/, std::function<void()> work, Done done) override {
    at(now_, [this, work = std::move(work), done = std::move(done)] {
      const double seconds = seconds_for(work);
      double& free_at = *std::ranges::min_element(free_at_);
      free_at = std::max(free_at, now_) + seconds;
      sweep_.other_seconds += seconds;
      at(free_at, [this, done] {
        finished_.push_back(done);
        wake_at(busy_until_);
      });
    });
  }

  void wake_at(double seconds) {
    seconds = std::max({seconds, now_, busy_until_});
    if (seconds >= wakes_at_) return;
    wakes_at_ = seconds;
    at(seconds, [this, seconds] {
      if (wakes_at_ == seconds) step_coordinator();
    });
  }

  void handle(size_t count) {
    for (size_t i = 0; i < count; ++i, inbox_.pop_front())
      coordinator_.receive(std::to_string(inbox_.front().first), decode(inbox_.front().second), {});
    for (const Done& done : std::exchange(finished_, {})) done(nullptr);
    coordinator_.advance();
  }

  void step_coordinator() {
    const size_t count = std::min(inbox_.size(), kBurst);
    double seconds = 0;
    main_core_.run([&] { seconds = seconds_for([&] { handle(count); }); });
    seconds += fleet_.socket_seconds * real(static_cast<int64_t>(count + outbox_.size()));
    if (now_ > kGatherSeconds) sweep_.main_seconds += seconds;
    busy_until_ = now_ + seconds;
    at(busy_until_, [this, sent = std::exchange(outbox_, {})] {
      for (const auto& [box, bytes] : sent) {
        at(through_io_thread() + fleet_.latency_seconds, [this, box = box, bytes = bytes] {
          boxes_[box].arrived = decode(bytes);
          step(boxes_[box]);
        });
      }
    });
    listens_at_ = now_ + (count < kBurst / 2 ? coordinator_.batch_seconds() : 0);
    wakes_at_ = HUGE_VAL;
    wake_at(inbox_.empty() ? now_ + kTickSeconds : listens_at_);
  }

  void beat(Box& box) {
    step(box);
    at(now_ + kHeartbeatSeconds / 4, [this, &box] { beat(box); });
  }

  void propose(Box& box, ProposalRound round) {
    const Proposer::Order order = round.propose.order;
    const bool is_first = round.propose.round == 0;
    ordered_ += order.count;
    hurried_ += order.is_in_hurry ? order.count : 0;
    if (fleet_.stand_in) {
      round.propose.order.is_in_hurry = true;
      round.propose.setup.related.clear();
    }
    message::Proposed proposed;
    double seconds = seconds_for([&] { proposed = box.proposers.serve(std::move(round)); });
    if (const auto& costs = fleet_.stand_in)
      seconds = is_first ? costs->first_round_seconds : order.count * costs->proposal_seconds;
    (is_first ? first_rounds_ : later_proposals_).add(seconds, is_first ? 1 : order.count);
    box.proposes_until = std::max(box.proposes_until, now_) + seconds;
    at(box.proposes_until, [&box, proposed] { box.tracker.answer(proposed); });
  }

  void step(Box& box) {
    std::optional<Message> received = box.session.receive(0);
    if (box.number == fleet_.workers) {
      take_news(jobs_->update(std::move(received)));
      return;
    }
    if (const auto* stored = std::get_if<message::Acknowledge>(received ? &*received : nullptr))
      sweep_.results += std::ssize(stored->leases);
    LeaseTracker::Orders orders = box.tracker.update(std::move(received));
    box.devices.advance(orders, now_, box.tracker);
    for (const uint64_t id : orders.stop) box.proposers.forget(id);
    for (ProposalRound& round : orders.rounds) propose(box, std::move(round));
    const double end = box.devices.next_end();
    if (end < HUGE_VAL && std::exchange(box.wakes_at, end) != end)
      at(end, [this, &box] { step(box); });
  }

  void take_news(const std::optional<Message>& news) {
    const auto* finished = std::get_if<message::Finished>(news ? &*news : nullptr);
    if (finished == nullptr) return;
    const Outcome& outcome = finished->outcome;
    if (outcome.answers.empty() || !outcome.answers[0].error.empty())
      throw Error("a job failed: {}",
                  outcome.answers.empty() ? outcome.error : outcome.answers[0].error);
    sweep_.trials.push_back(outcome.answers[0].trials);
    if (ended_++ == 0) middle_start_ = {now_, sweep_.results};
    if (submitted_ < count_of(requests_)) {
      sweep_.middle_seconds = now_ - middle_start_.first;
      sweep_.middle_results = sweep_.results - middle_start_.second;
    }
    feed();
  }

  void feed() {
    for (; submitted_ < std::min(count_of(requests_), ended_ + fleet_.jobs_at_a_time); ++submitted_)
      jobs_->add({make_token(), requests_[submitted_]});
  }

  const SimulatedFleet& fleet_;
  const std::vector<JobRequest>& requests_;
  double now_ = 0;
  std::multimap<double, std::function<void()>> events_;
  SimulatedSweep sweep_;

  std::deque<Box> boxes_;  // The last is the client.
  std::optional<JobTracker> jobs_;
  int submitted_ = 0;
  int ended_ = 0;
  std::pair<double, int64_t> middle_start_;
  int64_t ordered_ = 0;
  int64_t hurried_ = 0;
  Mean first_rounds_;
  Mean later_proposals_;

  std::deque<std::pair<int, std::string>> inbox_;
  std::vector<std::pair<int, std::string>> outbox_;
  std::vector<Done> finished_;
  std::vector<double> free_at_;  // By background core.
  double io_free_at_ = 0;
  double busy_until_ = 0;
  double listens_at_ = 0;
  double wakes_at_ = HUGE_VAL;
  TemporaryFolder folder_;
  Store store_ = Store::open(CacheFolder(folder_.path()));
  Coordinator coordinator_{{*this, store_, *this}, *this, Coordinator::Lifetime::Permanent};
  OwnCore main_core_;
};

}  // namespace

SimulatedSweep simulate(const SimulatedFleet& fleet, const std::vector<JobRequest>& requests) {
  return Simulation(fleet, requests).sweep();
}

}  // namespace tuneyard::bench
