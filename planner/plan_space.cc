#include "planner/plan_space.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "executor/plan/own_operators.h"
#include "ir/graph/in_place.h"
#include "ir/graph/passes.h"
#include "kernels/gpu/target.h"
#include "kernels/mapper.h"
#include "planner/estimate.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

using graph::Joining;

using graph::Algorithm;

/// A part of a variant: where it ends, and what runs it.
struct Cut {
  int end = 0;
  Engine engine = Engine::Generated;
  Algorithm algorithm = Algorithm::Plain;
};
using Cuts = std::vector<Cut>;

/// Fewer rows read each weight about once, and as fast where it is as from a copy.
constexpr int64_t kFewestRowsForBlocks = 4;

/// Mapping options name axes by their places, so a user's are for PyTorch's layouts.
bool wants_own_layouts(const PlanSpace& space) {
  const PlanConfig& config = space.config;
  const auto has_options = [](const auto& each) { return !each.second.options.empty(); };
  for (int place = 0; place < count_of(space.machine); ++place) {
    if (space.is_open(place) != (place == kHost)) return false;
  }
  return config.allow_generated && config.policy != Policy::LibraryOnly &&
         std::ranges::none_of(config.overrides, has_options);
}

class PlanSpaceBuilder {
 public:
  PlanSpaceBuilder(PlanSpace& space, bool expects_options)
      : space_(space),
        lowerings_(space.laid_out()),
        graph_(*lowerings_.graph()),
        config_(space.config),
        expects_options_(expects_options) {}

  void run() {
    config_.check(graph_);
    std::vector<Joining> joining(graph_.nodes.size());
    for (int node = 0; node < count_of(joining); ++node) joining[node] = joining_of(node);
    const bool is_greedy = config_.policy == Policy::FuseAll;
    std::vector<std::vector<int>> groups;
    for (const std::vector<int>& nodes : group_nodes(
             lowerings_.generic(), joining, is_greedy ? graph::Greed::All : graph::Greed::Usual))
      add_parts(nodes, groups);
    for (const Place& place : space_.machine) {
      is_cold_.push_back(
          place.is_gpu() ? cold_groups(graph_, groups, gpu::Target::of(place.hardware).cache_bytes)
                         : std::vector<bool>(groups.size()));
    }
    for (const std::vector<int>& nodes : groups) add_group(nodes);
  }

 private:
  /// A group that no one kernel can be for all sizes is cut into the longest parts that can.
  void add_parts(const std::vector<int>& nodes, std::vector<std::vector<int>>& groups) const {
    for (auto begin = nodes.begin(); begin != nodes.end();) {
      auto end = nodes.end();
      while (end - begin > 1 && !lowerings_.can_generate({begin, end})) --end;
      groups.emplace_back(std::exchange(begin, end), end);
    }
  }

  /// Of the group that is being added.
  bool is_cold_on(int place) const { return is_cold_[place][space_.groups.size()]; }

  Override override_of(int node) const {
    const auto found = config_.overrides.find(graph_.nodes[node].id);
    if (found != config_.overrides.end()) return found->second;
    // A kernel would copy the whole tensor, and the call would copy it back.
    const bool has_library =
        config_.allow_library && std::ranges::all_of(space_.machine, &Place::has_library);
    return has_library && can_update_in_place(graph_, node) ? Override{Engine::Library}
                                                            : Override{};
  }

  Joining joining_of(int node) const {
    const Override wish = override_of(node);
    const bool is_exception = (wish.engine || !wish.options.empty()) && !prefers_kernels();
    if (config_.policy == Policy::NoFusion || wish.engine == Engine::Library ||
        !wish.device.empty() || is_exception)
      return Joining::Alone;
    return wish.fusion_break ? Joining::Ends : Joining::Free;
  }

  bool prefers_kernels() const {
    return config_.allow_generated && config_.policy != Policy::LibraryOnly;
  }

