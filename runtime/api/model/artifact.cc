// What an artifact's files hold.
#include <nlohmann/json.hpp>

#include "runtime/api/errors.h"
#include "runtime/api/model/plan_provider.h"
#include "runtime/api/model/state.h"
#include "runtime/api/model/tensors.h"
#include "runtime/formats/artifact_folder.h"
#include "support/log.h"

namespace tuneyard::tt {
namespace {

using Files = std::map<std::string, std::string>;

constexpr std::string_view kCodeEnding = ".code";
constexpr int64_t kWeightAlignment = 64;

class Packer {
 public:
  void save(const Artifact& artifact, const Path& folder) && {
    Json contents{{"notes", artifact.notes}, {"models", Json::array()}};
    for (const Model& model : artifact.models) {
      files_[artifact_graph_file(contents["models"].size())] = model.graph();
      contents["models"].push_back(pack(*model.state()));
    }
    files_[kArtifactContents] = to_text(contents);
    const Path module = library_.module_file();
    files_[module.filename()] = read_file(module, INT32_MAX);
    write_artifact(folder, files_, [this](const ByteSink& sink) { write_weights(sink); });
  }

 private:
  struct Weight {
    const graph::Value* value;
    OwnedTensor tensor;
    std::optional<FileRange> file;
    int64_t offset;
  };

  Json pack(Model::State& state) {
    const graph::Graph& graph = state.spec->graph();
    Json entry{
        {"config", state.spec->config_text}, {"weights", Json::array()}, {"plans", Json::array()}};
    const auto weights = state.weights();
    const auto files = plan::files_of(graph, views_of(weights->tensors));
    for (size_t i = 0; i < files.size(); ++i)
      entry["weights"].push_back(
          offset_of(graph.values[graph.weights[i]], weights->tensors[i], files[i]));
    for (const auto& build : state.builds()) {
      entry["plans"].push_back(
          {{"verdict", to_text(build->chosen)}, {"unchecked", build->is_unchecked}});
      for (const auto& [name, bytes] : build->code) files_[name + std::string(kCodeEnding)] = bytes;
    }
    return entry;
  }

  int64_t offset_of(const graph::Value& value, const OwnedTensor& tensor,
                    const std::optional<FileRange>& file) {
    const int64_t end =
        weights_.empty()
            ? 0
            : round_up(weights_.back().offset + weights_.back().value->bytes(), kWeightAlignment);
    const auto [entry, is_new] =
        offsets_.emplace(std::tuple(value.name, tensor.data, value.describe(), value.strides), end);
    if (is_new) weights_.push_back({&value, tensor, file, end});
    return entry->second;
  }

  /// One weight is in memory at a time.
  void write_weights(const ByteSink& sink) const {
    for (int64_t end = 0; const auto& [value, tensor, file, offset] : weights_) {
      const plan::Memory dense = plan::conform(library_, *value, strided(tensor), "cpu");
      const MappedBytes mapped = file ? file->borrow() : nullptr;
      sink(std::string(offset - end, '\0'));
      sink({reinterpret_cast<const char*>(mapped ? mapped.get() : dense.data),
            static_cast<size_t>(value->bytes())});
      end = offset + value->bytes();
    }
  }

  const aten::LibTorch& library_ = aten::LibTorch::open();
  Files files_;
  std::map<std::tuple<std::string, void*, std::string, Shape>, int64_t> offsets_;
  std::vector<Weight> weights_;
};

class Unpacker {
 public:
  Unpacker(const Path& folder, const Settings& settings, const Watcher& watcher)
      : folder_(std::filesystem::absolute(folder)),
        saved_(read_artifact(folder)),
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
    const auto found = saved_.files.find(name);
    if (found == saved_.files.end()) throw InputError("{} lacks {}", folder_.string(), name);
    return found->second;
  }

  OwnedTensor weight_at(int64_t offset, const graph::Value& value) {
    if (!saved_.weights || offset < 0 || value.bytes() > saved_.weight_bytes - offset)
      throw InputError("{} has no room for '{}'", kArtifactWeights, value.name);
    const std::string device = library_.serves(value.device) ? value.device : "cpu";
    plan::Memory& memory = weights_[{offset, value.bytes()}];
    if (!memory.owner) {
      memory = {saved_.weights.get() + offset, saved_.weights};
      if (device != "cpu" || value.bytes() == 0) {
        // A view of its own leaves no page of the file resident.
        const auto range = FileRange::find({{memory.data, static_cast<size_t>(value.bytes())}})[0];
        const MappedBytes view = range ? range->borrow() : nullptr;
        memory = plan::conform(library_, value, {view ? view.get() : memory.data, value.strides},
                               device);
      }
    }
    return owned(value, memory, device);
  }

  /// Kernels that it lacks, as when another release saved it, are compiled with the plan's options.
  /// Nothing if that fails, or if the plan does not fit the graph as this release has it.
  std::optional<Build> build_from(const Json& entry, plan::Lowerings& lowerings) {
    Build build{.origin = "artifact", .is_unchecked = entry.at("unchecked")};
    plan::Binaries known;
    for (const auto& [name, bytes] : saved_.files) {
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
  ArtifactFiles saved_;
  const aten::LibTorch& library_;
  const Settings& settings_;
  const Watcher& watcher_;
  std::map<std::pair<int64_t, int64_t>, plan::Memory> weights_;  // By offset and size.
  bool has_specialised_ = false;
  bool has_uncompiled_plan_ = false;
};

}  // namespace

void save(const Artifact& artifact, const std::string& folder) {
  tc::publicly([&] { Packer().save(artifact, folder); });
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
