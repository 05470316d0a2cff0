#include "coordinator/task.h"

#include <algorithm>
#include <span>

#include "support/log.h"
#include "support/statistics.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr int kMostRetries = 2;
/// A whole search is at stake in a confirmation.
constexpr int kMostConfirmationRetries = 5;
/// Time for a worker to reconnect, or to come out of its first quarantine.
constexpr double kReturnSeconds = 90;
/// After all that there are have proved unfit. A local client lends its own worker meanwhile.
constexpr double kUnfitSeconds = 4;
constexpr size_t kMostLacks = 8;
constexpr size_t kLongestDetail = 4096;
constexpr size_t kMostSamples = 1 << 14;

bool is_troubled(const Measurement& each) { return !is_verdict(each.failure); }

bool is_lost(const Measurement& each) { return is_circumstantial(each.failure); }

bool has_run(const Measurement& each) {
  return each.seconds() || each.failure == Failure::WrongResult;
}

bool is_for_witness(const Assignment& assignment) {
  return assignment.cross_check.has_begun() && assignment.failed_on.device == 0;
}

bool suits(const Assignment& assignment, const Assignee& assignee) {
  if (is_for_witness(assignment))
    return !assignment.cross_check.has_asked(assignee.worker) && !assignee.is_suspect;
  const Assignee& last = assignment.failed_on;
  if (last.device == 0) return !(assignment.confirms && assignee.is_suspect);
  // The devices of one box share its compiler and its driver.
  if (assignee.has_other_workers) return assignee.worker != last.worker;
  return assignee.device != last.device || !assignee.has_other_devices;
}

/// Those that are not a yardstick's.
template <typename Results>
auto own_results(const Assignment& assignment, Results& results) {
  return std::span(results).first(assignment.confirms ? results.size() : 1);
}

void tidy(const Assignment& assignment, std::vector<Measurement>& results) {
  results.resize(assignment.points.size(), {Failure::WorkerLost, "its worker left it out"});
  for (Measurement& each : own_results(assignment, results)) {
    each.binary.clear();
    each.detail.resize(std::min(each.detail.size(), kLongestDetail));
    each.samples.resize(std::min(each.samples.size(), kMostSamples));
    if (each.failure == Failure::None && !each.seconds())
      each = {Failure::Disturbed, "no sample could be a time"};
  }
}

void log_failure(const Measurement& measurement, const Options& options, bool is_expected) {
  const Failure failure = measurement.failure;
  const bool is_fault = failure == Failure::WrongResult || failure == Failure::Crash ||
                        failure == Failure::DeviceError;
  log(is_fault && !is_expected ? LogLevel::Warning : LogLevel::Debug, "{}: {} [{}]",
      name_of(failure), measurement.detail, to_string(options));
}

}  // namespace

Task::Spec Task::Spec::with_key_of_its_own() && {
  key.compiler = std::to_string(number);
  return std::move(*this);
}

Task::Task(Context& context, Spec spec)
    : context_(context),
      spec_(std::move(spec)),
      kind_(kind_of(spec_.request.workload)),
      id_(spec_.key.id()),
      default_options_(space().options_at(space().default_point())),
      advanced_at_(context.clock.now()),
      served_at_(advanced_at_),
      tool_missed_at_(advanced_at_) {
  const std::optional<WinnerRecord>& stored = spec_.earlier.record;
  if (stored && !stored->usable_binary().empty())
    binaries_[space().point_of(stored->winner.options)] = stored->usable_binary();
}

void Task::in_background(std::function<void()> work, std::function<void()> then) {
  is_in_background_ = true;
  context().background.run(
      spec().principal.owner, std::move(work),
      [this, alive = weak_from_this(), then = std::move(then)](const std::exception_ptr& error) {
        if (alive.expired() || answer()) return;
        is_in_background_ = false;
        try {
          if (error) std::rethrow_exception(error);
        } catch (const std::exception& thrown) {
          stop(thrown.what());
          return;
        }
        then();
      });
}

Candidate Task::candidate_at(const Point& point) const {
  return {point == space().default_point() ? default_options_ : space().options_at(point)};
}

void Task::rank_followers() {
  priority_ = INT32_MIN;
  for (const auto& [token, each] : followers_) priority_ = std::max(priority_, each.priority);
}

void Task::follow(const std::string& token, int32_t priority, bool wants_answer) {
  followers_[token] = {priority, wants_answer};
  rank_followers();
}

Answer Task::abandon(const std::string& token, const std::string& reason) {
  followers_.erase(token);
  rank_followers();
  if (std::ranges::none_of(followers_, [](const auto& each) { return each.second.wants_answer; }))
    stop(reason);
  if (answer_) return *answer_;
  Answer answer = answer_so_far();
  answer.error = reason;
  return answer;
}

