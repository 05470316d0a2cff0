#include "coordinator/compilation.h"

#include <algorithm>

#include "tunable/cross_compiling.h"

namespace tuneyard {

void CandidateQueue::add(const Space& space, Point point) {
  auto packed = std::make_shared<PackedOptions>(space, point);
  entries_.push_back({std::move(point), std::move(packed)});
}

bool CandidateQueue::can_take(const Filter& suits) const {
  return std::ranges::any_of(entries_, [&](const Entry& each) {
    const auto build = builds_.find(each.point);
    return (build == builds_.end() || build->second) && suits(each.point);
  });
}

CandidateQueue::Entry CandidateQueue::take(const Filter& suits) {
  auto next = std::ranges::find_if(entries_, [&](const Entry& each) {
    const auto build = builds_.find(each.point);
    return build != builds_.end() && build->second && suits(each.point);
  });
  if (next == entries_.end())
    next = std::ranges::find_if(entries_, [&](const Entry& each) {
      return !builds_.contains(each.point) && suits(each.point);
    });
  Entry entry = std::move(*next);
  entries_.erase(next);
  return entry;
}

std::string CandidateQueue::binary_of(const Point& point) const {
  const auto build = builds_.find(point);
  return build == builds_.end() ? "" : build->second.value_or("");
}

bool CandidateQueue::can_lend() const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& each) { return !builds_.contains(each.point); });
}

// From the back, since the search wants its first points at once.
Point CandidateQueue::lend() {
  const auto is_free = [&](const Entry& each) { return !builds_.contains(each.point); };
  const Point& point = std::find_if(entries_.rbegin(), entries_.rend(), is_free)->point;
  builds_[point];
  return point;
}

void CandidateQueue::give_back(const Point& point, std::string binary) {
  builds_[point] = std::move(binary);
}

/// Its trials have a target, so nothing is run or stored.
class Compilation final : public Task {
 public:
  Compilation(Context& context, Spec given, std::weak_ptr<Task> search,
              std::shared_ptr<CandidateQueue> queue)
      : Task(context, std::move(given).with_key_of_its_own()),
        search_(std::move(search)),
        queue_(std::move(queue)) {}

  int slots() const { return answer() ? 0 : slots_; }

  Findings report(Assignment assignment, std::vector<Measurement> results,
                  const Assignee& assignee) override {
    results.resize(1);
    const bool is_fit = assignee.device == 0 || fits(results[0]);
    if (!is_fit) bar(assignee.worker);
    const bool is_sound = is_fit && results[0].failure == Failure::None &&
                          results[0].binary.size() <= kMostBinaryBytes;
    give_back(assignment.points[0], is_sound ? std::move(results[0].binary) : "");
    return {};
  }

  void release(Assignment assignment) override { give_back(assignment.points[0], ""); }

  void stop(const std::string& /*reason*/) override {
    if (answer()) return;
    while (!lent_.empty()) give_back(*lent_.begin(), "");
    finish({});
  }

 private:
  void give_back(const Point& point, std::string binary) {
    if (const auto lent = lent_.extract(point)) queue_->give_back(lent.value(), std::move(binary));
  }

  /// The key names a compiler and headers, so a binary from others must not be timed.
  bool fits(const Measurement& result) const {
    const Device& target = spec().device;
    if (result.failure == Failure::Unfit || result.failure == Failure::BadWorkload) return false;
    return result.headers == target.version_of(kHeaders).value_or("") &&
           (!result.detail.starts_with(kCompiledBy) ||
            result.detail.substr(kCompiledBy.size()) == target.compiler);
  }

  bool is_wanted() const {
    const auto search = search_.lock();
    return search && !search->is_confirming();
  }

  void proceed(const Capacity& capacity) override {
    // What is compiled far ahead was chosen on old knowledge, which pays only if it takes seconds.
    constexpr int kMostAhead = 16;
    constexpr int kMostAheadIfSlow = 256;
    slots_ = std::min(capacity.slots, kind().is_slow_to_start ? kMostAheadIfSlow : kMostAhead);
    if (!is_wanted()) stop("");
  }

  Supply supply(bool /*has_tool*/) const override {
    return is_wanted() && std::ssize(lent_) < slots_ && queue_->can_lend() ? Supply::Ready
                                                                           : Supply::None;
  }
  Assignment next_candidate(bool /*has_tool*/) override {
    return {{*lent_.insert(queue_->lend()).first}};
  }
  void prepare(Assignment& /*assignment*/, Trial& trial) const override {
    trial.target = spec().key.hardware;
  }

  std::weak_ptr<Task> search_;
  std::shared_ptr<CandidateQueue> queue_;
  std::set<Point> lent_;
  int slots_ = 0;
};

void CompileHelpers::recruit(Task& search) {
  if (context_.clock.now() < look_at_) return;
  look_at_ = context_.clock.now() + kHeartbeatSeconds;
  for (const Device& device : fleet_.compilers_for(search.kind())) {
    std::shared_ptr<Compilation>& task = tasks_[device.id()];
    if (!task || task->answer()) {
      Task::Spec spec = search.spec();
      spec.number = context_.next_number();
      spec.shuns_gpu_workers = true;
      task =
          std::make_shared<Compilation>(context_, std::move(spec), search.weak_from_this(), queue_);
      fleet_.shares_of(device).add(task, search.spec().principal.owner);
    }
    task->follow("", search.priority(), true);
  }
}

int CompileHelpers::slots() const {
  int slots = 0;
  for (const auto& [id, task] : tasks_) slots += task->slots();
  return slots;
}

}  // namespace tuneyard
