#include "executor/plan/binaries.h"

#include <atomic>
#include <future>

#include "executor/gpu_copier.h"
#include "executor/kernel_executor.h"
#include "kernels/mapper.h"
#include "support/hash.h"
#include "support/processors.h"
#include "tunable/key.h"

namespace tuneyard::plan {

std::string binary_name(const Program& program, const Step& step) {
  const Key key =
      Key::of(*step.generated->analysis, {program.plan.machine[step.place].hardware}, Timing::Warm);
  return digest(key.prefix() + to_string(program.plan.regions[step.region].options));
}

std::string copier_name(const Place& place) {
  return digest(place.hardware.id() + GpuCopier::source());
}

Compiler local_compiler(const Program& program, const std::string& executable, const Path& folder) {
  std::map<std::string, Compile> by_class;
  for (const Step& step : program.steps) {
    const HardwareClass& hardware = program.plan.machine[step.place].hardware;
    if (!step.generated || by_class.contains(hardware.id())) continue;
    by_class[hardware.id()] = make_compile(find_toolchain(hardware, executable, folder), folder);
  }
  return [by_class](const HardwareClass& hardware, const std::string& source) {
    return by_class.at(hardware.id())(source);
  };
}

Binaries build(const Program& program, const Compiler& compile, int width, const Binaries& known) {
  Binaries all;
  std::vector<std::function<void()>> jobs;
  const auto want = [&](const std::string& name, const Place& place, auto source) {
    const auto [entry, is_new] = all.try_emplace(name, known.contains(name) ? known.at(name) : "");
    if (is_new && entry->second.empty())
      jobs.emplace_back(
          [&, source, to = &entry->second] { *to = compile(place.hardware, source()); });
  };
  for (const Step& step : program.steps) {
    if (!step.generated) continue;
    const Place& place = program.plan.machine[step.place];
    want(binary_name(program, step), place, [&] {
      const auto mapper = make_mapper(step.generated->analysis->kernel, place.hardware);
      return mapper->generate(mapper->space().adapt(program.plan.regions[step.region].options));
    });
    if (place.is_gpu()) want(copier_name(place), place, GpuCopier::source);
  }
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t job = next++; job < jobs.size(); job = next++) jobs[job]();
  };
  std::vector<std::future<void>> helpers(std::max(std::min(width, count_of(jobs)) - 1, 0));
  for (std::future<void>& helper : helpers) {
    helper = std::async(std::launch::async, [&, unpinning = Unpinning()] {
      unpinning.apply();
      work();
    });
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return all;
}

}  // namespace tuneyard::plan
