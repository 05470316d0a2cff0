#include "kinds/graph/graph_tunable.h"

#include "executor/aten/module_file.h"
#include "ir/graph/export.h"
#include "ir/graph/sizes.h"
#include "kernels/cpu/host.h"
#include "kernels/triton/compiler.h"
#include "kinds/graph/runner.h"
#include "support/text.h"

namespace tuneyard {
namespace {

void add_libtorch(Confinement& confinement, const Path& root) {
  confinement.add_software(root);
  confinement.readable.insert(confinement.readable.end(),
                              {root / "version.py", root / "build-version", root / "share"});
  confinement.variables.push_back("TUNEYARD_TORCH_ROOT=" + root.string());
  // A wheel loads libraries from other wheels, and from the environment's own lib/.
  const Path packages = root.parent_path();
  if (!packages.filename().string().ends_with("-packages")) return;
  const Path libraries = packages.parent_path().parent_path();
  confinement.readable.push_back(libraries.filename() == "lib" ? libraries : packages);
}

class PlanBuilder final : public ToolchainBuilder {
 public:
  PlanBuilder(const BuildContext& context, std::shared_ptr<const graph::Graph> graph)
      : ToolchainBuilder(context), graph_(std::move(graph)) {}

  BuildResult build(const Candidate& candidate, const std::stop_token& stop) const override {
    plan::Lowerings lowerings(graph_);
    std::map<std::string, std::unique_ptr<Toolchain>> toolchains;
    const auto compile_for = [&](const HardwareClass& hardware, const std::string& source) {
      if (hardware == context().device.hardware) return compile(toolchain(), source, stop).path();
      std::unique_ptr<Toolchain>& other = toolchains[hardware.id()];
      if (!other) other = find_toolchain(hardware, context().program);
      return compile(*other, source, stop).path();
    };
    const plan::Binaries binaries =
        plan::build(schedule(lowerings, plan::read_plan(candidate.plan)), compile_for, 1);
    return {.files = {binaries.begin(), binaries.end()}};
  }

  SandboxSetup sandbox(const std::stop_token& stop) const override {
    SandboxSetup setup = ToolchainBuilder::sandbox(stop);
    setup.environment = {open_mp_threads(cpu::host_hardware())};
    return setup;
  }

  void allow(Confinement& confinement, const Path& home,
             const std::stop_token& stop) const override {
    const aten::Installation installation = aten::usable_installation();
    add_libtorch(confinement, installation.root);
    aten::copy_module(installation, home, stop);
  }

 private:
  std::shared_ptr<const graph::Graph> graph_;
};

void read_graph_file(const Path& path, Workload& workload) {
  workload.source.text = graph::read_export(path);
}

bool holds_triton_kernel(const Candidate& candidate) {
  try {
    return std::ranges::any_of(plan::read_plan(candidate.plan).regions, triton::is_chosen_by,
                               &plan::Region::options);
  } catch (const InputError&) {
    // Any worker can say what is wrong with it.
    return false;
  }
}

}  // namespace

Kind graph_kind() {
  return {.name = graph::kKind,
          .make = make_as<GraphTunable>,
          .make_runner = make_runner_as<PlanRunner>,
          .extension = ".pt2",
          .read = read_graph_file,
          .normalise = plan::tidy_scalars,
          .is_users_code = true,
          .is_planned = true,
          .is_slow_to_start = true,
          .library = aten::kLibTorch,
          .find_library = [] { return aten::usable_installation().build; },
          .tool = triton::kName,
          .needs_tool = holds_triton_kernel};
}

std::unique_ptr<Builder> GraphTunable::builder(const BuildContext& context) const {
  return std::make_unique<PlanBuilder>(context, graph());
}

std::string GraphTunable::title_as(const std::string& name) const {
  std::map<std::string, std::string> scalars = workload().scalars;
  std::erase_if(scalars, [](const auto& each) { return each.second.starts_with('['); });
  std::string shapes = analysis_.signature.shapes;
  if (!graph()->sizes.empty()) {
    std::vector<std::string> parts;
    for (const int id : graph()->inputs) {
      const graph::Value& input = graph()->values[id];
      parts.push_back(describe_value(*graph(), input).substr(input.type.size()));
    }
    for (const graph::Size& size : graph()->sizes)
      parts.push_back(fmt::format("[dynamic {} from {} to {}]", size.name, size.least, size.most));
    shapes = printable(join(parts, " "));
  }
  return title_of(name + " " + shapes, workload().sizes, scalars);
}

void GraphTunable::validate() const {
  plan::PlanConfig::from_scalars(workload().scalars).check(*graph());
}

}  // namespace tuneyard
