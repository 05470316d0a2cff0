#include "coordinator/shares.h"

#include <algorithm>
#include <set>

namespace tuneyard {

// A newcomer starts level with whoever is next in line.
void Shares::add(std::shared_ptr<Task> task, const std::string& owner) {
  const auto known = owners_.find(owner);
  std::optional<double> least_of_owners;
  std::optional<double> least_of_siblings;
  for (const auto& [number, each] : shares_) {
    least_of_owners = std::min(least_of_owners.value_or(*each.owner_used), *each.owner_used);
    if (known != owners_.end() && each.owner_used == &known->second)
      least_of_siblings = std::min(least_of_siblings.value_or(each.used), each.used);
  }
  double& owner_used = owners_.try_emplace(owner, least_of_owners.value_or(0)).first->second;
  const uint64_t number = task->spec().number;
  shares_[number] = {std::move(task), &owner_used, least_of_siblings.value_or(0)};
  shares_[number].owner = owner;
}

void Shares::remove_ended() {
  if (std::erase_if(shares_, [](const auto& each) { return each.second.task->answer(); }) == 0)
    return;
  std::set<const double*> active;
  for (const auto& [number, each] : shares_) active.insert(each.owner_used);
  std::erase_if(owners_, [&](const auto& each) { return !active.contains(&each.second); });
}

std::shared_ptr<Task> Shares::find(const std::string& id) const {
  for (const auto& [number, each] : shares_) {
    if (each.task->id() == id && !each.task->answer()) return each.task;
  }
  return nullptr;
}

Share* Shares::choose(const Assignee& assignee, Task::Supply least, const Turn& turn) {
  const auto rank = [](const Share& share) {
    return std::tuple(-int64_t{share.task->priority()}, *share.owner_used,
                      !share.task->is_confirming(), share.used);
  };
  Share* best = nullptr;
  for (auto& [number, each] : shares_) {
    if ((best == nullptr || rank(each) < rank(*best)) && each.task->supply_for(assignee) >= least)
      best = &each;
  }
  const auto found = shares_.find(turn.task);
  if (best == nullptr || !best->has_begun || best->task->is_confirming() || found == shares_.end())
    return best;
  Share& holder = found->second;
  const double lead = holder.owner_used == best->owner_used
                          ? holder.used - best->used
                          : *holder.owner_used - *best->owner_used;
  // Where there are devices enough for both, they part them instead of taking turns.
  const bool has_plenty = holder.held > best->held + 2 * turn.slots;
  const bool stays = holder.task->priority() == best->task->priority() && lead <= turn.slack &&
                     !has_plenty && holder.task->supply_for(assignee) >= least;
  return stays ? &holder : best;
}

void Shares::grant(Share& share, double slack) {
  for (auto& [number, each] : shares_) {
    if (each.owner_used == share.owner_used)
      each.used = std::max(each.used, share.used - 2 * slack);
    *each.owner_used = std::max(*each.owner_used, *share.owner_used - 2 * slack);
  }
  share.has_begun = true;
  ++share.held;
  share.charge(share.trial_seconds);
}

}  // namespace tuneyard
