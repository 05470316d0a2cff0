#include "planner/residency.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "executor/plan/prefetches.h"
#include "support/numbers.h"

namespace tuneyard::plan {
namespace {

/// Resident weights leave one part in so many of the budget to what a footprint does not count,
/// such as whole pages and the allocators' spare blocks, and on the host a front end's own objects.
constexpr int64_t kSlackOnGpu = 16;
constexpr int64_t kSlackOnHost = 8;
/// A weight is small if so many of it take less than the most that one step reads.
constexpr int64_t kSmallWeights = 16;

class Residency {
 public:
  Residency(PlanSpace& space, Plan& plan, int place)
      : space_(space),
        graph_(*space.lowerings.graph()),
        plan_(plan),
        place_(place),
        budget_(space.config.budget_of(space.machine[place])) {}

  void decide() {
    // A GPU keeps no copy of a weight that is not frozen.
    const bool may_keep = place_ == kHost || graph_.has_frozen_weights;
    if (budget_ == 0 || (may_keep && fits(budget_))) return;
    const std::set<int> all = streamable();
    if (all.empty()) return;
    Streaming& streaming = plan_.streaming[place_] = {all};
    const auto [largest, order] = survey();
    // Room for the next step's weights beside this step's hides every transfer that can be hidden.
    for (const int64_t halves : {4, 3, 2, 0}) {
      streaming.window_bytes = largest * halves / 2;
      if (fits(budget_)) break;
    }
    if (!may_keep) return;
    const auto keep = [&, &order = order](size_t count) {
      streaming.roots = all;
      for (const int root : std::span(order).first(count)) streaming.roots.erase(root);
    };
    const int64_t slack = budget_ / (place_ == kHost ? kSlackOnHost : kSlackOnGpu);
    size_t fitting = 0;
    for (size_t beyond = order.size() + 1; beyond - fitting > 1;) {
      const size_t middle = (fitting + beyond) / 2;
      keep(middle);
      (fits(budget_ - slack) ? fitting : beyond) = middle;
    }
    keep(fitting);
  }

 private:
  bool fits(int64_t bytes) {
    const Program program = schedule(space_.lowerings, plan_);
    return program.footprints[place_].peak(space_.config.requests()) <= bytes;
  }

  std::set<int> streamable() {
    std::set<int> roots;
    if (place_ == kHost) {
      for (const int position : space_.config.mapped_weights)
        roots.insert(graph_.weights[position]);
    } else {
      for (const Buffer& buffer : schedule(space_.lowerings, plan_).buffers) {
        if (buffer.place == place_) roots.insert(graph_.root_of(buffer.value));
      }
    }
    std::erase_if(roots, [&](int root) {
      return !can_stream(space_.lowerings, space_.machine, root, place_);
    });
    return roots;
  }

  /// With all of them streamed: the most bytes of them that one step reads, and the order in which
  /// to keep them. Small ones come first, since a transfer costs more than their room. Any number
  /// of the others lie evenly over the call, so that transfers go on behind their work too.
  std::pair<int64_t, std::vector<int>> survey() {
    const Program program = schedule(space_.lowerings, plan_);
    int64_t largest = 0;
    std::vector<int> roots;
    std::set<int> seen;
    for (const Step& step : program.steps) {
      int64_t bytes = 0;
      for (const int id : std::set(step.reads.begin(), step.reads.end())) {
        const Buffer& buffer = program.buffers[id];
        if (buffer.place != place_ || buffer.writer < 0 ||
            !program.steps[buffer.writer].is_prefetch)
          continue;
        bytes += buffer.bytes;
        const int root = graph_.root_of(buffer.value);
        if (seen.insert(root).second) roots.push_back(root);
      }
      largest = std::max(largest, bytes);
    }
    std::map<int, double> ranks;
    for (double turn = 0; const int root : roots) {
      const bool is_small = graph_.values[root].bytes() < largest / kSmallWeights;
      ranks[root] = is_small ? -1 : std::fmod(turn++ * std::numbers::phi, 1.0);
    }
    std::ranges::stable_sort(roots, {}, [&](int root) { return ranks[root]; });
    return {largest, roots};
  }

  PlanSpace& space_;
  const graph::Graph& graph_;
  Plan& plan_;
  int place_;
  int64_t budget_;
};

}  // namespace

std::optional<Plan> with_streaming(PlanSpace& space, Plan plan) {
  // The host comes last, since it holds the packed copies that a GPU streams.
  for (int place = count_of(space.machine) - 1; place >= kHost; --place)
    Residency(space, plan, place).decide();
  if (plan.streaming.empty()) return std::nullopt;
  plan.name += ", streaming weights";
  return plan;
}

}  // namespace tuneyard::plan
