#include "coordinator/health.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tuneyard {
namespace {

/// Each failure adds one, so three in close succession reach it.
constexpr double kUnfit = 2.5;
constexpr double kForgiveness = 0.9;
constexpr double kSlow = 1.25;
constexpr int kSlowInARow = 8;
constexpr double kFirstQuarantineSeconds = 60;
constexpr double kLongestQuarantineSeconds = 600;

}  // namespace

void Health::blame(const std::string& reason) {
  constexpr size_t kLongest = 200;
  suspicion_ = std::min(suspicion_ + 1, kUnfit + 1);
  reason_ = "it fails where others do not, last with " +
            reason.substr(0, std::min(reason.find('\n'), kLongest));
}

void Health::condemn(const std::string& reason) {
  suspicion_ = kUnfit;
  reason_ = reason;
}

void Health::credit(double slowness) {
  suspicion_ *= kForgiveness;
  if (slowness == 0) return;
  slow_in_a_row_ = slowness > kSlow ? slow_in_a_row_ + 1 : 0;
  slowness_ = slowness;
}

bool Health::is_suspect() const { return suspicion_ > 0.5 || slow_in_a_row_ > 0; }

std::string Health::complaint() const {
  if (suspicion_ >= kUnfit) return reason_;
  if (slow_in_a_row_ < kSlowInARow) return "";
  return fmt::format("it takes {:.0f}% longer than others of its class", 100 * (slowness_ - 1));
}

double Health::begin_quarantine() {
  suspicion_ = std::min(suspicion_, kUnfit - 0.5);
  slow_in_a_row_ = std::min(slow_in_a_row_, kSlowInARow / 2);
  return std::min(std::ldexp(kFirstQuarantineSeconds, quarantines_++), kLongestQuarantineSeconds);
}

}  // namespace tuneyard