void Task::advance(const Capacity& capacity) {
  if (answer_) return;
  const double now = context_.clock.now();
  // A longer gap means that the coordinator stood still, and its workers soon after.
  const double passed = std::min(now - std::exchange(advanced_at_, now), 2 * kHeartbeatSeconds);
  if (has_begun_) spent_seconds_ += capacity.share * passed;
  capacity_ = capacity;
  if (capacity.slots > 0) served_at_ = now;
  if (capacity.slots == 0 || capacity.with_tool.devices > 0) tool_missed_at_ = now;
  has_had_tool_ = has_had_tool_ || capacity.with_tool.devices > 0;
  const double patience = spec_.request.patience > 0 ? spec_.request.patience : context_.patience;
  if (!lacks_.empty()) {
    const bool waits = has_had_fit_worker_ || spec_.request.patience > 0 || spec_.request.detached;
    if (now - served_at_ > (waits ? patience : kUnfitSeconds)) {
      stop(note());
    } else {
      proceed(capacity);
    }
  } else if (!barred_.empty() && now - served_at_ > std::min(patience, kReturnSeconds)) {
    stop("no worker has the headers any more that it included when the job began; tune again");
  } else if (now - served_at_ > patience) {
    stop(lacks_library()
             ? note()
             : fmt::format("no worker has offered this hardware for {}", format_seconds(patience)));
  } else {
    proceed(capacity);
  }
  give_up_if_stranded(patience);
}

bool Task::needs_tool(const Point& point) const {
  return !kind_.tool.empty() && !binaries_.contains(point) && kind_.needs_tool(candidate_at(point));
}

bool Task::lacks_tool() const { return advanced_at_ - tool_missed_at_ > kUnfitSeconds; }

bool Task::drop_stranded() {
  if (!lacks_tool()) return false;
  const auto dropped = std::erase_if(due_, [](const Assignment& each) { return each.needs_tool; });
  outstanding_ -= static_cast<int64_t>(dropped);
  return dropped > 0;
}

// Nothing is stored, since the candidates are not at fault.
void Task::give_up_if_stranded(double patience) {
  const bool may_return =
      has_had_tool_ && advanced_at_ - tool_missed_at_ <= std::min(patience, kReturnSeconds);
  if (lacks_tool() && !may_return && std::ranges::any_of(due_, &Assignment::needs_tool))
    stop(note());
}

std::string Task::binary_of(const Point& point) const {
  const auto found = binaries_.find(point);
  return found == binaries_.end() ? "" : found->second;
}

void Task::drop_binaries(const std::function<bool(const Point&)>& is_unwanted) {
  std::erase_if(binaries_, [&](const auto& each) { return is_unwanted(each.first); });
}

// The first is kept, and later trials carry it, so all of a point's times are of one binary.
void Task::keep_binaries(const Assignment& assignment, std::vector<Measurement>& results) {
  for (size_t i = 0; i < std::min(results.size(), assignment.points.size()); ++i) {
    std::string& binary = results[i].binary;
    if (!binary.empty() && binary.size() <= kMostBinaryBytes && results[i].seconds() &&
        needs_tool(assignment.points[i]))
      binaries_[assignment.points[i]] = std::move(binary);
  }
}

void Task::enqueue(Assignment assignment) {
  assignment.needs_tool =
      std::ranges::any_of(assignment.points, [&](const Point& each) { return needs_tool(each); });
  due_.push_back(std::move(assignment));
}

std::string Task::note() const {
  if (tool_missed_at_ < advanced_at_ && std::ranges::any_of(due_, &Assignment::needs_tool)) {
    return fmt::format("no worker of {} has {}, which this candidate is built with",
                       spec_.key.hardware.describe(), kind_.tool);
  }
  if (served_at_ == advanced_at_) return "";
  if (!lacks_.empty()) {
    return fmt::format("no worker of {} fits: {}", spec_.key.hardware.describe(),
                       join(std::vector(lacks_.begin(), lacks_.end()), "; "));
  }
  if (lacks_library()) {
    return fmt::format("no worker of {} has {} {}", spec_.key.hardware.describe(), kind_.library,
                       spec_.device.version_of(kind_.library).value_or(""));
  }
  return "no device of this class is in service: " + spec_.key.hardware.describe();
}

bool Task::may_run_on(const Device& device, uint64_t worker) const {
  return kind_.runs_on(device) && !barred_.contains(worker) &&
         (kind_.library.empty() ||
          device.version_of(kind_.library) == spec_.device.version_of(kind_.library));
}

