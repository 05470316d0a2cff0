// The evidence against one device. A candidate's failure is none, unless the candidate then works
// on another device.
#pragma once

#include <string>

namespace tuneyard {

class Health {
 public:
  /// It failed at something that is known to work.
  void blame(const std::string& reason);
  /// It is unfit, with no need for more evidence.
  void condemn(const std::string& reason);
  /// It timed a candidate. `slowness` is as in `Findings`.
  void credit(double slowness);

  bool is_suspect() const;
  /// Why it should be in quarantine, or "".
  std::string complaint() const;

  /// Returns how many seconds this one lasts. Afterwards, one more failure brings a longer one.
  double begin_quarantine();

 private:
  double suspicion_ = 0;
  std::string reason_;
  int slow_in_a_row_ = 0;
  double slowness_ = 0;
  int quarantines_ = 0;
};

}  // namespace tuneyard
