// gpu-report: checks Tuneyard on a GPU, tunes the suites, races PyTorch, and writes it up.
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <numeric>
#include <string_view>

#include "kernels/local_device.h"
#include "support/clock.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"
#include "support/version.h"
#include "tools/cli/command_line.h"
#include "tools/conformance/record.h"
#include "tools/gpu_report/parts.h"

namespace tuneyard::gpu_report {
namespace {

struct Arguments {
  std::string command;
  std::string out = "gpu-report";
  std::vector<size_t> parts;
  std::vector<std::string> only;
  bool list = false;
  bool record = false;
  std::string compare;
  std::string device = "all";
  std::string manifest;
  std::string cache;
  Settings settings;  // Those that are taken as they are given.
};

void declare(CLI::App& app, Arguments& a) {
  app.option_defaults()->always_capture_default();
  app.add_option("--out", a.out, "Gets report.md and a JSON file for each part, or the record");
  app.add_option("--part", a.parts,
                 "Run only these parts; the report takes in those that ran before");
  app.add_option("--only", a.only, "Of those parts' workloads, take only these")->delimiter(',');
  app.add_flag("--list", a.list, "Show the parts");
  app.add_flag("--record", a.record,
               "Instead of a report, save the times of schedules and the outputs of instructions");
  app.add_option("--compare", a.compare, "Only hold the GPU to the outputs in this record");
  app.add_option("--device", a.device, "The first GPU that matches is used");
  app.add_option("--manifest", a.manifest, "The workloads to tune; else the suites'");
  app.add_option("--cache", a.cache, "Keeps the winners; else they are only in the JSON files");
  app.add_option("--python", a.settings.python, "The Python that has PyTorch");
  app.add_option("--check-seconds", a.settings.check_seconds, "For correctness")
      ->check(CLI::Range(1, 360));
  app.add_option("--tune-seconds", a.settings.tune_seconds, "To tune or record each kernel")
      ->check(CLI::Range(1, 40));
  app.add_option("--model-seconds", a.settings.model_seconds, "To tune each model")
      ->check(CLI::Range(1, 240));
  app.add_option("--schedules", a.settings.schedules, "The most to record of each kernel")
      ->check(CLI::Range(1, 10'000));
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

std::vector<Part> all_parts(const Path& share, const std::string& manifest) {
  std::vector<Part> parts(1);
  const auto add = [&](Part::Kind kind, const Path& file, size_t each) {
    for (size_t count = 0; SweepCase & workload : read_manifest(file)) {
      if (count++ % each == 0) parts.push_back({kind});
      parts.back().workloads.push_back(std::move(workload));
    }
  };
  if (!manifest.empty()) {
    add(Part::Kind::LargeKernels, manifest, 10);
    return parts;
  }
  add(Part::Kind::Kernels, share / "suite/workloads.toml", 12);
  add(Part::Kind::LargeKernels, share / "suite/large.toml", 10);
  // These are functions of large_models.py.
  for (const char* name : {"resnet18_f16", "decoder_bf16"})
    parts.push_back({Part::Kind::Model, {{name}}});
  // And these of triton_cases.py.
  parts.push_back(
      {Part::Kind::Triton, {{"triton_matmul"}, {"triton_attention"}, {"triton_rms_norm"}}});
  for (const char* name : {"resnet18_training", "decoder_training"})
    parts.push_back({Part::Kind::Model, {{name}}});
  return parts;
}

/// Halves the largest size until an emulator can run it in a moment.
void shrink(Workload& workload) {
  constexpr double kMostWork = 30'000;
  constexpr int64_t kLeastSize = 4;
  while (!workload.sizes.empty() && workload.kind == kDefaultKind) {
    const Work work = work_of(analyse(workload).kernel);
    int64_t& largest = std::ranges::max_element(workload.sizes, {}, [](const auto& each) {
                         return each.second;
                       })->second;
    if (work.operations + work.bytes <= kMostWork || largest <= kLeastSize) return;
    largest = ceil_div(largest, 2);
    workload.values.clear();  // They may be subscripts of the larger tensor.
  }
}

void keep_only(const std::vector<std::string>& names, std::vector<Part>& parts) {
  std::vector<std::string> known;
  for (Part& part : parts) {
    for (const SweepCase& each : part.workloads) known.push_back(each.name);
    std::erase_if(part.workloads,
                  [&](const SweepCase& each) { return std::ranges::count(names, each.name) == 0; });
  }
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      throw InputError("no workload is called '{}'{}", name, suggest(name, known));
  }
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

int compare(const Arguments& arguments, const Path& program) {
  const LocalDevice device = choose_gpu(arguments.device);
  const auto [values, differences] =
      conformance::compare_outputs(arguments.compare, device, program);
  for (const std::string& line : differences) fmt::print("{}\n", line);
  fmt::print("{}: {} differ among {} values\n", device.hardware.describe(),
             counted(std::ssize(differences), "output"), values);
  return differences.empty() ? 0 : 1;
}

/// Runs part `number` of `count`, and writes the report anew. Returns whether it has passed.
bool report(const Settings& settings, const Part& part, size_t number, size_t count,
            const Path& out) {
  const Json header{{"version", version()},
                    {"hardware", settings.device.hardware.describe()},
                    {"hardware_class", settings.device.hardware.fields()},
                    {"compiler", settings.device.compiler},
                    {"emulated", settings.is_emulated()}};
  make_folder(out);
  const double start = monotonic_seconds();
  Json document = header;
  document.update(part.kind == Part::Kind::Correctness ? check_correctness(settings)
                                                       : tune_and_race(settings, part));
  document["seconds"] = monotonic_seconds() - start;
  replace_file(file_of(out, number), {to_text(document)});
  replace_file(out / "report.md", {to_markdown(read_parts(out, count, header))});
  return has_passed(document);
}

int run(Arguments arguments) {
  const Path programs = Path(own_executable()).parent_path();
  if (!arguments.compare.empty()) return compare(arguments, programs / "tuneyard");
  const Path share = programs.parent_path() / "share";
  std::vector<Part> parts = all_parts(share, arguments.manifest);
  if (arguments.list) {
    for (size_t number = 1; const Part& part : parts) {
      std::vector<std::string> names(part.workloads.size());
      std::ranges::transform(part.workloads, names.begin(), &SweepCase::name);
      fmt::print("{}  {}\n", number++, names.empty() ? "correctness" : join(names));
    }
    return 0;
  }
  if (!arguments.only.empty()) keep_only(arguments.only, parts);
  if (arguments.parts.empty()) {
    arguments.parts.resize(parts.size());
    std::iota(arguments.parts.begin(), arguments.parts.end(), 1);
    if (!arguments.only.empty())
      std::erase_if(arguments.parts, [&](size_t i) { return parts[i - 1].workloads.empty(); });
  }
  if (std::ranges::min(arguments.parts) < 1 || std::ranges::max(arguments.parts) > parts.size())
    throw InputError("--part goes from 1 to {}", parts.size());

  const TemporaryFolder spare;
  Settings& settings = arguments.settings;
  settings.device = choose_gpu(arguments.device);
  settings.program = programs / "tuneyard";
  settings.share = share;
  settings.cache = arguments.cache.empty() ? spare.path() : Path(arguments.cache);
  settings.interrupt = catch_interrupts();
  const Path out = arguments.out;
  bool passed = true;
  for (const size_t number : arguments.parts) {
    log(LogLevel::Info, "part {} of {}, on {}", number, parts.size(),
        settings.device.hardware.describe());
    Part& part = parts[number - 1];
    for (SweepCase& each : part.workloads) {
      if (settings.is_emulated()) shrink(each.workload);
    }
    if (!(arguments.record ? record(settings, part, out, arguments.command)
                           : report(settings, part, number, parts.size(), out)))
      passed = false;
    if (wait_readable(settings.interrupt, 0)) throw Error("interrupted");
  }
  if (!arguments.record) fmt::print("{}", read_file(out / "report.md", INT32_MAX));
  return passed ? 0 : 1;
}

/// The whole command. Returns its exit status.
int run_report(int count, char** words) {
  try {
    CLI::App app("Checks Tuneyard on this machine's GPU, tunes the suites, and races PyTorch.",
                 "gpu-report");
    Arguments arguments{"gpu-report " +
                        join(std::vector<std::string>(words + 1, words + count), " ")};
    declare(app, arguments);
    try {
      app.parse(count, words);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    configure_logging(LogLevel::Info, true);
    return run(std::move(arguments));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace
}  // namespace tuneyard::gpu_report

// Called by any name but gpu-report, this is the `tuneyard` command. The bundle has it under both,
// so that it holds their code once.
int main(int count, char** words) {
  return std::string_view(words[0]).ends_with("gpu-report")
             ? tuneyard::gpu_report::run_report(count, words)
             : tuneyard::cli::run_command_line(count, words);
}