Assignee Task::among_able(Assignee assignee, const Assignment& assignment) const {
  if (!capacity_.is_restricted && !assignment.needs_tool) return assignee;
  const DeviceCounts& able = assignment.needs_tool ? capacity_.with_tool : capacity_.able;
  assignee.has_other_devices = assignee.has_other_devices && able.devices > 1;
  assignee.has_other_workers = assignee.has_other_workers && able.workers > 1;
  assignee.is_suspect = assignee.is_suspect && able.trusted > 0;
  return assignee;
}

bool Task::has_tool(const Assignee& assignee) const {
  return assignee.description != nullptr ? assignee.description->version_of(kind_.tool).has_value()
                                         : capacity_.with_tool.devices > 0;
}

bool Task::can_take(const Assignee& assignee, const Assignment& assignment) const {
  return (!assignment.needs_tool || has_tool(assignee)) &&
         suits(assignment, among_able(assignee, assignment));
}

Task::Supply Task::supply_for(const Assignee& assignee) const {
  if (answer_ || (assignee.device != 0 && !may_run_on(*assignee.description, assignee.worker)))
    return Supply::None;
  const auto is_for_it = [&](const Assignment& each) { return can_take(assignee, each); };
  return std::ranges::any_of(due_, is_for_it) ? Supply::Ready : supply(has_tool(assignee));
}

std::pair<Assignment, Trial> Task::assign(const Assignee& assignee) {
  has_begun_ = true;
  Assignment assignment;
  const auto due =
      std::ranges::find_if(due_, [&](const auto& each) { return can_take(assignee, each); });
  if (due != due_.end()) {
    assignment = std::move(*due);
    due_.erase(due);
    if (!assignment.confirms) assignment.points.resize(1);
  } else {
    assignment.points = {next_candidate(has_tool(assignee))};
    assignment.needs_tool = needs_tool(assignment.points[0]);
    ++outstanding_;
  }
  const JobRequest& request = spec_.request;
  Trial trial{request.workload, request.timing, request.seed};
  trial.search = spec_.number;
  prepare(assignment, trial);
  trial.candidates.reserve(assignment.points.size());
  for (const Point& point : assignment.points) trial.candidates.push_back(candidate_at(point));
  for (size_t i = 0; i < assignment.points.size(); ++i) {
    if (!binaries_.contains(assignment.points[i])) continue;
    trial.binaries.resize(assignment.points.size());
    trial.binaries[i] = binary_of(assignment.points[i]);
  }
  return {std::move(assignment), std::move(trial)};
}

// Each worker has one vote, however fast it reports and however many devices it has.
double Task::slowness_of(const Assignee& assignee, double yardstick_seconds) {
  constexpr size_t kRemembered = 32;
  constexpr int64_t kRememberedOfWorker = 8;
  constexpr int kFewest = 3;
  std::map<uint64_t, std::vector<double>> by_worker;
  int others = 0;
  for (const Yardstick& each : yardsticks_) {
    if (each.device == assignee.device) continue;
    by_worker[each.worker].push_back(each.seconds);
    ++others;
  }
  if (std::ranges::count(yardsticks_, assignee.worker, &Yardstick::worker) == kRememberedOfWorker)
    yardsticks_.erase(std::ranges::find(yardsticks_, assignee.worker, &Yardstick::worker));
  yardsticks_.push_back({assignee.device, assignee.worker, yardstick_seconds});
  if (yardsticks_.size() > kRemembered) yardsticks_.pop_front();
  if (others < kFewest) return 0;
  std::vector<double> votes;
  votes.reserve(by_worker.size());
  for (auto& [worker, seconds] : by_worker) votes.push_back(median(std::move(seconds)));
  std::ranges::sort(votes);
  const double slowness = yardstick_seconds / votes[votes.size() / 2];
  // One against one, it is the other that is in doubt. The confirmation will tell.
  return votes.size() == 1 && slowness > kGrossFactor ? 0 : slowness;
}

void Task::refuse_impossible(std::vector<Measurement>& results, const Assignee& assignee,
                             Findings& findings) const {
  const auto impossible = std::ranges::find_if(results, [&](const Measurement& each) {
    return each.seconds().value_or(spec_.least_seconds) < spec_.least_seconds;
  });
  if (impossible == results.end()) return;
  findings.condemned = assignee.device;
  findings.charge = fmt::format("it reported {} for a call that no such device makes within {}",
                                format_seconds(impossible->seconds().value_or(0)),
                                format_seconds(spec_.least_seconds));
  results.assign(results.size(), {Failure::WorkerLost, "its worker is broken: " + findings.charge});
}

