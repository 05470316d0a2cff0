#include "coordinator/compilation.h"

#include <algorithm>

namespace tuneyard {

bool CandidateQueue::can_take(const Filter& suits) const {
  return std::ranges::any_of(points_, [&](const Point& each) {
    const auto build = builds_.find(each);
    return (build == builds_.end() || build->second) && suits(each);
  });
}

Point CandidateQueue::take(const Filter& suits) {
  auto next = std::ranges::find_if(points_, [&](const Point& each) {
    const auto build = builds_.find(each);
    return build != builds_.end() && build->second && suits(each);
  });
  if (next == points_.end())
    next = std::ranges::find_if(
        points_, [&](const Point& each) { return !builds_.contains(each) && suits(each); });
  Point point = std::move(*next);
  points_.erase(next);
  return point;
}

std::string CandidateQueue::binary_of(const Point& point) const {
  const auto build = builds_.find(point);
  return build == builds_.end() ? "" : build->second.value_or("");
}

bool CandidateQueue::can_lend() const {
  return std::ranges::any_of(points_, [&](const Point& each) { return !builds_.contains(each); });
}

// From the back, since the search wants its first points at once.
Point CandidateQueue::lend() {
  const Point& point = *std::ranges::find_if(
      points_.rbegin(), points_.rend(), [&](const Point& each) { return !builds_.contains(each); });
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
    if (results[0].failure == Failure::Unfit) bar(assignee.worker);
    const bool is_sound =
        results[0].failure == Failure::None && results[0].binary.size() <= kMostBinaryBytes;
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

  bool is_wanted() const {
    const auto search = search_.lock();
    return search && !search->is_confirming();
  }

  void proceed(const Capacity& capacity) override {
    slots_ = capacity.slots;
    if (!is_wanted()) stop("");
  }

  Supply supply(bool /*has_tool*/) const override {
    return is_wanted() && queue_->can_lend() ? Supply::Ready : Supply::None;
  }
  Point next_candidate(bool /*has_tool*/) override { return *lent_.insert(queue_->lend()).first; }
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
  for (const Device& device : fleet_.cpus(search.kind())) {
    std::shared_ptr<Compilation>& task = tasks_[device.id()];
    if (!task || task->answer()) {
      Task::Spec spec = search.spec();
      spec.number = context_.next_number();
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
