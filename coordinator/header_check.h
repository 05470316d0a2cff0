// Asks a worker which of its own headers a workload includes, since they belong in its key.
#pragma once

#include "coordinator/task.h"

namespace tuneyard {

/// Its one trial has no candidates, so nothing is compiled, run or stored.
class HeaderCheck final : public Task {
 public:
  HeaderCheck(Context& context, Spec given);

  /// As `Measurement::headers`, once it has ended without an error.
  const std::string& headers() const { return headers_; }

  Findings report(Assignment assignment, std::vector<Measurement> results,
                  const Assignee& assignee) override;
  SearchStatus search_status() const override { return {.hardware = spec().key.hardware}; }

 private:
  std::string headers_;
};

}  // namespace tuneyard
