#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "protocol/trial.h"
#include "support/text.h"
#include "tools/gpu_report/parts.h"

namespace tuneyard::gpu_report {
namespace {

constexpr std::string_view kMethod = R"(
Times are in microseconds, with warm caches, between device events. Tuneyard's and PyTorch's eager
calls are queued behind a kernel that waits, so the host's delays are left out. torch.compile's are
replayed as a CUDA graph, which also shortens the gaps between kernels. TF32 is off.
)";

std::string indented(const std::string& text) {
  return "\n    " + replace_all(text, "\n", "\n    ") + "\n";
}

std::string correctness_section(const Json& part) {
  std::string text = fmt::format(
      "\n## Correctness\n\nEach kernel ran under {} schedules, against the interpreter.\n\n",
      part["schedules"].get<int>());
  for (const Json& check : part["checks"]) {
    text += fmt::format("- {}: {}{}\n", check["what"].get<std::string>(), check["done"].get<int>(),
                        check.contains("of") ? fmt::format(" of {}", check["of"].get<int>()) : "");
  }
  text += fmt::format("- failures: {}\n", part["failures"].size());
  for (const Json& failure : part["failures"]) text += indented(failure.get<std::string>());
  if (!part["loose_functions"].empty())
    text +=
        "\nThese functions of the vendor's are beyond the language's bound, so kernels that use "
        "them may not tune:\n";
  for (const Json& finding : part["loose_functions"]) text += indented(finding.get<std::string>());
  return text;
}

/// How many times as fast as some rival the tuned kernels are.
class Speedup {
 public:
  explicit Speedup(const char* rival) : rival_(rival) {}

  std::string cell(const Json& row) {
    if (!row.contains(rival_) || !row.contains("tuned_us")) return "";
    const double ratio = row[rival_].get<double>() / row["tuned_us"].get<double>();
    logarithms_ += std::log(ratio);
    ++count_;
    return fmt::format("{:.2f}", ratio);
  }
  std::string mean() const {
    return count_ == 0 ? "" : fmt::format("{:.2f} (of {})", std::exp(logarithms_ / count_), count_);
  }

 private:
  const char* rival_;
  double logarithms_ = 0;
  int count_ = 0;
};

bool has_faulty_candidates(const Json& row) {
  const Json failures = row.value("failures", Json::object());
  return std::ranges::any_of(
      std::array{Failure::WrongResult, Failure::DeviceError, Failure::Crash, Failure::CompileError},
      [&](Failure failure) { return failures.contains(name_of(failure)); });
}

std::string speed_section(const std::vector<Json>& parts) {
  std::string table =
      "| Workload | Trials | Tuned | Default | Eager | torch.compile | Eager ÷ tuned | "
      "torch.compile ÷ tuned |\n"
      "|---|---|---|---|---|---|---|---|\n";
  std::string notes;
  std::set<std::string> conditions;
  Speedup eager("eager_us");
  Speedup compiled("compiled_us");
  for (const Json& part : parts) {
    if (!part.contains("workloads")) continue;
    conditions.insert(fmt::format("- Tuned for {} each. PyTorch: {}\n",
                                  format_seconds(part["tune_seconds"].get<double>()),
                                  part["torch"].get<std::string>()));
    for (const Json& row : part["workloads"]) {
      std::vector<std::string> cells{row["name"].get<std::string>(),
                                     std::to_string(row.value("trials", 0))};
      for (const char* field : {"tuned_us", "default_us", "eager_us", "compiled_us"})
        cells.push_back(row.contains(field) ? fmt::format("{:.1f}", row[field].get<double>()) : "");
      cells.insert(cells.end(), {eager.cell(row), compiled.cell(row)});
      table += fmt::format("| {} |\n", join(cells, " | "));
      for (const char* field : {"error", "torch_error"}) {
        if (row.contains(field)) notes += indented(cells[0] + ": " + row[field].get<std::string>());
      }
      if (has_faulty_candidates(row))
        notes += indented(cells[0] + " had faulty candidates: " + row["failures"].dump());
    }
  }
  if (conditions.empty()) return "";
  return fmt::format("\n## Speed\n\n{}\n{}| Geometric mean | | | | | | {} | {} |\n{}{}",
                     join(std::vector(conditions.begin(), conditions.end()), ""), table,
                     eager.mean(), compiled.mean(), kMethod, notes);
}

}  // namespace

bool has_passed(const Json& part) {
  const auto is_short = [](const Json& check) { return check["done"] < check.value("of", 0); };
  const auto has_failed = [](const Json& row) {
    return row.contains("error") || row.contains("torch_error") || has_faulty_candidates(row);
  };
  return part.contains("checks")
             ? part["failures"].empty() && std::ranges::none_of(part["checks"], is_short)
             : std::ranges::none_of(part["workloads"], has_failed);
}

std::string write_up(const std::vector<Json>& parts) {
  const Json& any = *std::ranges::find_if(parts, &Json::is_object);
  std::string text = fmt::format("# Tuneyard {} on {}\n\n", any["version"].get<std::string>(),
                                 any["hardware"].get<std::string>());
  if (any["emulated"].get<bool>())
    text += "**The device is emulated. No GPU ran this, so the report has no times.**\n\n";
  text += fmt::format("Compiler: {}. Hardware class: `{}`\n\n", any["compiler"].get<std::string>(),
                      any["hardware_class"].dump());
  for (size_t i = 0; i < parts.size(); ++i) {
    text += fmt::format(
        "- Part {}: {}\n", i + 1,
        parts[i].is_null()
            ? "not run"
            : fmt::format("{} in {}", has_passed(parts[i]) ? "passed" : "FAILED or incomplete",
                          format_seconds(parts[i]["seconds"].get<double>())));
  }
  return text + (parts[0].is_null() ? "" : correctness_section(parts[0])) + speed_section(parts);
}

}  // namespace tuneyard::gpu_report
