#include "tests/helpers/kernels.h"

#include "executor/kernel_executor.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "tests/helpers/project.h"
#include "tools/conformance/kernel_checker.h"

namespace tuneyard::test {

Workload workload(const std::string& source, const Sizes& sizes) {
  return {.source = {"test.tc", source}, .sizes = sizes};
}

Workload suite_workload(const std::string& entry, const Sizes& sizes) {
  Workload made = workload(suite_source(), sizes);
  made.entry = entry;
  return made;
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
  return tuneyard::compile_default(kernel, {{runnable_classes().front()}});
}

void expect_every_parameter_to_matter(const Mapper& mapper) {
  const Space& space = mapper.space();
  Random random(2);
  for (size_t i = 0; i < space.parameters.size(); ++i) {
    bool changed = false;
    for (int attempt = 0; attempt < 300 && !changed; ++attempt) {
      const Point point = space.sample(random);
      Point other = point;
      other[i] = static_cast<int>(random.below(space.parameters[i].values.size()));
      changed = space.relevant_at(point)[i] && !space.constraints(other) &&
                mapper.generate(point) != mapper.generate(other);
    }
    EXPECT_TRUE(changed) << space.parameters[i].name;
  }
}

std::string checked_source(const Workload& kernel, const HardwareClass& hardware,
                           const Options& options) {
  const auto mapper = make_mapper(analyse(kernel).kernel, hardware);
  std::string source = mapper->generate(mapper->space().adapt(options));
  const Measurement result =
      conformance::KernelChecker({{hardware}}, program()).check_source(kernel, source);
  EXPECT_EQ(result.failure, Failure::None) << result.detail;
  return source;
}

testing::AssertionResult matches_interpreter(const Workload& workload,
                                             const HardwareClass& hardware, int random_points,
                                             uint64_t seed) {
  const auto failure =
      conformance::KernelChecker({{hardware}}, program()).check(workload, random_points, seed);
  return failure ? testing::AssertionFailure() << *failure : testing::AssertionSuccess();
}

}  // namespace tuneyard::test
