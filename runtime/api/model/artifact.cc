// What an artifact's files hold.
#include <nlohmann/json.hpp>

#include <cstring>

#include "runtime/api/errors.h"
#include "runtime/api/model/plan_provider.h"
#include "runtime/api/model/state.h"
#include "runtime/api/model/tensors.h"
#include "runtime/formats/artifact_folder.h"
#include "support/log.h"

namespace tuneyard::tt {
namespace {

using Files = std::map<std::string, std::string>;

constexpr const char* kWeights = "weights.bin";
constexpr std::string_view kCodeEnding = ".code";
constexpr int64_t kWeightAlignment = 64;

class Packer {
 public:
  Files run(const Artifact& artifact) && {
    Json contents{{"notes", artifact.notes}, {"models", Json::array()}};
    files_[kWeights];
    for (const Model& model : artifact.models) {
      files_[artifact_graph_file(contents["models"].size())] = model.graph();
      contents["models"].push_back(pack(*model.state()));
    }
    files_[kArtifactContents] = to_text(contents);
    const Path module = library_.module_file();
    files_[module.filename()] = read_file(module, INT32_MAX);
    return std::move(files_);
  }

 private:
  Json pack(Model::State& state) {
    const graph::Graph& graph = state.spec->graph();
    Json entry{
        {"config", state.spec->config_text}, {"weights", Json::array()}, {"plans", Json::array()}};
    const auto weights = state.weights();
    for (size_t i = 0; i < weights->size(); ++i)
      entry["weights"].push_back(offset_of(graph.values[graph.weights[i]], strided((*weights)[i])));
    for (const auto& build : state.builds()) {
      entry["plans"].push_back(
          {{"verdict", to_text(build->chosen)}, {"unchecked", build->is_unchecked}});
      for (const auto& [name, bytes] : build->code) files_[name + std::string(kCodeEnding)] = bytes;
    }
    return entry;
  }

  int64_t offset_of(const graph::Value& value, const plan::Strided& tensor) {
    std::string& all = files_[kWeights];
    const int64_t end = round_up(std::ssize(all), kWeightAlignment);
    const auto [entry, is_new] =
        offsets_.emplace(std::tuple(value.name, tensor.data, value.describe(), value.strides), end);
    if (!is_new) return entry->second;
    const plan::Memory dense = plan::conform(library_, value, tensor, "cpu");
    all.resize(end);
    all.append(reinterpret_cast<const char*>(dense.data), value.bytes());
    return end;
  }

  const aten::LibTorch& library_ = aten::LibTorch::open();
  Files files_;
  std::map<std::tuple<std::string, std::byte*, std::string, Shape>, int64_t> offsets_;
};

class Unpacker {
 public:
  Unpacker(const Path& folder, const Settings& settings, const Watcher& watcher)
      : folder_(std::filesystem::absolute(folder)),
        files_(read_artifact(folder)),
        library_(aten::LibTorch::open(folder_)),
        settings_(settings),
        watcher_(watcher) {}

  Artifact run() {
    const Json contents = parse_json(file(kArtifactContents), kArtifactContents);
    Artifact artifact{{}, contents.at("notes")};
    for (const Json& entry : contents.at("models"))
      artifact.models.emplace_back(
          unpack(file(artifact_graph_file(artifact.models.size())), entry));
    return artifact;
  }

  /// Whether saving it again would add to the folder, and take no plan out of it.
  bool is_worth_saving() const { return has_specialised_ && !has_uncompiled_plan_; }

 private:
  const std::string& file(const std::string& name) const {
    const auto found = files_.find(name);
    if (found == files_.end()) throw InputError("{} lacks {}", folder_.string(), name);
    return found->second;
  }

  OwnedTensor weight_at(int64_t offset, const graph::Value& value) {
    const std::string& all = file(kWeights);
    if (offset < 0 || value.bytes() > std::ssize(all) - offset)
      throw InputError("{} has no room for '{}'", kWeights, value.name);
    const std::string device = library_.serves(value.device) ? value.device : "cpu";
    plan::Memory& memory = weights_[{offset, value.bytes()}];
    if (!memory.owner) {
      memory = library_.allocate(value.bytes(), "cpu");
      std::memcpy(memory.data, all.data() + offset, value.bytes());
      if (device != "cpu")
        memory = plan::conform(library_, value, {memory.data, value.strides}, device);
    }
    return owned(value, memory, device);
  }

