#pragma once

#include <string>
#include <vector>

#include "protocol/messages.h"

namespace tuneyard {

/// How a job is going, for people.
struct ProgressText {
  std::vector<std::string> parts;  ///< For each hardware class, and for what it is waiting for.
  bool has_news = false;           ///< It is worth a line that stays.

  /// `seconds` have passed since the job was submitted.
  ProgressText(const message::Progress& progress, double seconds);
};

}  // namespace tuneyard
