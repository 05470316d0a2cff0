#pragma once

#include "protocol/messages.h"

namespace tuneyard::cli {

/// Shows a job's progress on stderr: as one live line on a terminal, and else a line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(const message::Progress& progress);

 private:
  bool is_terminal_;
  bool has_live_line_ = false;
  double started_at_;
  double next_line_at_ = 0;
};

}  // namespace tuneyard::cli
