#include "coordinator/errands.h"

#include <algorithm>

namespace tuneyard {

std::string Errands::token() const { return fmt::format("task {}", master_.brief().number); }

void Errands::collect() {
  const auto has_ended = [](const auto& each) { return each.second->answer().has_value(); };
  // What is done at an errand's end may abandon the others.
  while (true) {
    const auto ended = std::ranges::find_if(running_, has_ended);
    if (ended == running_.end()) return;
    const auto [errand, task] = std::move(*ended);
    running_.erase(ended);
    trials_ += task->answer()->trials;
    for (const auto& [failure, count] : task->answer()->failures) failures_[failure] += count;
    errand.on_end(*task);
  }
}

void Errands::advance() {
  collect();
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const Device& device = next->device;
    const auto is_alike = [&](const auto& each) {
      return each.first.device.hardware == device.hardware && !each.second->answer();
    };
    const int64_t busy = std::ranges::count_if(running_, is_alike);
    if (busy > 0 && busy >= std::ssize(fleet_.libraries_of(device))) {
      ++next;
      continue;
    }
    Shares& shares = fleet_.shares_of(device);
    if (const auto other = shares.find(next->id); other && other.get() != &master_) {
      other->follow(token(), master_.priority(), false);
      ++next;
      continue;
    }
    if (const std::shared_ptr<Task> task = next->start()) {
      task->follow(token(), master_.priority(), true);
      if (!task->answer()) shares.add(task, master_.brief().principal.owner);
      running_.emplace_back(std::move(*next), task);
    }
    next = waiting_.erase(next);
  }
  collect();
}

void Errands::abandon(const std::string& reason) {
  waiting_.clear();
  for (const auto& [errand, task] : std::exchange(running_, {}))
    trials_ += task->abandon(token(), reason).trials;
}

int64_t Errands::trials() const {
  int64_t all = trials_;
  for (const auto& [errand, task] : running_) all += task->standing().trials;
  return all;
}

}  // namespace tuneyard
