// Times provisional winners again, whenever their hardware class has nothing else to do, until a
// quiet device confirms them. The pauses grow, since some machines are never quiet.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "coordinator/job.h"

namespace tuneyard {

class IdleRetimer {
 public:
  /// It finds those that are stored already by itself.
  explicit IdleRetimer(Context& context);

  void advance(Fleet& fleet);

 private:
  struct Wait {
    double ends_at = 0;
    double seconds = 0;
  };

  /// False if it has to wait for a device.
  bool start(const WinnerRecord& record, Fleet& fleet);

  Context& context_;
  std::map<std::string, Wait> waiting_;  // By `Key::id`.
  std::optional<Job> job_;               // It has no number, and is not stored.
  double look_at_ = 0;
};

}  // namespace tuneyard
