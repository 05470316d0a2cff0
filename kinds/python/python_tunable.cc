#include "kinds/python/python_tunable.h"

#include <nlohmann/json.hpp>

#include "ir/tolerance.h"
#include "kernels/cpu/target.h"
#include "kinds/python/binaries.h"
#include "support/json.h"
#include "support/text.h"

namespace tuneyard {
namespace {

/// Configurations may round at other places, and split a sum into this many parts.
constexpr double kRoundings = 16;
constexpr size_t kMostVoters = 9;

/// By the name of the narrowest float that a workload has.
Json tolerances() {
  Json shares;
  for (const auto& [name, type] :
       {std::pair("float64", ScalarType::Float64), std::pair("float32", ScalarType::Float32),
        std::pair("float16", ScalarType::Float16), std::pair("bfloat16", ScalarType::BFloat16)})
    shares[name] = TolerancePolicy{.type = type, .roundings = kRoundings}.share();
  return shares;
}

/// The default, and a sample of the rest that is the same on every worker.
std::vector<Candidate> voters_in(const Space& space) {
  constexpr int kMostDraws = 200;
  std::vector<Candidate> voters{{space.options_at(space.default_point())}};
  Random random(0);
  for (int draws = 0; draws < kMostDraws && voters.size() < kMostVoters; ++draws) {
    Candidate drawn{space.options_at(space.sample(random))};
    if (std::ranges::count(voters, drawn) == 0) voters.push_back(std::move(drawn));
  }
  return voters;
}

python::Binaries::Contents files_of(const PythonTunable& tunable, const HardwareClass& hardware) {
  tunable.validate();
  const Workload& workload = tunable.workload();
  python::Binaries::Contents contents{{"description", workload.source.text},
                                      {"worker", to_text({{"needs", tunable.description().needs},
                                                          {"hardware", hardware.fields()},
                                                          {"tolerances", tolerances()}})}};
  for (const char* name : python::kFiles) contents[name] = workload.files.at(name).bytes;
  return contents;
}

class PythonBuilder final : public Builder {
 public:
  PythonBuilder(const BuildContext& context, std::shared_ptr<const PythonTunable> tunable)
      : Builder(context),
        tunable_(std::move(tunable)),
        binaries_(python::Binaries::of(files_of(*tunable_, context.device.hardware),
                                       context.confinement)) {}

  BuildResult build(const Candidate& candidate, const std::stop_token& stop) const override {
    if (Measurement lack = find_host(); lack.failure != Failure::None) return {std::move(lack)};
    if (!tunable_->can_cross_compile(context().device.hardware)) return {};
    BuildResult result = binaries_->build(candidate, context().seconds, stop);
    if (!context().device.gpu && result.outcome.failure == Failure::None)
      result.binary = read_file(result.files.at("binary"), INT32_MAX);
    return result;
  }

  void adopt(const Candidate& candidate, const std::string& binary) const override {
    binaries_->adopt(candidate, binary);
  }

  SandboxSetup sandbox(const std::stop_token& stop) const override {
    if (Measurement lack = find_host(); lack.failure != Failure::None) return {std::move(lack)};
    const python::Description& description = tunable_->description();
    Command command = python::Host::here().command("sandbox");
    SandboxSetup setup{.files = binaries_->files(),
                       .environment = std::move(command.environment),
                       .program = std::move(command.arguments)};
    // Its threads have to be those of the hardware class that its winner is filed under.
    if (const HardwareClass& hardware = context().device.hardware; !hardware.is_gpu()) {
      for (const char* library : {"OMP", "MKL", "OPENBLAS", "NUMBA"}) {
        setup.environment.push_back(
            fmt::format("{}_NUM_THREADS={}", library, cpu::Target::of(hardware).threads));
      }
    }
    if (description.has_reference) return setup;
    if (!description.trusted) {
      setup.voters = voters_in(*description.space);
      return setup;
    }
    const Candidate trusted{description.space->options_at(*description.trusted)};
    const BuildResult built = build(trusted, stop);
    if (built.outcome.failure == Failure::Unfit) return {built.outcome};
    if (built.outcome.failure != Failure::None)
      return {{Failure::BadWorkload, std::string(kNoReference) + built.outcome.detail}};
    setup.trusted = {trusted, built.files};
    return setup;
  }

  void allow(Confinement& confinement, const Path& /*home*/,
             const std::stop_token& /*stop*/) const override {
    python::Host::here().allow(confinement);
  }

  double call_seconds() const override { return tunable_->description().call_seconds; }

 private:
  static Measurement find_host() {
    try {
      python::Host::here();
      return {};
    } catch (const Error& error) {
      return {Failure::Unfit, error.what()};
    }
  }

  std::shared_ptr<const PythonTunable> tunable_;
  std::shared_ptr<python::Binaries> binaries_;
};

/// The attachments lie beside it.
void read_launch(const Path& path, Workload& workload) {
  workload.source.text = read_text_file(path, kMaxSourceBytes);
  for (const char* name : python::kFiles)
    workload.files[name].bytes = read_file(path.parent_path() / name, python::kMostAttachedBytes);
  // Git may have changed its line ends, which would change the key.
  std::string& code = workload.files[python::kCodeFile].bytes;
  code = with_plain_line_ends(std::move(code));
}

}  // namespace

Kind python_kind() {
  return {.name = python::kKind,
          .make = make_as<PythonTunable>,
          .extension = ".launch",
          .read = read_launch,
          .is_users_code = true,
          .is_handwritten = true,
          .is_slow_to_start = true};
}

std::shared_ptr<const Space> PythonTunable::space(const HardwareClass& hardware) const {
  if (backends().has(hardware.backend)) return description_.space;
  throw InputError("{} is for {}, not for {}", summary().name, join(backends().names, " or "),
                   hardware.describe());
}

std::unique_ptr<Builder> PythonTunable::builder(const BuildContext& context) const {
  return std::make_unique<PythonBuilder>(
      context, std::static_pointer_cast<const PythonTunable>(shared_from_this()));
}

std::string PythonTunable::title_as(const std::string& name) const {
  const Signature& signature = summary().signature;
  return title_of(std::string(trim(name + " " + signature.shapes)), {}, workload().scalars);
}

void PythonTunable::validate() const {
  for (const char* name : python::kFiles) {
    if (!workload().files.contains(name))
      throw InputError("{} has no {}", workload().source.name, name);
  }
}

}  // namespace tuneyard
