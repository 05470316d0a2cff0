#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "runtime/report/report.h"
#include "runtime/report/wording.h"
#include "support/text.h"

namespace tuneyard::report {
namespace {

using Lines = std::vector<std::string>;

int64_t count_in(const Json& object, const char* key) {
  return static_cast<int64_t>(number_in(object, key));
}

std::string bytes_in(const Json& object, const char* key) {
  return format_bytes(count_in(object, key));
}

/// Fills lines with words, the first of them after `label`.
void add_words(Lines& lines, std::string_view label, const Lines& words) {
  constexpr size_t kWidth = 100;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i == 0 || lines.back().size() + words[i].size() >= kWidth)
      lines.push_back(fmt::format("    {:<9}", i == 0 ? label : ""));
    lines.back() += " " + words[i];
  }
}

Lines summary(const Json& report) {
  Lines lines{fmt::format("{}: {}", text_in(report, "name"), text_in(report, "plan"))};
  const auto row = [&](std::string_view label, const std::string& text) {
    lines.push_back(fmt::format("  {:<11} {}", label, text));
  };
  row("time", time_of(report));
  row("simulated", fmt::format("{} for a request, and {} between requests (predicted)",
                               format_seconds(number_in(report, "simulated_seconds")),
                               format_seconds(number_in(report, "interval_seconds"))));
  row("objective", fmt::format("{}, under the policy {}", text_in(report, "objective"),
                               text_in(report, "policy")));
  row("origin", fmt::format("{}, with {}; {} so far", text_in(report, "origin"),
                            counted(count_in(report, "trials"), "trial"),
                            counted(count_in(report, "runs"), "run")));
  row("operators", fmt::format("{}, with {} in generated kernels; {} more folded into constants",
                               count_in(report, "operators"), count_in(report, "lowered"),
                               count_in(report, "folded")));
  if (text_in(report, "is_local") == "false")
    row("target", "not on this machine, where calls run another plan that was not measured");
  return lines;
}

Lines devices(const Json& report) {
  Lines lines;
  for (const Json& device : items_in(report, "devices")) {
    const std::string reason = text_in(device, "excluded");
    std::string state = text_in(device, "used") == "true" ? "used" : "not used by this plan";
    if (!reason.empty()) state = "excluded: " + reason;
    lines.push_back(fmt::format("  {:<11} {}; {}", text_in(device, "name"),
                                text_in(device, "hardware"), state));
  }
  return lines;
}

/// As in "batch=2 tokens=64".
std::string sizes_in(const Json& object, const char* key) {
  Lines words;
  for (const auto& size : items_in(object, key).items())
    words.push_back(fmt::format("{}={}", size.key(), size.value().dump()));
  return join(words, " ");
}

Lines shapes(const Json& report) {
  Lines lines;
  Lines names;
  for (const Json& size : items_in(report, "sizes")) {
    lines.push_back(fmt::format("  {} is from {} to {}", names.emplace_back(text_in(size, "name")),
                                count_in(size, "min"), count_in(size, "max")));
  }
  for (const Json& range : items_in(report, "ranges")) {
    lines.push_back(fmt::format("  from {} = {}: {}, planned at {}: {}{}", join(names, " * "),
                                std::max<int64_t>(count_in(range, "from"), 1),
                                text_in(range, "plan"), sizes_in(range, "planned_at"),
                                time_of(range),
                                text_in(range, "shown") == "true" ? "; shown here" : ""));
  }
  for (const Json& shape : items_in(report, "shapes")) {
    const std::string plan = text_in(shape, "plan");
    lines.push_back(fmt::format("  {}: {}{}", sizes_in(shape, "sizes"),
                                counted(count_in(shape, "calls"), "call"),
                                plan == "own"      ? ", with a plan of its own"
                                : plan == "tuning" ? ", being tuned"
                                                   : ""));
  }
  return lines;
}

Lines regions(const Json& report) {
  Lines lines;
  for (const Json& step : items_in(report, "steps")) {
    if (text_in(step, "kind") == "transfer") continue;
    lines.push_back(fmt::format("  {}: {} on {}, {}: {}", name_of_step(step), text_in(step, "kind"),
                                text_in(step, "device"), time_of(step), work_of(step)));
    add_words(lines, "operators", items_in(step, "operators").get<Lines>());
    const Json& options = items_in(step, "options");
    if (const std::string printer = printer_of(options); !printer.empty())
      add_words(lines, "printer", {printer});
    Lines words;
    words.reserve(options.size());
    for (const auto& option : options.items())
      words.push_back(option.key() + "=" + text_in(options, option.key().c_str()));
    add_words(lines, "options", words);
  }
  return lines;
}

Lines transfers(const Json& report) {
  Lines lines;
  for (const Json& step : items_in(report, "steps")) {
    if (text_in(step, "kind") == "transfer")
      lines.push_back(fmt::format("  {}: {}", work_of(step), time_of(step)));
  }
  return lines;
}

Lines memory(const Json& report) {
  Lines lines;
  for (const Json& device : items_in(report, "devices")) {
    if (text_in(device, "used") != "true" && count_in(device, "peak_bytes") == 0) continue;
    lines.push_back(fmt::format(
        "  {:<11} peak {} (predicted), weights {}, {}", text_in(device, "name"),
        bytes_in(device, "peak_bytes"), bytes_in(device, "weight_bytes"),
        count_in(device, "budget_bytes") > 0 ? "budget " + bytes_in(device, "budget_bytes")
                                             : "no budget"));
    if (count_in(device, "streamed_bytes") == 0) continue;
    lines.push_back(fmt::format("    those weights are resident, and each call streams {} more",
                                bytes_in(device, "streamed_bytes")));
    add_words(lines, "streamed", items_in(device, "streamed").get<Lines>());
  }
  return lines;
}

Lines runners_up(const Json& report) {
  Lines lines;
  for (const Json& other : items_in(report, "runners_up")) {
    std::string& line = lines.emplace_back("  " + text_in(other, "plan"));
    // A plan that could not be built has neither.
    if (number_in(other, "seconds") > 0) line += ": " + time_of(other);
    if (count_in(other, "peak_bytes") > 0) line += ", peak " + bytes_in(other, "peak_bytes");
    lines.push_back("    " + text_in(other, "reason"));
  }
  return lines;
}

std::string section(std::string_view heading, const Lines& lines) {
  return fmt::format("\n{}\n{}\n", heading, lines.empty() ? "  none" : join(lines, "\n"));
}

}  // namespace

std::string explain(const Json& report) {
  return printable(join(summary(report), "\n") + "\n" + section("Devices", devices(report)) +
                   (report.contains("sizes") ? section("Shapes", shapes(report)) : "") +
                   section("Regions", regions(report)) + section("Transfers", transfers(report)) +
                   section("Memory", memory(report)) + section("Runners-up", runners_up(report)));
}

}  // namespace tuneyard::report