  /// The overrides of a group's nodes, as one.
  Override wish_for(const std::vector<int>& nodes) const {
    Override all;
    for (const int node : nodes) {
      Override each = override_of(node);
      if (!each.options.empty()) each.engine = Engine::Generated;
      if (each.engine == Engine::Generated && !lowerings_.can_generate({node})) {
        throw InputError("'{}' cannot be generated: {} has no lowering for such arguments or sizes",
                         graph_.nodes[node].id, graph_.nodes[node].op);
      }
      if (each.engine) all.engine = each.engine;
      all.device += each.device;
      all.options.merge(each.options);
    }
    return all;
  }

  /// Those that are worth a race.
  std::vector<Algorithm> algorithms_for(const std::vector<int>& nodes, const Override& wish,
                                        const Place& place) const {
    const auto is_contraction = [&](int node) { return graph::is_contraction(graph_.nodes[node]); };
    const auto leader = std::ranges::find_if(nodes, is_contraction);
    if (place.is_gpu() || expects_options_ || !wish.options.empty() || leader == nodes.end())
      return {Algorithm::Plain};
    const graph::Node& node = graph_.nodes[*leader];
    const Shape& shape = graph_.values[node.first_output()].shape;
    const bool is_convolution = node.op.starts_with("aten::conv");
    // Under a budget a weight may have to be streamed, which a copy cannot be.
    const bool gains = is_convolution || (!config_.has_budget() && !shape.empty() &&
                                          product(shape) >= kFewestRowsForBlocks * shape.back());
    std::vector<Algorithm> all;
    if (is_convolution && lowerings_.offers(nodes, Algorithm::Winograd))
      all.push_back(Algorithm::Winograd);
    const bool is_blocked = gains && lowerings_.offers(nodes, Algorithm::Blocked);
    if (is_blocked) all.push_back(Algorithm::Blocked);
    // A plain convolution would have a copy of constant filters too.
    if (!is_blocked || !is_convolution) all.push_back(Algorithm::Plain);
    return all;
  }

  std::vector<Cuts> ways_for(const std::vector<int>& nodes, const Override& wish,
                             const Place& place) const {
    const int count = count_of(nodes);
    const bool can_generate = lowerings_.can_generate(nodes);
    const bool generates =
        can_generate && (wish.engine ? wish.engine == Engine::Generated : prefers_kernels());
    const bool has_choice = !wish.engine && config_.policy == Policy::Tuned;
    const bool calls = place.has_library && (!generates || (has_choice && config_.allow_library));
    // A host of which nothing is known gets only what cannot be generated.
    if (generates && !place.is_known() && wish.device.empty()) return {};
    std::vector<Cuts> ways;
    if (generates && place.is_known()) {
      for (const Algorithm each : algorithms_for(nodes, wish, place))
        ways.push_back({{count, Engine::Generated, each}});
    }
    if (calls) ways.push_back({{count, Engine::Library}});
    if (generates && has_choice && place.is_known() && count > 1 &&
        graph::is_contraction(graph_.nodes[nodes[0]]) && lowerings_.can_generate({nodes[0]}) &&
        lowerings_.can_generate({nodes.begin() + 1, nodes.end()}))
      ways.push_back(
          {{1, calls ? Engine::Library : Engine::Generated}, {count, Engine::Generated}});
    return ways;
  }

  int kernel_for(const Region& region, int place, const Options& options) {
    const auto generated = lowerings_.generated(region.nodes, region.algorithm);
    const HardwareClass& hardware = space_.machine[place].hardware;
    if (!options.empty())
      make_mapper(generated->analysis->kernel, hardware)->space().point_of(options);
    const auto [entry, is_new] =
        kernels_.emplace(fmt::format("{} {} {} {}", hardware.id(), generated->id, is_cold_on(place),
                                     to_string(options)),
                         count_of(space_.kernels));
    if (is_new)
      space_.kernels.push_back({generated, place, options, !options.empty(), is_cold_on(place)});
    return entry->second;
  }

