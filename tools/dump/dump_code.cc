// Writes the cache keys and the generated source of many workloads into a folder, so that the
// folders of two builds show whether a change has left every kernel as it was.
#include <fstream>
#include <set>

#include "ir/graph/lowering.h"
#include "kernels/cpu/target.h"
#include "kernels/gpu/target.h"
#include "kinds/graph/graph_tunable.h"
#include "kinds/kernel/kernel_tunable.h"
#include "runtime/sweep/manifest.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr int kRandomPoints = 3;

/// Described, not found, so that every machine writes the same dump.
std::map<std::string, HardwareClass> dump_targets() {
  std::map<std::string, HardwareClass> targets;
  for (const char* isa : {"avx2", "avx512", "neon"}) {
    targets[isa] = {
        "cpu", cpu::capability_of(cpu::isa_named(isa)), {{"model", "Any"}, {"threads", "8"}}};
  }
  for (const char* architecture : {"sm_75", "sm_90", "gfx90a", "gfx1100"})
    targets[architecture] = gpu::Target::typical(architecture)->hardware();
  return targets;
}

/// The same on all hardware.
std::string id_of(const Tunable& tunable) { return tunable.key({}, Timing::Warm).workload_id(); }

std::string key_on(const Tunable& tunable, const HardwareClass& hardware) {
  return tunable.key({hardware, "cc 1.0"}, Timing::Warm).id();
}

std::vector<std::pair<std::string, Point>> points_of(const Space& space) {
  std::vector<std::pair<std::string, Point>> points{{"naive", space.naive}};
  for (const Point& point : space.suggestions)
    points.emplace_back(points.size() == 1 ? "default" : "suggested", point);
  Random random(1);
  for (int i = 0; i < kRandomPoints; ++i) points.emplace_back("random", space.sample(random));
  return points;
}

/// What the planner can make a kernel of, under any policy: each node, each group, and each
/// epilogue without its contraction.
std::set<std::vector<int>> regions_of(const graph::Graph& model, std::ostream& out) {
  std::set<std::vector<int>> regions;
  const std::vector<graph::Joining> joining(model.nodes.size());
  for (const graph::Greed greed : {graph::Greed::Usual, graph::Greed::All}) {
    for (const std::vector<int>& nodes : group_nodes(model, joining, greed)) {
      out << "group " << join(Shape(nodes.begin(), nodes.end())) << "\n";
      if (!can_lower(model, nodes[0])) continue;
      regions.insert(nodes);
      for (const int node : nodes) regions.insert({node});
      if (nodes.size() > 1 && is_contraction(model.nodes[nodes[0]]))
        regions.emplace(nodes.begin() + 1, nodes.end());
    }
  }
  return regions;
}

class Dump {
 public:
  Dump(Path folder, bool has_sources) : folder_(std::move(folder)), has_sources_(has_sources) {}

  void add(const std::string& name, const Workload& workload) {
    const auto tunable = make_tunable(workload);
    std::ofstream out = open(name + ".txt");
    for (const auto& [target, hardware] : targets_)
      out << target << " " << key_on(*tunable, hardware) << "\n";
    if (const auto* whole = dynamic_cast<const GraphTunable*>(tunable.get())) {
      const graph::Graph& model = *whole->graph();
      for (const std::vector<int>& nodes : regions_of(model, out)) add_region(model, nodes, out);
    } else {
      add_kernel(dynamic_cast<const SourceTunable&>(*tunable));
    }
    ++workloads_;
  }

  void print_summary() const {
    fmt::print("{} workloads, {} kernels, {} sources\n", workloads_, kernels_.size(), sources_);
  }

 private:
  std::ofstream open(const Path& name) const {
    make_folder((folder_ / name).parent_path());
    std::ofstream out;
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out.open(folder_ / name);
    return out;
  }

  void add_region(const graph::Graph& model, const std::vector<int>& nodes, std::ostream& out) {
    const graph::Lowered lowered = lower(model, nodes);
    const KernelTunable subject(lowered.workload);
    out << "region " << join(Shape(nodes.begin(), nodes.end())) << " from "
        << model.nodes[nodes[0]].op << " is " << id_of(subject) << "\n ";
    for (const auto& [value, packed] : lowered.inputs)
      out << fmt::format(" reads {}({})", value, join(packed.strides, ","));
    for (const int value : lowered.outputs) out << " writes " << value;
    for (const auto& [input, range] : lowered.workload.values) out << " " << input << "=" << range;
    out << "\n";
    if (add_kernel(subject))
      open("kernels/" + id_of(subject) + ".tc") << lowered.workload.source.text;
  }

  /// False if it is there already.
  bool add_kernel(const SourceTunable& subject) {
    if (!kernels_.insert(id_of(subject)).second) return false;
    for (const auto& [target, hardware] : targets_) {
      if (!has_sources_ || !subject.backends().has(hardware.backend)) continue;
      std::ofstream out = open(fmt::format("kernels/{}.{}", id_of(subject), target));
      out << "key " << key_on(subject, hardware) << "\n";
      const auto mapper = subject.mapper(hardware);
      for (const auto& [origin, point] : points_of(mapper->space())) {
        const std::string source = mapper->generate(point);
        // All of them in full would take more than a gigabyte.
        out << origin << ": " << to_string(mapper->space().options_at(point)) << "\n"
            << (origin == "default" ? source : digest(source)) << "\n";
        ++sources_;
      }
    }
    return true;
  }

  Path folder_;
  bool has_sources_;
  std::map<std::string, HardwareClass> targets_ = dump_targets();
  std::set<std::string> kernels_;
  int workloads_ = 0;
  int sources_ = 0;
};

void write_dump(std::vector<std::string> arguments) {
  const bool has_sources = std::erase(arguments, "--keys-only") == 0;
  if (arguments.size() < 2)
    throw InputError("usage: dump-code [--keys-only] FOLDER MANIFEST.toml|GRAPH.json...");
  if (!files_matching(arguments[0], "*").empty())
    throw InputError("{} is not empty; name a new folder", arguments[0]);
  Dump dump(arguments[0], has_sources);
  for (const Path& file : std::vector<Path>(arguments.begin() + 1, arguments.end())) {
    const std::string name = file.stem();
    if (file.extension() == ".json") {
      dump.add("graphs/" + name,
               {.source = {name, read_file(file, INT32_MAX)}, .kind = graph::kKind});
    } else {
      for (const SweepCase& each : read_manifest(file))
        dump.add(name + "/" + each.name, each.workload);
    }
  }
  dump.print_summary();
}

}  // namespace
}  // namespace tuneyard

int main(int argc, char** argv) {
  try {
    tuneyard::write_dump({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