bool Task::deserves_another_try(Assignment& assignment, const std::vector<Measurement>& results,
                                const Assignee& assignee, Findings& findings) const {
  const auto own = own_results(assignment, results);
  const auto trouble = std::ranges::find_if(own, is_troubled);
  const Failure failure = trouble->failure;
  // The yardstick is known to work.
  const bool is_broken = assignee.has_other_devices && own.size() < results.size() &&
                         is_troubled(results[1]) && !is_circumstantial(results[1].failure);
  if (is_broken) {
    findings.blamed = assignee.device;
    findings.reason = fmt::format("{}: {}", name_of(results[1].failure), results[1].detail);
  }
  // A witness that gets other finalists right is believed about those that are wrong.
  if (assignment.cross_check.has_begun() && failure == Failure::WrongResult &&
      !std::ranges::all_of(own, is_troubled))
    return false;
  if (is_broken || failure == Failure::Disturbed || failure == Failure::WorkerLost) {
    if (assignment.confirms && failure == Failure::Disturbed && !assignee.has_other_devices)
      return false;
    if (++assignment.retries > (assignment.confirms ? kMostConfirmationRetries : kMostRetries))
      return false;
  } else {
    if (!assignee.has_other_devices || kind_.is_planned ||
        std::exchange(assignment.is_second_opinion, true))
      return false;
    // A race could pass next time. Several failures at once point to the device instead, and
    // nothing is gained by barring a kernel's default, which is what a miss would get.
    const size_t index = trouble - own.begin();
    if (failure == Failure::WrongResult && std::ranges::count_if(own, is_troubled) == 1 &&
        (space().is_fallible() || assignment.points[index] != space().default_point()))
      assignment.disputed = index;
  }
  assignment.failed_on = assignee;
  assignment.failure = *trouble;
  return true;
}

double Task::yardstick_in(const Assignment& assignment,
                          const std::vector<Measurement>& results) const {
  const size_t place =
      std::ranges::find(assignment.points, space().default_point()) - assignment.points.begin();
  return place < results.size() ? results[place].seconds().value_or(0) : 0;
}

void Task::store_trials(const Assignment& assignment, const std::vector<Measurement>& results,
                        bool counted) {
  const double yardstick_seconds = yardstick_in(assignment, results);
  for (size_t i = 0; const Measurement& each : own_results(assignment, results)) {
    context_.store.add(id_, {candidate_at(assignment.points[i++]), each, assignment.confirms,
                             context_.clock.unix_milliseconds(), yardstick_seconds, spec_.number,
                             counted, spent_seconds_});
  }
}

bool Task::turns_away(const std::vector<Measurement>& results, const Assignee& assignee) {
  constexpr size_t kLongestLack = 300;
  if (assignee.device == 0 || results.empty()) return false;
  const auto unfit = std::ranges::find(results, Failure::Unfit, &Measurement::failure);
  if (unfit != results.end() && lacks_.size() < kMostLacks)
    lacks_.insert(
        fmt::format("{} {}", assignee.worker_name, unfit->detail.substr(0, kLongestLack)));
  // Other headers make other code, whose results do not belong under this key.
  const bool is_turned_away =
      unfit != results.end() ||
      (results[0].failure != Failure::BadWorkload &&
       results[0].headers != spec_.device.version_of(kHeaders).value_or(""));
  if (is_turned_away) bar(assignee.worker);
  has_had_fit_worker_ = has_had_fit_worker_ || !is_turned_away;
  return is_turned_away;
}

