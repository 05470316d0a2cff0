// A model's graph, the choices that there are for it, and executing it under those.
#include <nlohmann/json.hpp>

#include <set>

#include "executor/aten/libtorch.h"
#include "ir/graph/passes.h"
#include "kernels/local_device.h"
#include "kernels/mapper.h"
#include "planner/plan_space.h"
#include "support/text.h"
#include "tools/explorer/pages.h"
#include "tunable/options_json.h"

namespace tuneyard::explorer {
namespace {

/// The names of an enumeration, up to `last`.
template <typename Choice>
Json names_to(Choice last) {
  Json names = Json::array();
  for (int i = 0; i <= static_cast<int>(last); ++i)
    names.push_back(plan::name_of(static_cast<Choice>(i)));
  return names;
}

std::vector<Device> own_devices() {
  const auto library = aten::find_installation();
  if (!library) return {};
  std::vector<Device> devices;
  for (const LocalDevice& each : find_devices("all"))
    devices.emplace_back(each).set_version(aten::kLibTorch, library->build);
  return devices;
}

Device device_of(App& app, const Json& given) {
  app.monitor.require_link();
  const std::string wanted = text_of(given, "hardware");
  std::vector<std::string> offered;
  for (const Device& device : devices_for_models(app)) {
    if (wanted.empty() || device.matches(wanted)) return device;
    offered.push_back(device.hardware.describe());
  }
  if (offered.empty())
    throw Error("no worker has LibTorch; start one where 'tuneyard doctor' finds it");
  throw InputError("no worker has hardware like '{}'; on offer are {}", wanted,
                   join(offered, "; "));
}

plan::PlanConfig plan_config_of(const Json& given) {
  return plan::PlanConfig::from_json(given.value("config", Json::object()));
}

/// The mapping options of the kernel that would have `node`, on each device that could run it.
Json spaces_for(const Model& model, plan::PlanConfig config, const plan::Machine& machine,
                int node) {
  // Options that no longer fit their kernel must not keep a user from choosing others.
  for (auto& [id, each] : config.overrides) {
    if (!std::exchange(each.options, {}).empty()) each.engine = plan::Engine::Generated;
  }
  config.overrides[model.graph().nodes[node].id].engine = plan::Engine::Generated;
  const plan::PlanSpace plan_space(model.analysis.graph, std::move(config), machine,
                                   /*expects_options=*/true);
  const auto group = std::ranges::find_if(plan_space.groups, [&](const plan::Group& each) {
    return std::ranges::binary_search(each.nodes, node);
  });
  Json spaces = Json::array();
  for (const int decision : group->decisions) {
    if (decision < 0) continue;
    const plan::KernelChoice& kernel =
        plan_space.kernels.at(plan_space.decisions[decision].variants[0].parts[0].kernel);
    const auto mapper =
        make_mapper(kernel.generated->analysis->kernel, machine[kernel.place].hardware);
    const Space& space = mapper->space();
    Json options = Json::array();
    for (size_t i = 0; i < space.parameters.size(); ++i) {
      const auto& [name, values, is_switch] = space.parameters[i];
      Json listed = Json::array();
      for (const OptionValue& value : values) listed.push_back(to_json(value));
      options.push_back(
          {{"name", name}, {"values", listed}, {"usual", listed[space.default_point()[i]]}});
    }
    spaces.push_back({{"device", machine[kernel.place].name}, {"options", options}});
  }
  return spaces;
}

}  // namespace

std::shared_ptr<const Model> model_of(App& app, const Json& given) {
  const std::string id = text_of(given, "model");
  for (const auto& each : app.opened) {
    if (each->id == id) return each;
  }
  if (auto known = app.stored_models.find(id)) return known;
  std::vector<WorkloadRecord> stored;
  if (id.size() + 1 == kKeyPrefixLength) stored = CacheSession(app.monitor).workloads(id);
  if (stored.empty()) throw NotFound("there is no such model here; it may have been pruned");
  Model model = Model::of(std::move(stored[0].workload));
  model.id = id;
  return app.stored_models.put(id, std::move(model));
}

std::vector<Device> devices_for_models(App& app) {
  std::vector<Device> devices;
  if (app.monitor.settings().coordinator.empty()) {
    // The local worker starts only with a job.
    const auto known = app.own_devices.find("");
    devices = *(known ? known : app.own_devices.put("", own_devices()));
  } else {
    for (const DeviceStatus& each : app.monitor.snapshot().devices) devices.push_back(each.device);
  }
  std::set<std::string> seen;
  std::erase_if(devices, [&](const Device& each) {
    return !each.version_of(aten::kLibTorch) || !seen.insert(each.hardware.id()).second;
  });
  return devices;
}

Json models_page(App& app, const Json& /*given*/) {
  WinnerIndex::Rows rows;
  try {
    std::ranges::copy_if(*app.winners.rows(app.monitor), std::back_inserter(rows),
                         &IndexedWinner::is_model);
  } catch (const UnreachableError&) {
    if (app.opened.empty()) throw;
  }
  Json list = Json::array();
  std::map<std::string, size_t> positions;  // By what tells graphs apart.
  const auto entry = [&](const std::string& structure, const Signature& signature,
                         const Json& first) {
    const auto [known, is_new] = positions.emplace(structure + signature.strides, list.size());
    if (is_new) {
      list.push_back(first);
      list.back().update({{"inputs", signature.shapes}, {"runs", 0}});
    }
    return known->second;
  };
  for (const auto& model : app.opened) {
    entry(model->analysis.structure, model->analysis.signature,
          {{"id", model->id}, {"name", model->analysis.name}, {"file", model->file}});
  }
  for (const IndexedWinner& row : rows) {
    const Key& key = row.record.key;
    const std::string& title = row.record.title;
    const size_t position =
        entry(key.structure, key.signature,
              {{"id", key.workload_id()},
               {"name", title.substr(0, title.find(" " + key.signature.shapes))}});
    Json& model = list[position];
    model["runs"] = model["runs"].get<int>() + 1;
    if (!model.contains("tuned")) model["tuned"] = row.record.unix_milliseconds;
  }
  return {{"models", list}};
}

Json model_page(App& app, const Json& given) {
  const auto model = model_of(app, given);
  const graph::Graph& graph = model->graph();
  const std::vector<bool> is_folded = graph::constant_nodes(graph);
  const std::vector<bool> is_constant = graph::constant_values(graph);
  // Lists, since a name for each of thousands of members would be most of the document.
  Json values = Json::array();
  for (int id = 0; id < count_of(graph.values); ++id) {
    const graph::Value& value = graph.values[id];
    values.push_back({value.name, value.describe(), value.bytes(), graph.root_of(id),
                      is_constant[id] || value.kind == graph::Value::Kind::Weight});
  }
  Json operators = Json::array();
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const graph::Node& node = graph.nodes[i];
    if (!is_folded[i]) operators.push_back({node.id, node.op, node.inputs(), node.outputs});
  }
  return {{"id", model->id},
          {"name", model->analysis.name},
          {"file", model->file},
          {"folded", graph.nodes.size() - operators.size()},
          {"values", std::move(values)},
          {"operators", std::move(operators)},
          {"inputs", graph.inputs},
          {"outputs", graph.outputs},
          {"policies", names_to(plan::Policy::NoFusion)},
          {"objectives", names_to(plan::Objective::Weighted)}};
}

