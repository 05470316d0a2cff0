#include "tools/cli/output.h"

#include <nlohmann/json.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "runtime/client/jobs.h"
#include "support/clock.h"
#include "support/text.h"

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

// A failed write is noticed once, when the program ends.
void write_bytes(std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); }

void say(std::string_view line) { write_bytes(printable(line) + "\n"); }

void tell(std::string_view line) {
  std::fflush(stdout);
  std::fputs((printable(line) + "\n").c_str(), stderr);
}

void row(std::string_view label, std::string_view text) {
  say(fmt::format("  {:<9}{}", label, text));
}

void print_options(std::string_view label, const Options& options) {
  constexpr size_t kWidth = 88;
  std::string line;
  for (const std::string& word : split(to_string(options), ' ')) {
    if (!line.empty() && line.size() + word.size() >= kWidth)
      row(std::exchange(label, ""), std::exchange(line, ""));
    line += (line.empty() ? "" : " ") + word;
  }
  if (!line.empty()) row(label, line);
}

void print_table(const std::function<void(const RowVisitor&)>& visit_rows) {
  std::vector<size_t> widths;
  visit_rows([&](const std::vector<std::string>& cells) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  });
  visit_rows([&](const std::vector<std::string>& cells) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i)
      line += fmt::format("{:<{}}", cells[i], widths[i] + 2);
    say(trim(replace_all(line, "\n", " ")));
  });
}

void print_listing(bool json, const Json& document,
                   const std::vector<std::vector<std::string>>& rows, std::string_view if_empty) {
  if (json) {
    print_document(document);
    return;
  }
  if (rows.size() == 1) {
    tell(if_empty);
    return;
  }
  print_table([&](const RowVisitor& visit) { std::ranges::for_each(rows, visit); });
}

void print_document(const Json& document) { write_bytes(to_text(document)); }

void print_result(bool json, const Json& document, std::string_view text) {
  if (json) {
    print_document(document);
  } else {
    say(text);
  }
}

void print_error_document(const std::string& message) { print_document({{"error", message}}); }

std::function<void(const message::Progress&)> progress_display(bool quiet) {
  if (quiet) return {};
  return [display = std::make_shared<ProgressDisplay>()](const message::Progress& progress) {
    display->show(progress);
  };
}

}  // namespace tuneyard::cli
