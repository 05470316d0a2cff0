#include "coordinator/task.h"

#include <algorithm>

#include "protocol/workload_cache.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {
namespace {

/// Time for a worker to reconnect, or to come out of its first quarantine.
constexpr double kReturnSeconds = 90;
/// After all that there are have proved unfit. A local client lends its own worker meanwhile.
constexpr double kUnfitSeconds = 4;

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
      packed_default_(std::make_shared<PackedOptions>(space(), space().default_point())),
      advanced_at_(context.clock.now()),
      served_at_(advanced_at_),
      tool_missed_at_(advanced_at_) {
  const std::optional<WinnerRecord>& stored = spec_.earlier.record;
  if (stored && !stored->usable_binary().empty())
    binaries_[space().point_of(stored->winner.options)] = stored->usable_binary();
}

const std::string& Task::workload_digest() const {
  if (workload_digest_.empty()) workload_digest_ = digest_of(spec_.request.workload);
  return workload_digest_;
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

Candidate Task::candidate_at(const Point& point) const { return {space().options_at(point)}; }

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
  return !kind_.tool.empty() && may_need_tool(point) && !binaries_.contains(point) &&
         kind_.needs_tool(candidate_at(point));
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

bool Task::may_run_on(const Assignee& assignee) const {
  const Device& device = *assignee.description;
  return kind_.runs_on(device) && !barred_.contains(assignee.worker) &&
         !(spec_.shuns_gpu_workers && assignee.worker_has_gpu) &&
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
  if (answer_ || (assignee.device != 0 && !may_run_on(assignee))) return Supply::None;
  const auto is_for_it = [&](const Assignment& each) { return can_take(assignee, each); };
  return std::ranges::any_of(due_, is_for_it) ? Supply::Ready : supply(has_tool(assignee));
}

std::pair<Assignment, message::Lease> Task::assign(const Assignee& assignee) {
  has_begun_ = true;
  Assignment assignment;
  const auto due =
      std::ranges::find_if(due_, [&](const auto& each) { return can_take(assignee, each); });
  if (due != due_.end()) {
    assignment = std::move(*due);
    due_.erase(due);
    if (!assignment.confirms) assignment.points.resize(1);
  } else {
    assignment = next_candidate(has_tool(assignee));
    assignment.needs_tool = needs_tool(assignment.points[0]);
    ++outstanding_;
  }
  const JobRequest& request = spec_.request;
  message::Lease lease{.trial = {.timing = request.timing, .seed = request.seed}};
  Trial& trial = lease.trial;
  trial.search = spec_.number;
  prepare(assignment, trial);
  if (assignment.packed) {
    lease.packed = {assignment.packed, packed_default_};
    lease.packed.resize(assignment.points.size());
  } else {
    for (const Point& point : assignment.points) trial.candidates.push_back(candidate_at(point));
  }
  for (size_t i = 0; i < assignment.points.size(); ++i) {
    if (!binaries_.contains(assignment.points[i])) continue;
    trial.binaries.resize(assignment.points.size());
    trial.binaries[i] = binary_of(assignment.points[i]);
  }
  return {std::move(assignment), std::move(lease)};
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
  context_.store.add(std::move(record));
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
