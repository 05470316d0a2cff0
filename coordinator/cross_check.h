// The times that different workers give the same finalists, so that no winner rests on the word of
// one. Noise only ever adds time, so where they differ the longer time stands.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tunable/trial.h"

namespace tuneyard {

/// Heat or a neighbour may slow a device, but no device of a class is this much faster than
/// another.
inline constexpr double kGrossFactor = 8;

class CrossCheck {
 public:
  struct Opinion {
    uint64_t device = 0;
    uint64_t worker = 0;
    std::vector<Measurement> results;
  };
  struct Verdict {
    std::vector<Measurement> results;  ///< Rough, if the dispute is open.
    const Opinion* dissent = nullptr;  ///< One that was thrown out.
    std::string reason;
  };

  /// Replaces an earlier one of that worker.
  void add(Opinion opinion);
  /// For a worker that has failed to give one.
  void pass_over(uint64_t worker) { asked_.insert(worker); }

  bool has_begun() const { return !opinions_.empty(); }
  bool has_asked(uint64_t worker) const { return asked_.contains(worker); }
  bool needs_another() const;
  /// Once it has begun.
  Verdict decide() const;

 private:
  std::optional<std::pair<const Opinion*, const Opinion*>> agreeing_pair() const;

  std::vector<Opinion> opinions_;
  std::set<uint64_t> asked_;
};

}  // namespace tuneyard
