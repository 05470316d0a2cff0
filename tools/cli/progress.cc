#include "tools/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "runtime/progress_text.h"
#include "support/clock.h"
#include "support/text.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
constexpr double kLineSeconds = 5;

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

ProgressDisplay::ProgressDisplay()
    : is_terminal_(isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"),
      started_at_(monotonic_seconds()) {}

ProgressDisplay::~ProgressDisplay() {
  if (has_live_line_) std::fputs(kClearLine, stderr);
}

void ProgressDisplay::show(const message::Progress& progress) {
  const double now = monotonic_seconds();
  const auto [parts, has_news] = ProgressText(progress, now - started_at_);
  if (is_terminal_ && !parts.empty()) {
    // A line that wraps could not be overwritten.
    winsize window{};
    const size_t width =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 ? window.ws_col : 80;
    std::fputs((kClearLine + printable(join(parts, " | ")).substr(0, width - 1)).c_str(), stderr);
    has_live_line_ = true;
  } else if (has_news && now >= next_line_at_) {
    tell(join(parts, "\n"));
    next_line_at_ = now + kLineSeconds;
  }
}

}  // namespace

std::function<void(const message::Progress&)> progress_display(const Arguments& arguments) {
  if (arguments.quiet) return {};
  return [display = std::make_shared<ProgressDisplay>()](const message::Progress& progress) {
    display->show(progress);
  };
}

}  // namespace tuneyard::cli
