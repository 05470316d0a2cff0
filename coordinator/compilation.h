// Has workers with no GPU compile a GPU's candidates ahead of their trials. A GPU's worker compiles
// only those that nobody else has, so its own cores still count and it never waits for a helper to
// start.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "coordinator/fleet.h"

namespace tuneyard {

/// The points that a search has proposed and not yet assigned, and their binaries.
class CandidateQueue {
 public:
  struct Entry {
    Point point;
    std::shared_ptr<const PackedOptions> packed;
  };

  int64_t size() const { return std::ssize(entries_); }
  bool empty() const { return entries_.empty(); }
  bool contains(const Point& point) const {
    return std::ranges::count(entries_, point, &Entry::point) > 0;
  }
  /// It is packed at once, since points come in batches and their space is then in the CPU's cache.
  void add(const Space& space, Point point);

  using Filter = std::function<bool(const Point&)>;
  /// Whether one that `suits` is not with a helper just now.
  bool can_take(const Filter& suits) const;
  /// The first such that a helper has been through, else the first that none has.
  Entry take(const Filter& suits);
  void keep_only(const Filter& suits) {
    std::erase_if(entries_, [&](const Entry& each) { return !suits(each.point); });
  }
  /// Empty if there is none.
  std::string binary_of(const Point& point) const;
  void drop_binaries(const Filter& is_unwanted) {
    std::erase_if(builds_, [&](const auto& each) { return is_unwanted(each.first); });
  }

  bool can_lend() const;
  /// For a helper, which must give it back.
  Point lend();
  /// With no binary, the worker that measures it compiles it, and so confirms any failure.
  void give_back(const Point& point, std::string binary);

 private:
  std::deque<Entry> entries_;
  std::map<Point, std::optional<std::string>> builds_;  // Nothing while it is lent.
};

class Compilation;

/// A search's helpers: one task in each pool of CPUs.
class CompileHelpers {
 public:
  CompileHelpers(Context& context, Fleet& fleet, std::shared_ptr<CandidateQueue> queue)
      : context_(context), fleet_(fleet), queue_(std::move(queue)) {}

  /// Gives each new pool a task. They end when `search` stops screening.
  void recruit(Task& search);
  /// How many candidates they can hold.
  int slots() const;

 private:
  Context& context_;
  Fleet& fleet_;
  std::shared_ptr<CandidateQueue> queue_;
  std::map<std::string, std::shared_ptr<Compilation>> tasks_;  // By `Device::id`.
  double look_at_ = 0;
};

}  // namespace tuneyard
