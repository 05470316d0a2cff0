#include "tools/conformance/kernel_checker.h"

#include "support/text.h"

namespace tuneyard::conformance {

Point pick_point(const Space& space, int number, Random& random) {
  if (number == 0) return space.default_point();
  if (number % 3 != 0) return space.sample(random);
  Point point = random.pick(space.suggestions);
  for (size_t i = 0; i < point.size(); ++i) {
    if (random.chance(0.25))
      point[i] = static_cast<int>(random.below(space.parameters[i].values.size()));
  }
  return space.repair(std::move(point), random);
}

KernelChecker::KernelChecker(const LocalDevice& device, const std::string& program)
    : context_{device.for_worker(), program, folder_.path()},
      toolchain_(find_toolchain(device.hardware, program)) {}

Measurement KernelChecker::check_source(const Workload& workload, const std::string& source,
                                        uint64_t seed) {
  using Step = SandboxRequest::Step;
  constexpr double kSeconds = 120;
  const BuildResult built = result_of(BinaryCache(folder_.path()).get(*toolchain_, source));
  if (built.outcome.failure != Failure::None) return built.outcome;
  if (std::exchange(workload_, workload) != workload)
    builder_ = make_tunable(workload)->builder(context_);
  Measurement result = sandbox_.prepare({.workload = workload, .seed = seed}, *builder_, {});
  const auto then = [&](const SandboxRequest& request) {
    if (result.failure == Failure::None) result = sandbox_.call(request, kSeconds, {});
  };
  then({.step = Step::Load, .executable = {.files = built.files}});
  for (const InputKind inputs : {InputKind::Whole, InputKind::Real}) {
    for (const Step step : {Step::Poison, Step::Run, Step::Verify})
      then({.step = step, .inputs = inputs});
  }
  return result;
}

std::optional<std::string> KernelChecker::check(const Workload& workload, int random_points,
                                                uint64_t seed) {
  const auto mapper = make_mapper(analyse(workload).kernel, context_.device.hardware);
  Random random(seed);
  for (int i = 0; i <= random_points; ++i) {
    const Point point = pick_point(mapper->space(), i, random);
    const Measurement result = check_source(workload, mapper->generate(point), seed);
    if (result.failure == Failure::None) continue;
    std::vector<std::string> sizes;
    sizes.reserve(workload.sizes.size());
    for (const auto& [name, size] : workload.sizes)
      sizes.push_back(fmt::format("{}={}", name, size));
    return fmt::format("{}: {}\n{}\nsizes: {}\nseed: {}\non {}\noptions: {}",
                       name_of(result.failure), result.detail,
                       workload.entry.empty() ? workload.source.text : workload.entry,
                       join(sizes, ","), seed, context_.device.hardware.describe(),
                       to_string(mapper->space().options_at(point)));
  }
  return std::nullopt;
}

}  // namespace tuneyard::conformance
