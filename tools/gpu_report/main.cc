// gpu-report: checks Tuneyard on a GPU, tunes the suite, compares with PyTorch, and writes it up.
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <numeric>

#include "support/clock.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"
#include "support/version.h"
#include "tools/gpu_report/parts.h"
#include "worker/discovery.h"

namespace tuneyard::gpu_report {
namespace {

constexpr size_t kWorkloadsPerPart = 6;

struct Arguments {
  std::string out = "gpu-report";
  std::vector<size_t> parts;
  bool list = false;
  std::string device = "all";
  std::string manifest;
  std::string cache;
  std::string python = "python3";
  double check_seconds = 180;
  double tune_seconds = 25;
};

void declare(CLI::App& app, Arguments& a) {
  app.option_defaults()->always_capture_default();
  app.add_option("--out", a.out, "Gets report.md and a JSON file for each part");
  app.add_option("--part", a.parts,
                 "Run only these parts; the report takes in those that ran before");
  app.add_flag("--list", a.list, "Show the parts");
  app.add_option("--device", a.device, "The first GPU that matches is used");
  app.add_option("--manifest", a.manifest, "The workloads to tune; else the suite's");
  app.add_option("--cache", a.cache, "Keeps the winners; else they are only in the JSON files");
  app.add_option("--python", a.python, "The Python that has PyTorch");
  app.add_option("--check-seconds", a.check_seconds, "For correctness")->check(CLI::Range(1, 360));
  app.add_option("--tune-seconds", a.tune_seconds, "For each workload")->check(CLI::Range(1, 50));
}

LocalDevice choose_gpu(const std::string& selector) {
  std::vector<std::string> missing;
  for (const char* backend : kGpuBackends) {
    try {
      for (LocalDevice& device : devices_of(backend)) {
        if (!device.matches(selector)) {
          missing.push_back(
              fmt::format("{} is not like '{}'", device.hardware.describe(), selector));
          continue;
        }
        find_toolchain(device.hardware, "");
        return std::move(device);
      }
    } catch (const Error& error) {
      missing.emplace_back(error.what());
    }
  }
  throw Error("there is no GPU to report on:\n  {}", join(missing, "\n  "));
}

Path file_of(const Path& out, size_t part) { return out / fmt::format("part-{}.json", part); }

/// Those that are from this device and release.
std::vector<Json> read_parts(const Path& out, size_t count, const Json& header) {
  std::vector<Json> parts(count);
  for (size_t i = 0; i < count; ++i) {
    const Json part = Json::parse(read_value(file_of(out, i + 1)), nullptr, false);
    const auto agrees = [&](const char* field) {
      return part.contains(field) && part[field] == header[field];
    };
    if (agrees("version") && agrees("hardware_class") && agrees("compiler")) parts[i] = part;
  }
  return parts;
}

int run(Arguments arguments) {
  const Path programs = Path(own_executable()).parent_path();
  const Path share = programs.parent_path() / "share";
  const std::vector<SweepCase> workloads = read_manifest(
      arguments.manifest.empty() ? share / "suite/workloads.toml" : Path(arguments.manifest));
  const size_t count = 1 + ceil_div(std::ssize(workloads), kWorkloadsPerPart);
  const auto workloads_of = [&](size_t part) {
    const auto rest = std::span(workloads).subspan((part - 2) * kWorkloadsPerPart);
    return rest.first(std::min(rest.size(), kWorkloadsPerPart));
  };
  if (arguments.list) {
    fmt::print("1  correctness\n");
    for (size_t part = 2; part <= count; ++part) {
      std::vector<std::string> names;
      for (const auto& each : workloads_of(part)) names.push_back(each.name);
      fmt::print("{}  {}\n", part, join(names));
    }
    return 0;
  }
  if (arguments.parts.empty()) {
    arguments.parts.resize(count);
    std::iota(arguments.parts.begin(), arguments.parts.end(), 1);
  }
  if (std::ranges::min(arguments.parts) < 1 || std::ranges::max(arguments.parts) > count)
    throw InputError("--part goes from 1 to {}", count);

  const TemporaryFolder spare;
  const Settings settings{choose_gpu(arguments.device),
                          programs / "tuneyard",
                          share,
                          arguments.cache.empty() ? spare.path() : Path(arguments.cache),
                          arguments.python,
                          arguments.check_seconds,
                          arguments.tune_seconds,
                          catch_interrupts()};
  const Json header{{"version", version()},
                    {"hardware", settings.device.hardware.describe()},
                    {"hardware_class", settings.device.hardware.fields()},
                    {"compiler", settings.device.compiler},
                    {"emulated", settings.is_emulated()}};
  const Path out = arguments.out;
  make_folder(out);
  bool passed = true;
  for (const size_t part : arguments.parts) {
    log(LogLevel::Info, "part {} of {}, on {}", part, count, settings.device.hardware.describe());
    const double start = monotonic_seconds();
    Json document = header;
    document.update(part == 1 ? check_correctness(settings)
                              : tune_and_compare(settings, workloads_of(part)));
    document["seconds"] = monotonic_seconds() - start;
    passed = passed && has_passed(document);
    replace_file(file_of(out, part),
                 {document.dump(1, ' ', false, Json::error_handler_t::replace), "\n"});
    replace_file(out / "report.md", {write_up(read_parts(out, count, header))});
    if (wait_readable(settings.interrupt, 0)) throw Error("interrupted");
  }
  fmt::print("{}", read_file(out / "report.md", INT32_MAX));
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace tuneyard::gpu_report

int main(int count, char** words) {
  using namespace tuneyard;
  try {
    CLI::App app(
        "Checks Tuneyard on this machine's GPU, tunes the suite, and compares it with PyTorch.",
        "gpu-report");
    gpu_report::Arguments arguments;
    gpu_report::declare(app, arguments);
    try {
      app.parse(count, words);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    configure_logging(LogLevel::Info, true);
    return gpu_report::run(std::move(arguments));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}
