#include <nlohmann/json.hpp>

#include "runtime/api/errors.h"
#include "runtime/api/model/plan_provider.h"
#include "runtime/api/model/state.h"
#include "runtime/api/model/tensors.h"
#include "runtime/report/report.h"
#include "tuneyard/streaming.h"

namespace tuneyard::tt {
namespace {

using tc::publicly;

std::optional<std::string> fault_in(Tensors inputs, const plan::PlanExecutor& executor) {
  const graph::Graph& graph = *executor.program().graph;
  if (inputs.size() != graph.inputs.size())
    return fmt::format("expected {} inputs, but received {}", graph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const graph::Value& value = graph.values[graph.inputs[i]];
    if (auto fault = mismatch(inputs[i], value, executor.runtime_of(graph.inputs[i]).name()))
      return fmt::format("for the input '{}', {}", value.name, *fault);
  }
  return std::nullopt;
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

/// By value, under the present settings of LibTorch.
std::vector<TolerancePolicy> policies_for(const plan::Program& program,
                                          const StatedTolerance& stated) {
  return plan::tolerances_of(program, aten::LibTorch::open().precision(),
                             {.is_on_users_data = true, .stated = stated});
}

/// One call's hold on a model, which another thread may be changing.
class Call {
 public:
  Call(Model::State& state, Tensors inputs, plan::Invocation how = {})
      : state_(state),
        how_(std::move(how)),
        graph_(state.spec->graph()),
        running_(state.running(how_)),
        weights_(state.weights()),
        inputs_(inputs.size()) {
    if (const auto fault = fault_in(inputs, *running_->executor)) throw InputError("{}", *fault);
    for (size_t i = 0; i < inputs.size(); ++i) inputs_[i] = strided(inputs[i]);
  }

  std::string first_difference(const StatedTolerance& stated) const {
    return plan::first_difference(*running_->executor, aten::LibTorch::open(), inputs_,
                                  views_of(*weights_),
                                  policies_for(running_->executor->program(), stated));
  }

  std::vector<OwnedTensor> run() const {
    const std::map<int, plan::Strided> given =
        graph_.writes.empty() ? std::map<int, plan::Strided>() : by_root();
    check_writes(graph_, given);
    if (running_->is_unchecked) check_once();
    const std::shared_ptr<void> entered = running_->executor->enter_stream(how_);
    std::vector<plan::Memory> memory = running_->executor->run(inputs_, how_);
    for (const graph::Graph::Write& write : graph_.writes) {
      const graph::Value& from = graph_.values[write.from];
      const int root = graph_.root_of(write.from);
      std::byte* data =
          memory[std::ranges::find(graph_.results, root) - graph_.results.begin()].data;
      if (from.bytes() == 0) continue;
      aten::LibTorch::open().copy(
          from, {data + from.offset * from.element_bytes, from.strides, device_of(root)},
          given.at(write.to));
    }
    std::vector<OwnedTensor> results(memory.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const int root = graph_.results[i];
      results[i] = owned(graph_.values[root], std::move(memory[i]), device_of(root));
    }
    ++state_.runs;
    return results;
  }

 private:
  void check_once() const {
    plan::PlanExecutor& executor = *running_->executor;
    if (executor.is_capturing(how_))
      throw InputError(
          "its first call compares a plan with LibTorch, so make one before capturing");
    executor.synchronize(how_);
    const std::string fault = first_difference(state_.spec->stated);
    if (!fault.empty())
      throw Error("the plan differs from LibTorch on these inputs, first in {}", fault);
    running_->is_unchecked = false;
  }

  const std::string& device_of(int root) const {
    return running_->executor->runtime_of(root).name();
  }

  std::map<int, plan::Strided> by_root() const {
    std::map<int, plan::Strided> given;
    for (size_t i = 0; i < inputs_.size(); ++i) given[graph_.inputs[i]] = inputs_[i];
    for (size_t i = 0; i < weights_->size(); ++i)
      given[graph_.weights[i]] = strided((*weights_)[i]);
    return given;
  }

  Model::State& state_;
  plan::Invocation how_;
  const graph::Graph& graph_;
  std::shared_ptr<Model::State::Running> running_;
  std::shared_ptr<const std::vector<OwnedTensor>> weights_;
  std::vector<plan::Strided> inputs_;
};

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

bool Model::takes(Tensors inputs) const {
  return publicly([&] { return !fault_in(inputs, *state_->running()->executor); });
}

const std::vector<Output>& Model::outputs() const { return state_->outputs; }

const std::vector<int>& Model::written_inputs() const { return state_->written_inputs; }

std::vector<OwnedTensor> Model::weights() const { return *state_->weights(); }

void Model::set_weights(Tensors weights) const {
  publicly([&] { state_->set_weights(borrowed_weights(state_->spec->graph(), weights)); });
}

std::string Model::first_difference(Tensors inputs, double atol, double rtol) const {
  return publicly([&] { return Call(*state_, inputs).first_difference({rtol, atol}); });
}

std::pair<double, double> Model::tolerances(int value, double largest) const {
  return publicly([&] {
    const auto running = state_->running({});
    const Tolerance tolerance = policies_for(running->executor->program(), state_->spec->stated)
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
