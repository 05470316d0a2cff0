#include <nlohmann/json.hpp>

#include "runtime/api/errors.h"
#include "runtime/api/model/plan_provider.h"
#include "runtime/api/model/state.h"
#include "runtime/api/model/tensors.h"
#include "runtime/report/report.h"
#include "support/log.h"
#include "tuneyard/streaming.h"

namespace tuneyard::tt {
namespace {

using tc::publicly;

/// Throws InputError if there are too few or too many.
Shape sizes_of(Tensors inputs, const graph::Graph& graph) {
  if (inputs.size() != graph.inputs.size())
    throw InputError("expected {} inputs, but received {}", graph.inputs.size(), inputs.size());
  if (graph.sizes.empty()) return {};
  std::vector<std::span<const int64_t>> shapes;
  shapes.reserve(inputs.size());
  for (const DLTensor& input : inputs) shapes.emplace_back(input.shape, input.ndim);
  return sizes_of_inputs(graph, shapes);
}

std::vector<OwnedTensor> borrowed_weights(const graph::Graph& graph, Tensors weights) {
  if (weights.size() != graph.weights.size())
    throw InputError("expected {} weights, but received {}", graph.weights.size(), weights.size());
  std::vector<OwnedTensor> all(weights.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const graph::Value& value = graph.values[graph.weights[i]];
    // Only a frozen weight may be copied to its device once and for all.
    if (const auto fault =
            mismatch(weights[i], value, graph.has_frozen_weights ? "" : value.device))
      throw InputError("for the weight '{}', {}", value.name, *fault);
    const plan::Strided view = strided(weights[i]);
    all[i] = owned(value, {view.data}, view.device);
    all[i].strides = view.strides;
  }
  return all;
}

TolerancePolicy policy_for(const StatedTolerance& stated) {
  return {.is_on_users_data = true, .stated = stated};
}

/// One call's hold on a model, which another thread may be changing.
class Call {
 public:
  /// Throws InputError if the model does not take the inputs.
  Call(Model::State& state, Tensors inputs, plan::Invocation how = {})
      : state_(state),
        how_(std::move(how)),
        graph_(state.spec->graph()),
        weights_(state.weights()),
        inputs_(inputs.size()) {
    how_.sizes = sizes_of(inputs, graph_);
    how_.may_update = true;
    choose_plan();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int root = graph_.inputs[i];
      if (const auto fault = mismatch(inputs[i], value(root), device_of(root)))
        throw InputError("for the input '{}', {}", value(root).name, *fault);
      inputs_[i] = strided(inputs[i]);
    }
  }

  void check_strides() const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const graph::Value& input = value(graph_.inputs[i]);
      if (input.bytes() > 0 && !plan::is_conformed(input, inputs_[i], inputs_[i].device))
        throw InputError("the input '{}' has other strides than the model was compiled for",
                         input.name);
    }
  }

  std::vector<Output> outputs() const { return outputs_of(graph_, sized_->values); }

  std::string first_difference(const StatedTolerance& stated) const {
    return plan::first_difference(*running_->executor, aten::LibTorch::open(), inputs_,
                                  views_of(weights_->tensors), how_.sizes, policy_for(stated));
  }

  std::vector<OwnedTensor> run() {
    check_writes(graph_, sized_->values, inputs_, *weights_);
    while (running_->is_unchecked) check_once();
    const std::shared_ptr<void> entered = running_->executor->enter_stream(how_);
    std::vector<plan::Memory> memory = running_->executor->run(inputs_, how_);
    for (const graph::Graph::Write& write : graph_.writes) {
      const graph::Value& from = value(write.from);
      const int root = graph_.root_of(write.from);
      std::byte* data =
          memory[std::ranges::find(graph_.results, root) - graph_.results.begin()].data;
      const plan::Strided to = given_as(write.to, graph_, inputs_, *weights_);
      if (from.bytes() == 0 || (data == to.data && device_of(root) == to.device)) continue;
      aten::LibTorch::open().copy(
          from, {data + from.offset * from.element_bytes, from.strides, device_of(root)}, to);
    }
    std::vector<OwnedTensor> results(memory.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const int root = graph_.results[i];
      results[i] = owned(value(root), std::move(memory[i]), device_of(root));
    }
    state_.note_call(how_, running_);
    return results;
  }

 private:
  void choose_plan() {
    running_ = state_.running(how_);
    sized_ = running_->executor->at(how_.sizes);
  }

  const graph::Value& value(int id) const { return *sized_->values[id]; }

  void check_once() {
    plan::PlanExecutor& executor = *running_->executor;
    if (executor.is_capturing(how_))
      throw InputError(
          "its first call compares a plan with LibTorch, so make one before capturing");
    executor.synchronize(how_);
    const std::string fault = first_difference(state_.spec->stated);
    if (fault.empty()) {
      running_->is_unchecked = false;
    } else if (state_.withdraw(*running_)) {
      log(LogLevel::Warning,
          "the plan for a hot shape is dropped, since it differs from LibTorch in {}", fault);
      choose_plan();
    } else {
      throw Error("the plan differs from LibTorch on these inputs, first in {}", fault);
    }
  }

  const std::string& device_of(int root) const {
    return running_->executor->runtime_of(root).name();
  }

  Model::State& state_;
  plan::Invocation how_;
  const graph::Graph& graph_;
  std::shared_ptr<Model::State::Running> running_;
  std::shared_ptr<const plan::SizedProgram> sized_;
  std::shared_ptr<const Weights> weights_;
  std::vector<plan::Strided> inputs_;
};