  /// Kernels that it lacks, as when another release saved it, are compiled with the plan's options.
  /// Nothing if that fails, or if the plan does not fit the graph as this release has it.
  std::optional<Build> build_from(const Json& entry, plan::Lowerings& lowerings) {
    Build build{.origin = "artifact", .is_unchecked = entry.at("unchecked")};
    plan::Binaries known;
    for (const auto& [name, bytes] : files_) {
      if (name.ends_with(kCodeEnding)) known[Path(name).stem()] = folder_ / name;
    }
    try {
      build.chosen = plan::read_chosen_plan(entry.at("verdict"));
      build.program = schedule(lowerings, build.chosen.plan);
      const auto leave_out = [](const HardwareClass&, const std::string&) { return Path(); };
      build.files = plan::build(build.program, leave_out, 1, known);
    } catch (const Error& error) {
      log(LogLevel::Warning, "a plan in {} is of another release: {}", folder_.string(),
          error.what());
      return std::nullopt;
    }
    if (std::ranges::any_of(build.files, [](const auto& each) { return each.second.empty(); }))
      return recompiled(std::move(build));
    for (const auto& [name, path] : build.files) build.code[name] = file(path.filename());
    return build;
  }

  std::optional<Build> recompiled(Build build) {
    try {
      compile_kernels(build, tc::CallContext(settings_, {kDLCPU, 0}).client);
    } catch (const Error& error) {
      log(LogLevel::Warning, "a plan in {} cannot be compiled here, so no refresh is written: {}",
          folder_.string(), error.what());
      has_uncompiled_plan_ = true;
      return std::nullopt;
    }
    build.is_unchecked = has_specialised_ = true;
    return build;
  }

  std::shared_ptr<Model::State> unpack(const std::string& graph_text, const Json& entry) {
    const auto spec = std::make_shared<const ModelSpec>(graph_text, entry.at("config"));
    const graph::Graph& graph = spec->graph();
    std::vector<OwnedTensor> weights(graph.weights.size());
    for (size_t i = 0; i < weights.size(); ++i)
      weights[i] = weight_at(entry.at("weights").at(i), graph.values[graph.weights[i]]);
    auto state = std::make_shared<Model::State>(spec, std::move(weights), settings_);
    plan::Lowerings lowerings(graph::with_precision(spec->analysis.graph, library_.precision()));
    std::vector<Build> builds;
    for (const Json& each : entry.at("plans")) {
      if (auto build = build_from(each, lowerings)) builds.push_back(std::move(*build));
    }
    if (state->adopt(std::move(builds))) return state;
    state->provide("", watcher_, false);
    has_specialised_ = true;
    return state;
  }

  Path folder_;
  Files files_;
  const aten::LibTorch& library_;
  const Settings& settings_;
  const Watcher& watcher_;
  std::map<std::pair<int64_t, int64_t>, plan::Memory> weights_;  // By offset and size.
  bool has_specialised_ = false;
  bool has_uncompiled_plan_ = false;
};

}  // namespace

void save(const Artifact& artifact, const std::string& folder) {
  tc::publicly([&] {
    const Files files = Packer().run(artifact);
    write_artifact(folder, {files.begin(), files.end()});
  });
}

Artifact load(const std::string& folder, bool refresh, const Settings& settings,
              const Watcher& watcher) {
  return tc::publicly([&] {
    try {
      Unpacker unpacker(folder, settings, watcher);
      Artifact artifact = unpacker.run();
      if (refresh && unpacker.is_worth_saving()) save(artifact, folder);
      return artifact;
    } catch (const Json::exception& error) {
      throw InputError("{} in {} is damaged: {}", kArtifactContents, folder, error.what());
    }
  });
}

}  // namespace tuneyard::tt
