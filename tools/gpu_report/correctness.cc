#include <nlohmann/json.hpp>

#include <atomic>
#include <mutex>
#include <thread>

#include "ir/functions.h"
#include "ir/limits.h"
#include "kernels/cpu/host.h"
#include "kernels/triton/compiler.h"
#include "support/clock.h"
#include "support/log.h"
#include "support/processors.h"
#include "tools/conformance/arithmetic.h"
#include "tools/conformance/kernel_checker.h"
#include "tools/conformance/workloads.h"
#include "tools/gpu_report/parts.h"

namespace tuneyard::gpu_report {
namespace {

constexpr int kMostThreads = 8;
constexpr int kRandomPoints = 6;
constexpr int kTypes = static_cast<int>(ScalarType::Float64) + 1;

constexpr size_t kMostFailures = 50;

/// The vendors promise less for these than the language does, which docs/gpus.md owns up to.
bool is_of_loose_function(const std::string& disagreement) {
  const auto id = function_named(disagreement.substr(0, disagreement.find('(')));
  return id && functions()[*id].accuracy == Function::Accuracy::Absolute;
}

std::vector<std::string> printers_here() {
  try {
    triton::find_version();
    return {"native", "triton"};
  } catch (const Error& error) {
    log(LogLevel::Info, "printed Triton is not checked: {}", error.what());
    return {"native"};
  }
}

class CorrectnessCheck {
 public:
  explicit CorrectnessCheck(const Settings& settings)
      : settings_(settings),
        suite_(read_text_file(settings.share / "suite/kernels.tc", kMaxSourceBytes)),
        entries_(conformance::suite_entries()),
        deadline_(monotonic_seconds() + settings.check_seconds) {}

  Json run() {
    const int count = settings_.device.gpu->is_exclusive
                          ? 1
                          : std::min(count_of(allowed_processors()), kMostThreads);
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) thread = std::jthread([this] { work(); });
    threads.clear();
    return {{"checks",
             {{{"what", "functions, operators and casts, by type"},
               {"done", done_[0].load()},
               {"of", kTypes}},
              {{"what", "suite kernels at small sizes"},
               {"done", done_[1].load()},
               {"of", 2 * entries_.size()}},
              {{"what", "random programs"}, {"done", done_[2].load()}}}},
            {"schedules", 1 + kRandomPoints},
            {"failures", failures_},
            {"loose_functions", loose_}};
  }

 private:
  void work() {
    conformance::KernelChecker checker(settings_.device, settings_.program);
    while (monotonic_seconds() < deadline_ && !has_seen_enough() &&
           !wait_readable(settings_.interrupt, 0)) {
      try {
        check(next_++, checker);
      } catch (const std::exception& error) {
        note(error.what(), failures_);
      }
    }
  }

  void check(int number, conformance::KernelChecker& checker) {
    if (number < kTypes) {
      const auto type = static_cast<ScalarType>(number);
      std::vector<std::string> expressions = conformance::operators_and_casts();
      if (type >= ScalarType::Float32)
        std::ranges::copy(conformance::every_function(), std::back_inserter(expressions));
      for (const std::string& printer : printers_) {
        for (const std::string& line : conformance::disagreements(
                 expressions, type, 1504, settings_.device, settings_.program, printer)) {
          note(printer == "native" ? line : line + ", in Triton",
               type == ScalarType::Float64 && is_of_loose_function(line) ? loose_ : failures_);
        }
      }
      ++done_[0];
      return;
    }
    const auto place = static_cast<size_t>(number - kTypes);
    const bool is_suite = place < 2 * entries_.size();
    const Workload workload =
        is_suite          ? conformance::small_workload(suite_, entries_[place / 2], place % 2 == 0)
        : number % 3 == 0 ? conformance::random_program(number)
        : number % 3 == 1 ? conformance::random_contraction(number)
                          : conformance::random_sweep(number);
    for (const std::string& printer : printers_) {
      // Triton takes several times as long to compile.
      const int points = printer == "native" ? kRandomPoints : 1;
      if (const auto failure = checker.check(workload, points, number, printer))
        note(*failure, failures_);
    }
    ++done_[is_suite ? 1 : 2];
  }

  void note(const std::string& finding, std::vector<std::string>& list) {
    log(LogLevel::Warning, "{}", finding);
    const std::lock_guard lock(mutex_);
    list.push_back(finding);
  }

  bool has_seen_enough() {
    const std::lock_guard lock(mutex_);
    return failures_.size() >= kMostFailures;
  }

  const Settings& settings_;
  std::string suite_;
  std::vector<std::string> entries_;
  double deadline_;
  std::vector<std::string> printers_ = printers_here();
  std::atomic<int> next_ = 0;
  std::array<std::atomic<int>, 3> done_{};
  std::mutex mutex_;
  std::vector<std::string> failures_;
  std::vector<std::string> loose_;
};

}  // namespace

Json check_correctness(const Settings& settings) { return CorrectnessCheck(settings).run(); }

}  // namespace tuneyard::gpu_report