Findings Task::report(Assignment assignment, std::vector<Measurement> results,
                      const Assignee& assignee) {
  if (turns_away(results, assignee)) {
    release(std::move(assignment));
    return {};
  }
  Findings findings;
  keep_binaries(assignment, results);
  tidy(assignment, results);
  refuse_impossible(results, assignee, findings);
  assignment.worker = assignee.worker;
  const auto own = own_results(assignment, results);
  const double yardstick_seconds = yardstick_in(assignment, results);

  const bool has_trouble = std::ranges::any_of(own, is_troubled);
  const bool is_final =
      !has_trouble ||
      !deserves_another_try(assignment, results, among_able(assignee, assignment), findings);
  // A plan may fail for what else its worker's box has or lacks, which says nothing of a device.
  if (!has_trouble && own[0].seconds() && !kind_.is_planned) {
    // A user's own code that fails only now and then says nothing against a device.
    const bool is_flaky = space().is_fallible() && assignment.is_second_opinion;
    const bool shows_speed =
        yardstick_seconds > 0 && std::ranges::none_of(results, &Measurement::is_rough);
    findings = {
        true, shows_speed ? slowness_of(assignee, yardstick_seconds) : 0,
        is_flaky ? 0 : assignment.failed_on.device,
        fmt::format("{}: {}", name_of(assignment.failure.failure), assignment.failure.detail)};
  }
  if (is_final && assignment.disputed && !is_troubled(own[*assignment.disputed])) {
    own[*assignment.disputed].failure = Failure::WrongResult;
    own[*assignment.disputed].detail = "it was wrong on one device, though not on another";
  }
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i].failure != Failure::None)
      log_failure(own[i], candidate_at(assignment.points[i]).options, space().is_fallible());
  }
  ++context_.counters.results[own[0].failure];

  CrossCheck& check = assignment.cross_check;
  // A worker that can run none of them has shown nothing about them.
  const bool is_opinion = is_final && assignment.confirms && std::ranges::none_of(own, is_lost) &&
                          std::ranges::any_of(own, has_run);
  const bool is_cross_checked =
      check.has_begun() || (is_opinion && assignee.has_other_workers &&
                            !std::ranges::all_of(own, is_troubled) && needs_witness(results));
  store_trials(assignment, results, is_final && !is_cross_checked);
  if (is_cross_checked && is_opinion) {
    check.add({assignee.device, assignee.worker, results});
    assignment.failed_on = {};
  } else if (is_cross_checked && assignee.worker != 0) {
    check.pass_over(assignee.worker);
  }
  if (!is_final || (is_cross_checked && is_opinion && check.needs_another())) {
    enqueue(std::move(assignment));
  } else if (is_cross_checked) {
    end_cross_check(assignment, findings);
  } else {
    --outstanding_;
    conclude(assignment, results, yardstick_seconds);
  }
  return admissible(std::move(findings));
}

// A user's code can fake its times and its failures, and so could have any device put in
// quarantine.
Findings Task::admissible(Findings findings) const {
  const bool may_be_faked = kind_.is_users_code && spec_.principal.rights == Principal::Rights::Own;
  return may_be_faked ? Findings() : std::move(findings);
}

void Task::end_cross_check(const Assignment& assignment, Findings& findings) {
  CrossCheck::Verdict verdict = assignment.cross_check.decide();
  if (verdict.dissent != nullptr) {
    findings.condemned = verdict.dissent->device;
    findings.charge = verdict.reason;
    discredit(verdict.dissent->worker);
  }
  // The details are with each worker's own results.
  std::vector<Measurement> summary = verdict.results;
  for (Measurement& each : summary) each.detail.clear();
  store_trials(assignment, summary, true);
  --outstanding_;
  conclude(assignment, verdict.results, yardstick_in(assignment, verdict.results));
}

bool Task::awaits_witness() const {
  return !answer_ && !due_.empty() && is_for_witness(due_.front());
}

Findings Task::do_without_witness() {
  const Assignment assignment = std::move(due_.front());
  due_.pop_front();
  Findings findings;
  end_cross_check(assignment, findings);
  return admissible(std::move(findings));
}

void Task::confirm(std::vector<Point> points) {
  ++phase_;
  outstanding_ = 1;
  due_.clear();
  enqueue({std::move(points), true});
}

void Task::store(WinnerRecord record) {
  // Or anyone could tune another's winner again, and then remove it.
  const std::vector<WinnerRecord> versions = context_.store.winners(record.key.prefix());
  const Principal& principal = spec_.principal;
  if (!versions.empty()) {
    record.owner = versions[0].owner;
  } else if (principal.rights != Principal::Rights::Keyless) {
    record.owner = principal.owner;
  }
  if (record.winner.provisional) context_.provisional.push_back(record.key.id());
  const WorkloadRecord workload{spec_.request.workload, spec_.request.timing};
  context_.store.write({RecordType::Workloads, spec_.key.workload_id(), encode(workload)});
  context_.store.put(record);
}

void Task::stop(const std::string& reason) {
  if (answer_) return;
  Answer answer = answer_so_far();
  answer.error = reason;
  finish(std::move(answer));
}

void Task::finish(Answer answer) {
  ++phase_;
  const bool has_news = !answer.error.empty() || answer.winner.seconds > 0;
  log(has_news ? LogLevel::Info : LogLevel::Debug, "{} on {}: {} after {}", spec_.title,
      spec_.key.hardware.describe(),
      answer.error.empty() ? format_seconds(answer.winner.seconds) : answer.error,
      counted(answer.trials, "trial"));
  answer_ = std::move(answer);
}

}  // namespace tuneyard
