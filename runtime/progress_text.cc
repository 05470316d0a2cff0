#include "runtime/progress_text.h"

#include <fmt/core.h>

#include "support/text.h"

namespace tuneyard {
namespace {

/// A worker that is just starting is not worth a mention, nor is a search with no result yet.
constexpr double kNoteSeconds = 1.5;
constexpr double kFirstTrialSeconds = 5;

std::string describe(const Standing& standing) {
  std::string text = fmt::format("{} trials, {} failed", standing.trials, standing.failures);
  if (standing.best_seconds > 0) text += ", best " + format_seconds(standing.best_seconds);
  if (standing.confirming) return text + ", confirming";
  return standing.seconds_left < 0 ? text
                                   : fmt::format("{}, {:.0f} s left", text, standing.seconds_left);
}

}  // namespace

ProgressText::ProgressText(const message::Progress& progress, double seconds) {
  for (const Standing& standing : progress.standings) {
    parts.push_back((progress.standings.size() > 1 ? standing.hardware.describe() : "tuning") +
                    ": " + describe(standing));
    has_news = has_news || standing.trials > 0 || seconds > kFirstTrialSeconds;
  }
  if (!progress.note.empty() && seconds > kNoteSeconds) {
    parts.push_back("waiting: " + progress.note);
    has_news = true;
  }
}

}  // namespace tuneyard
