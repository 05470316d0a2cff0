#include "tools/conformance/kernel_checker.h"

#include "support/text.h"

namespace tuneyard::conformance {

Point pick_point(const Space& space, int number, Random& random, const std::string& printer) {
  const auto choice = std::ranges::find(space.parameters, "printer", &Parameter::name);
  Point usual = choice == space.parameters.end() ? space.default_point()
                                                 : space.point_of({{"printer", printer}});
  if (number == 0) return usual;
  const auto keep_printer = [&](Point& point) {
    const int64_t i = choice - space.parameters.begin();
    return choice == space.parameters.end() || std::exchange(point[i], usual[i]) == usual[i];
  };
  Point point;
  do {
    point = number % 3 != 0 ? space.sample(random) : random.pick(space.suggestions);
  } while (!keep_printer(point));
  for (size_t i = 0; i < point.size() && number % 3 == 0; ++i) {
    if (random.chance(0.25))
      point[i] = static_cast<int>(random.below(space.parameters[i].values.size()));
  }
  keep_printer(point);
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
                                                uint64_t seed, const std::string& printer) {
  const auto mapper = make_mapper(analyse(workload).kernel, context_.device.hardware);
  Random random(seed);
  for (int i = 0; i <= random_points; ++i) {
    const Point point = pick_point(mapper->space(), i, random, printer);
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
