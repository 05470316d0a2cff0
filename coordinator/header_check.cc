#include "coordinator/header_check.h"

namespace tuneyard {

HeaderCheck::HeaderCheck(Context& context, Spec given)
    : Task(context, std::move(given).with_key_of_its_own()) {
  confirm({});
}

Findings HeaderCheck::report(Assignment assignment, std::vector<Measurement> results,
                             const Assignee& assignee) {
  constexpr int kMostLosses = 5;
  const Measurement reply = results.empty() ? Measurement{} : results[0];
  Answer answer{.hardware = spec().key.hardware};
  if (assignee.device == 0) {
    if (++assignment.retries <= kMostLosses) {
      release(std::move(assignment));
      return {};
    }
    answer.error = "the workers that were asked for its headers went away";
  } else if (results.empty() && assignee.has_other_workers && ++assignment.retries <= kMostLosses) {
    // It is of a release that cannot say.
    assignment.failed_on = assignee;
    release(std::move(assignment));
    return {};
  } else if (reply.failure != Failure::None) {
    answer.error = reply.detail;
    answer.failures = {{reply.failure, 1}};
  }
  headers_ = reply.headers.substr(0, kDigestLength);
  finish(std::move(answer));
  return {};
}

}  // namespace tuneyard