  int64_t extra_bytes_of(const Region& region) {
    int64_t bytes = 0;
    if (region.engine == Engine::Library) {
      for (const int node : region.nodes) {
        for (const int root : graph_.nodes[node].outputs)
          bytes += root == graph::kNoValue ? 0 : graph_.values[root].bytes();
      }
      return bytes;
    }
    const auto generated = lowerings_.generated(region.nodes, region.algorithm);
    for (const auto& [value, packing] : generated->inputs)
      bytes += packing.empty() ? 0 : packed_bytes(graph_.values[value], packing);
    for (const int root : generated->outputs) bytes += graph_.values[root].bytes();
    return bytes + generated->scratch_bytes;
  }

  Variant make_variant(const std::vector<int>& nodes, const Cuts& cuts, int place,
                       const Options& options) {
    Variant variant;
    for (int begin = 0; const auto& [end, engine, algorithm] : cuts) {
      const Region region{.nodes = {nodes.begin() + std::exchange(begin, end), nodes.begin() + end},
                          .engine = engine,
                          .algorithm = algorithm};
      const double seconds = estimate_seconds(lowerings_, region, space_.machine[place]);
      variant.parts.push_back(
          {end, engine == Engine::Library ? -1 : kernel_for(region, place, options), seconds});
      variant.cost.seconds += seconds;
      variant.extra_bytes += extra_bytes_of(region);
    }
    for (Variant::Part& part : variant.parts) part.share /= variant.cost.seconds;
    return variant;
  }

  int decision_for(const std::vector<int>& nodes, const Override& wish, int place) {
    const Place& where = space_.machine[place];
    const std::vector<Cuts> ways = ways_for(nodes, wish, where);
    if (ways.empty()) return -1;
    const std::string text = to_text(subgraph(graph_, nodes, machine_around(where).back().name));
    const std::string identity =
        fmt::format("{} {} {} {} {} {}", where.hardware.id(), is_cold_on(place), ways.size(),
                    name_of(ways[0][0].engine), to_string(wish.options), text);
    if (const auto known = decisions_.find(identity); known != decisions_.end())
      return known->second;
    Decision decision{
        .place = place, .group = count_of(space_.groups), .is_cold = is_cold_on(place)};
    decision.workload = {.source = {"region", text},
                         .scalars = PlanConfig{.precision = config_.precision}.scalars(),
                         .kind = graph::kKind};
    decision.variants.reserve(ways.size());
    for (const Cuts& cuts : ways)
      decision.variants.push_back(make_variant(nodes, cuts, place, wish.options));
    space_.decisions.push_back(std::move(decision));
    return decisions_[identity] = count_of(space_.decisions) - 1;
  }

  /// A check of the host's tensors is an exception in eager. On a GPU it would ruin the context.
  bool must_raise(const graph::Node& node) const {
    const auto is_on_host = [&](int value) { return graph_.values[value].device == "cpu"; };
    return is_check(node) && config_.allow_cpu && std::ranges::all_of(node.inputs(), is_on_host);
  }

  void add_group(std::vector<int> nodes) {
    const Override wish = wish_for(nodes);
    std::vector<int> decisions(space_.machine.size(), -1);
    std::vector<std::string> allowed;
    std::string complaint;
    std::vector<int> places(decisions.size());
    std::iota(places.begin(), places.end(), 0);
    if (wish.device.empty() && must_raise(graph_.nodes[nodes[0]])) places = {kHost};
    // It may have no code for another device, and no worker can find that out.
    if (wish.device.empty() && is_own_operator(graph_, nodes[0]) &&
        !graph_.nodes[nodes[0]].inputs().empty()) {
      const int root = graph_.root_of(graph_.nodes[nodes[0]].inputs()[0]);
      const int home = place_for(space_.machine, graph_.values[root].device);
      if (config_.allows(space_.machine[home]) && space_.machine[home].has_library) places = {home};
    }
    if (const auto only = space_.only_place;
        only && !ways_for(nodes, wish, space_.machine[*only]).empty())
      places = {*only};
    for (const int place : places) {
      const Place& where = space_.machine[place];
      if (!config_.allows(where)) continue;
      allowed.push_back(where.name);
      if (!wish.device.empty() && wish.device != where.name) continue;
      try {
        decisions[place] = decision_for(nodes, wish, place);
      } catch (const InputError& error) {
        // Options are for one kind of device.
        if (wish.options.empty()) throw;
        complaint = fmt::format(": on {}, {}", where.name, error.what());
      }
    }
    if (std::ranges::max(decisions) < 0) {
      const graph::Node& first = graph_.nodes[nodes[0]];
      throw InputError("'{}' ({}) cannot run {}as the config asks; the devices allowed are {}{}",
                       first.id, first.op, wish.device.empty() ? "" : "on '" + wish.device + "' ",
                       allowed.empty() ? "none" : join(allowed), complaint);
    }
    for (int decision = 0; decision < count_of(space_.decisions); ++decision)
      space_.decisions[decision].uses += std::ranges::count(decisions, decision) > 0 ? 1 : 0;
    space_.groups.push_back({std::move(nodes), std::move(decisions)});
  }

