#include "runtime/client/progress_text.h"

#include <fmt/core.h>

#include "support/text.h"

namespace tuneyard {
namespace {

/// A worker that is just starting is not worth a mention, nor is a search with no result yet.
constexpr double kNoteSeconds = 1.5;
constexpr double kFirstTrialSeconds = 5;

std::string describe(const SearchStatus& status) {
  std::string text = fmt::format("{} trials, {} failed", status.trials, status.failures);
  if (status.best_seconds > 0) text += ", best " + format_seconds(status.best_seconds);
  if (status.confirming) return text + ", confirming";
  return status.seconds_left < 0 ? text
                                 : fmt::format("{}, {:.0f} s left", text, status.seconds_left);
}

}  // namespace

ProgressText::ProgressText(const message::Progress& progress, double seconds) {
  for (const SearchStatus& status : progress.searches) {
    parts.push_back((progress.searches.size() > 1 ? status.hardware.describe() : "tuning") + ": " +
                    describe(status));
    has_news = has_news || status.trials > 0 || seconds > kFirstTrialSeconds;
  }
  if (!progress.note.empty() && seconds > kNoteSeconds) {
    parts.push_back("waiting: " + progress.note);
    has_news = true;
  }
}

}  // namespace tuneyard
