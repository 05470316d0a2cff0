#include "tests/helpers/kernels.h"

#include "kernels/binary_cache.h"
#include "kernels/cpu/host.h"
#include "kernels/mapper.h"
#include "runtime/compile.h"
#include "tests/helpers/project.h"
#include "worker/sandbox.h"

namespace tuneyard::test {
namespace {

const Path& scratch_folder() {
  static const TemporaryFolder folder;
  return folder.path();
}

Measurement check_library(Sandbox& sandbox, const std::string& library) {
  using Step = SandboxRequest::Step;
  Measurement result = sandbox.call({.step = Step::Load, .library = library}, 60, {});
  for (const InputKind inputs : {InputKind::Whole, InputKind::Real}) {
    for (const Step step : {Step::Poison, Step::Run, Step::Verify}) {
      if (result.failure == Failure::None)
        result = sandbox.call({.step = step, .inputs = inputs}, 60, {});
    }
  }
  return result;
}

}  // namespace

Workload workload(const std::string& source, const Sizes& sizes) {
  return {.source = {"test.tc", source}, .sizes = sizes};
}

Tensor tensor(ScalarType type, const Shape& shape, const Numbers& values) {
  Tensor result = Tensor::allocate(type, shape);
  invariant(product(shape) == std::ssize(values), "a value for each element");
  for (int i = 0; i < count_of(values); ++i) {
    result.set(position_of(i, shape), convert({.real = values[i]}, ScalarType::Float64, type));
  }
  return result;
}

Numbers values_of(const Tensor& tensor) {
  Numbers values(product(tensor.shape));
  for (int i = 0; i < count_of(values); ++i)
    values[i] = to_double(tensor.get(position_of(i, tensor.shape)), tensor.type);
  return values;
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

HardwareClass cpu_class(const std::string& isa, int threads) {
  return {"cpu",
          cpu::capability_of(cpu::isa_named(isa)),
          {{"model", "Test CPU"}, {"threads", std::to_string(threads)}}};
}

std::vector<HardwareClass> runnable_classes() {
  const cpu::Isa best = cpu::Target::of(cpu::host_hardware()).isa;
  std::vector<HardwareClass> classes;
  for (const cpu::Isa& isa : cpu::instruction_sets()) {
    if (isa.architecture == best.architecture && isa.vector_bits <= best.vector_bits) {
      classes.insert(classes.begin(), cpu_class(std::string(isa.name)));
    }
  }
  return classes;
}

std::unique_ptr<KernelExecutor> compile_default(const Kernel& kernel) {
  const HardwareClass hardware = runnable_classes().front();
  const auto mapper = make_mapper(kernel, hardware);
  return compile(kernel, mapper->generate(mapper->space().default_point()), hardware,
                 CacheFolder(scratch_folder()));
}

testing::AssertionResult matches_interpreter(const Workload& workload,
                                             const HardwareClass& hardware, int random_points,
                                             uint64_t seed) {
  static const BinaryCache binaries(scratch_folder(), cpu::Compiler::find());
  const auto mapper = make_mapper(analyse(workload).kernel, hardware);
  const Space& space = mapper->space();
  Sandbox sandbox(program());
  Random random(seed);
  for (int i = 0; i <= random_points; ++i) {
    const Point point = i == 0 ? space.default_point() : space.sample(random);
    const cpu::Compiled compiled =
        binaries.get(mapper->generate(point), cpu::Target::of(hardware).isa);
    Measurement result = sandbox.prepare({.workload = workload, .seed = seed}, {});
    if (compiled.outcome != cpu::Compiled::Outcome::Done)
      result = {Failure::CompileError, compiled.bytes};
    if (result.failure == Failure::None) result = check_library(sandbox, compiled.bytes);
    if (result.failure == Failure::None) continue;
    std::string sizes;
    for (const auto& [name, size] : workload.sizes) sizes += fmt::format("{}={},", name, size);
    return testing::AssertionFailure() << fmt::format(
               "{}: {}\n{}\nsizes: {}\non {}\noptions: {}", name_of(result.failure), result.detail,
               workload.entry.empty() ? workload.source.text : workload.entry, sizes,
               hardware.describe(), to_string(space.options_at(point)));
  }
  return testing::AssertionSuccess();
}

}  // namespace tuneyard::test