  PlanSpace& space_;
  Lowerings& lowerings_;
  const graph::Graph& graph_;
  const PlanConfig& config_;
  bool expects_options_;
  std::vector<std::vector<bool>> is_cold_;  // By place, and then by group.
  std::map<std::string, int> decisions_;
  std::map<std::string, int> kernels_;
};

}  // namespace

std::optional<int> only_place_for(const graph::Graph& graph, const PlanConfig& config,
                                  const Machine& machine) {
  const auto names_device = [](const auto& each) { return !each.second.device.empty(); };
  if (!config.allow_gpu || config.has_budget() || config.requests() > 1 ||
      std::ranges::any_of(config.overrides, names_device))
    return std::nullopt;
  std::set<int> places;
  for (const std::vector<int>& roots : {graph.inputs, graph.results}) {
    for (const int root : roots) places.insert(place_for(machine, graph.values[root].device));
  }
  if (places.size() != 1 || places.contains(kHost)) return std::nullopt;
  return *places.begin();
}

Machine machine_around(const Place& place) {
  if (!place.is_gpu()) return {place};
  return {{"cpu"}, {place.hardware.backend + ":0", place.hardware, place.has_library}};
}

PlanSpace::PlanSpace(std::shared_ptr<const graph::Graph> graph, PlanConfig given, Machine places,
                     bool expects_options)
    : lowerings(std::move(graph)),
      config(std::move(given)),
      machine(std::move(places)),
      links(machine.size()) {
  only_place = only_place_for(*lowerings.graph(), config, machine);
  has_own_layouts =
      !expects_options && wants_own_layouts(*this) && &lowerings.own_layouts() != &lowerings;
  PlanSpaceBuilder(*this, expects_options).run();
}

bool PlanSpace::is_open(int place) const {
  const Place& where = machine[place];
  return only_place.value_or(place) == place && where.is_known() && config.allows(where);
}

std::vector<Region> PlanSpace::regions_of(const Group& group, const Variant& variant,
                                          int place) const {
  std::vector<Region> regions;
  regions.reserve(variant.parts.size());
  for (auto begin = group.nodes.begin(); const auto& [end, kernel, share] : variant.parts) {
    regions.push_back({{std::exchange(begin, group.nodes.begin() + end), group.nodes.begin() + end},
                       kernel < 0 ? Engine::Library : Engine::Generated,
                       place,
                       kernel < 0 ? Options() : kernels[kernel].options,
                       {share * variant.cost.seconds, variant.cost.is_measured},
                       decisions[group.decisions[place]].is_cold,
                       kernel < 0 ? Algorithm::Plain : kernels[kernel].generated->algorithm});
  }
  return regions;
}

Plan PlanSpace::trial_of(const Decision& decision, const Variant& variant) const {
  Group local = groups[decision.group];
  std::iota(local.nodes.begin(), local.nodes.end(), 0);
  const Machine around = machine_around(machine[decision.place]);
  Plan plan{.machine = around,
            .regions = regions_of(local, variant, decision.place),
            .is_part = machine[decision.place].is_gpu()};
  for (Region& region : plan.regions) region.place = count_of(around) - 1;
  return plan;
}

}  // namespace tuneyard::plan