Json choices_page(App& app, const Json& given) {
  const auto model = model_of(app, given);
  const graph::Graph& graph = model->graph();
  const std::string id = text_of(given, "operator");
  plan::PlanConfig{.overrides = {{id, {}}}}.check(graph);
  const int node =
      static_cast<int>(std::ranges::find(graph.nodes, id, &graph::Node::id) - graph.nodes.begin());
  const plan::PlanConfig config = plan_config_of(given);
  const plan::Machine machine = config.machine_for(device_of(app, given));
  const bool can_generate = can_lower(graph, node);

  Json devices = Json::array();
  bool generates = false;
  bool calls = false;
  for (const plan::Place& place : machine) {
    if (!config.allows(place)) continue;
    const bool generates_here = can_generate && place.is_known();
    if (generates_here || place.has_library) devices.push_back(place.name);
    generates = generates || generates_here;
    calls = calls || place.has_library;
  }
  Json executors = Json::array();
  if (generates) executors.push_back(name_of(plan::Engine::Generated));
  if (calls) executors.push_back(name_of(plan::Engine::Library));
  Json document{{"executors", executors}, {"devices", devices}};
  // These take a pass over the whole graph, so they are given only on request.
  if (given.value("with_options", false))
    document["spaces"] = spaces_for(*model, config, machine, node);
  return document;
}

Json execute_action(App& app, const Json& given) {
  PlanRequest asked{.model = model_of(app, given),
                    .config = plan_config_of(given),
                    .level = number_of(given, "level", kDefaultLevel),
                    .retune = given.value("retune", false)};
  // All that can be refused is refused here, before there is a job.
  budget_of_level(asked.level);
  asked.config.check(asked.model->graph());
  asked.device = device_of(app, given);
  const plan::PlanSpace plan_space(asked.model->analysis.graph, asked.config,
                                   asked.config.machine_for(asked.device));
  asked.earlier = with_stored_runs({}, *asked.model, CacheSession(app.monitor));
  for (Run& each : asked.earlier) {
    each.winner.clear();
    each.pinned = false;
  }
  return {{"number", app.executions.start(std::move(asked))}};
}

Json stop_action(App& app, const Json& given) {
  app.executions.cancel(number_of(given, "number"));
  return Json::object();
}

}  // namespace tuneyard::explorer
