#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "support/text.h"
#include "tools/gpu_report/parts.h"
#include "tunable/trial.h"

namespace tuneyard::gpu_report {
namespace {

constexpr std::string_view kMethod = R"(
Times are medians in microseconds, and the rivals take turns in a random order. A kernel's calls are
replayed as a graph between device events, with warm caches and with TF32 off. A model's time is the
wall time of one call and the wait for it. Inductor has max-autotune for the large kernels and the
models, but not in training. The error is the norm of the difference from PyTorch in a wider type,
over the norm of that.
)";

constexpr std::string_view kTritonMethod = R"(
Both tuners get the same configurations and empty caches. The seconds are those of the first launch,
and ours include starting a worker, unless the last one is still there. The winners' times are medians in microseconds,
taken in turns with Triton's own benchmark. The goal is 5 for the first ratio, and 1 for the second.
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
  Speedup(const char* rival, const char* own) : rival_(rival), own_(own) {}

  std::string cell(const Json& row) {
    if (!row.contains(rival_) || !row.contains(own_)) return "";
    const double ratio = row[rival_].get<double>() / row[own_].get<double>();
    logarithms_ += std::log(ratio);
    ++count_;
    return fmt::format("{:.2f}", ratio);
  }
  std::string mean() const {
    return count_ == 0 ? "" : fmt::format("{:.2f} (of {})", std::exp(logarithms_ / count_), count_);
  }

 private:
  const char* rival_;
  const char* own_;
  double logarithms_ = 0;
  int count_ = 0;
};

bool has_faulty_candidates(const Json& row) {
  const Json failures = row.value("failures", Json::object());
  return std::ranges::any_of(
      std::array{Failure::WrongResult, Failure::DeviceError, Failure::Crash, Failure::CompileError},
      [&](Failure failure) { return failures.contains(name_of(failure)); });
}

std::string cell_of(const Json& row, const char* field) {
  return row.contains(field) ? fmt::format("{:.1f}", row[field].get<double>()) : "";
}

std::string triton_section(const Json& part) {
  std::string table =
      "| Kernel | Configurations | Our seconds | Triton's seconds | Triton's ÷ ours | Our winner | "
      "Triton's winner | Triton's ÷ ours |\n|---|---|---|---|---|---|---|---|\n";
  std::string notes;
  Speedup tuning("triton_seconds", "tuned_seconds");
  Speedup running("triton_us", "tuned_us");
  for (const Json& row : part["workloads"]) {
    const auto name = row["name"].get<std::string>();
    table +=
        fmt::format("| {} | {} | {} | {} | {} | {} | {} | {} |\n", name, row.value("configs", 0),
                    cell_of(row, "tuned_seconds"), cell_of(row, "triton_seconds"), tuning.cell(row),
                    cell_of(row, "tuned_us"), cell_of(row, "triton_us"), running.cell(row));
    for (const char* field : {"tuned", "triton", "error", "torch_error"}) {
      if (row.contains(field))
        notes += indented(fmt::format("{}, {}: {}", name, field, row[field].get<std::string>()));
    }
  }
  return fmt::format(
      "\n## Triton\n\n- PyTorch: {}\n\n{}| Geometric mean | | | | {} | | | {} |\n{}{}",
      part["torch"].get<std::string>(), table, tuning.mean(), running.mean(), notes, kTritonMethod);
}

std::string speed_section(const std::vector<Json>& parts, const std::string& suite) {
  std::string table =
      "| Workload | Trials | Tuned | Eager | Inductor | Eager ÷ tuned | Inductor ÷ tuned | "
      "Default ÷ tuned | Error | Eager's error |\n|---|---|---|---|---|---|---|---|---|---|\n";
  std::string notes;
  std::set<std::string> conditions;
  Speedup eager("eager_us", "tuned_us");
  Speedup compiled("compiled_us", "tuned_us");
  Speedup usual("default_us", "worker_us");
  for (const Json& part : parts) {
    if (part.is_null() || part.value("suite", "") != suite) continue;
    conditions.insert(fmt::format("- Tuned for {} each. PyTorch: {}\n",
                                  format_seconds(part["tune_seconds"].get<double>()),
                                  part["torch"].get<std::string>()));
    for (const Json& row : part["workloads"]) {
      std::vector<std::string> cells{row["name"].get<std::string>(),
                                     std::to_string(row.value("trials", 0))};
      for (const char* field : {"tuned_us", "eager_us", "compiled_us"})
        cells.push_back(cell_of(row, field));
      cells.insert(cells.end(), {eager.cell(row), compiled.cell(row), usual.cell(row)});
      for (const char* field : {"tuned_error", "eager_error"})
        cells.push_back(row.contains(field) ? fmt::format("{:.1e}", row[field].get<double>()) : "");
      table += fmt::format("| {} |\n", join(cells, " | "));
      for (const char* field : {"plan", "error", "torch_error"}) {
        if (row.contains(field)) notes += indented(cells[0] + ": " + row[field].get<std::string>());
      }
      if (has_faulty_candidates(row))
        notes += indented(cells[0] + " had faulty candidates: " + row["failures"].dump());
      for (const Json& fault : row.value("faults", Json::array()))
        notes += indented(fault.get<std::string>());
    }
  }
  if (conditions.empty()) return "";
  return fmt::format("\n## {}\n\n{}\n{}| Geometric mean | | | | | {} | {} | {} | | |\n{}", suite,
                     join(std::vector(conditions.begin(), conditions.end()), ""), table,
                     eager.mean(), compiled.mean(), usual.mean(), notes);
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

std::string to_markdown(const std::vector<Json>& parts) {
  const Json& any = *std::ranges::find_if(parts, &Json::is_object);
  std::string text = fmt::format("# Tuneyard {} on {}\n\n", any["version"].get<std::string>(),
                                 any["hardware"].get<std::string>());
  if (any["emulated"].get<bool>())
    text +=
        "**The device is emulated. No GPU ran this, so the workloads are shrunk and the report has "
        "no times.**\n\n";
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
  if (!parts[0].is_null()) text += correctness_section(parts[0]);
  std::string speed;
  for (const char* suite : {"Kernels", "Large kernels", "Models"})
    speed += speed_section(parts, suite);
  if (!speed.empty()) text += speed + std::string(kMethod);
  for (const Json& part : parts) {
    if (!part.is_null() && part.value("suite", "") == "Triton") text += triton_section(part);
  }
  return text;
}

}  // namespace tuneyard::gpu_report