/// The members of a report that only a model whose shapes vary has.
void add_shapes(Model::State& state, const Build& shown, Json& document) {
  const std::vector<graph::Size>& sizes = state.spec->graph().sizes;
  if (sizes.empty()) return;
  const auto named = [&](const Shape& values) {
    Json all = Json::object();
    for (size_t i = 0; i < values.size(); ++i) all[sizes[i].name] = values[i];
    return all;
  };
  for (const graph::Size& size : sizes)
    document["sizes"].push_back({{"name", size.name}, {"min", size.least}, {"max", size.most}});
  auto builds = state.builds();
  std::ranges::stable_sort(builds, {}, [](const auto& each) { return each->chosen.cut; });
  for (const auto& build : builds) {
    if (build->program.plan.machine != shown.program.plan.machine) continue;
    document["ranges"].push_back({{"from", build->chosen.cut},
                                  {"planned_at", named(typical_sizes(*build->program.graph))},
                                  {"plan", build->chosen.plan.name},
                                  {"seconds", build->chosen.cost.seconds},
                                  {"source", report::source_of(build->chosen.cost, build->origin)},
                                  {"shown", build.get() == &shown}});
  }
  document["shapes"] = Json::array();
  for (const auto& [entry, plan] : state.counted_shapes())
    document["shapes"].push_back({{"sizes", named(entry.sizes)},
                                  {"calls", entry.calls},
                                  {"hot", entry.is_hot},
                                  {"plan", plan}});
}

/// See `Model::report`.
Json report_of(Model::State& state) {
  const auto [build, running] = state.shown();
  Json document = report::document(
      {build->chosen, build->program, state.spec->config, build->origin, build->trials,
       running ? running->executor->own_operator_seconds() : std::map<int, double>()},
      running ? running->executor->latest_run() : std::vector<plan::StepTime>());
  document["runs"] = state.runs.load();
  document["is_local"] = running != nullptr;
  document["captured"] = state.was_captured();
  add_shapes(state, *build, document);
  return document;
}

}  // namespace

std::vector<OwnedTensor> Model::run(Tensors inputs) const {
  return publicly([&] { return Call(*state_, inputs).run(); });
}

std::vector<OwnedTensor> Model::run(Tensors inputs, const tc::Stream& stream) const {
  const plan::Invocation how{stream.handle, stream.allocate ? &stream.allocate : nullptr};
  return publicly([&] { return Call(*state_, inputs, how).run(); });
}

bool Model::takes(Tensors inputs) const { return complaint_about(inputs).empty(); }

std::string Model::complaint_about(Tensors inputs, bool minds_strides) const {
  return publicly([&]() -> std::string {
    state_->running();  // What goes wrong here is no fault of the inputs.
    try {
      const Call call(*state_, inputs);
      if (minds_strides) call.check_strides();
      return "";
    } catch (const InputError& error) {
      return error.what();
    }
  });
}

std::vector<Output> Model::outputs(Tensors inputs) const {
  if (state_->spec->graph().sizes.empty()) return outputs();
  return publicly([&] { return Call(*state_, inputs).outputs(); });
}

const std::vector<Output>& Model::outputs() const { return state_->outputs; }

const std::vector<int>& Model::written_inputs() const { return state_->written_inputs; }

std::vector<OwnedTensor> Model::weights() const { return state_->weights()->tensors; }

void Model::set_weights(Tensors weights) const {
  publicly([&] { state_->set_weights(borrowed_weights(state_->spec->graph(), weights)); });
}

std::string Model::first_difference(Tensors inputs, double atol, double rtol) const {
  return publicly([&] { return Call(*state_, inputs).first_difference({rtol, atol}); });
}

std::pair<double, double> Model::tolerances(int value, double largest) const {
  return publicly([&] {
    const Shape sizes = typical_sizes(state_->spec->graph());
    const auto running = state_->running({.sizes = sizes});
    const plan::Program& program = running->executor->program();
    const Tolerance tolerance =
        tolerances_of(with_graph_at(program, sizes), aten::LibTorch::open().precision(),
                      policy_for(state_->spec->stated))
            .at(value)
            .at_scale(largest);
    return std::pair(tolerance.absolute, tolerance.relative);
  });
}

std::string Model::graph() const { return state_->spec->graph_text; }
std::string Model::report() const { return to_text(report_of(*state_)); }
std::string Model::explain() const { return report::explain(report_of(*state_)); }

std::string Model::trace(bool measured) const {
  return report::trace(report_of(*state_), measured);
}

std::string Model::timeline(bool measured) const {
  return report::timeline(report_of(*state_), measured);
}

Model compile(const std::string& graph, Tensors weights, const std::string& config,
              const Settings& settings, const Watcher& watcher) {
  return publicly([&] {
    const auto spec = ModelSpec::of_capture(graph, with_mapped_weights(config, weights));
    const auto state =
        std::make_shared<Model::State>(spec, borrowed_weights(spec->graph(), weights), settings);
    state->provide(spec->target, watcher, true);
    return Model(state);
  });
}

std::string query(const std::string& graph, const std::string& config, const Settings& settings) {
  return publicly([&] {
    const auto spec = ModelSpec::of_capture(graph, config);
    const Answer answer = PlanProvider(spec, spec->target, settings).look_up().front();
    const std::string& stored = answer.winner.plan;
    return to_text(
        Json{{"found", answer.cached},
             {"confirmed", answer.winner.confirmed},
             {"provisional", answer.winner.provisional},
             {"stale", answer.stale},
             {"seconds", answer.winner.seconds},
             {"hardware", answer.hardware.backend.empty() ? "" : answer.hardware.describe()},
             {"miss", answer.miss},
             {"plan", stored.empty() ? Json() : parse_json(stored, "the plan")["plan"]}});
  });
}

}  // namespace tuneyard::tt
