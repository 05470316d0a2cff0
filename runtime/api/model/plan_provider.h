// Finds a model's plans: from the caches, from the fleet, or without measuring.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/binary_cache.h"
#include "runtime/api/call_context.h"
#include "runtime/api/model/spec.h"

namespace tuneyard::tt {

/// Gives `build` its code, from the compilers of this machine. Throws Error.
void compile_kernels(Build& build, const ClientSettings& client);

/// For one thread at a time. Its functions throw Error.
class PlanProvider {
 public:
  /// For the fleet's devices that `target` matches, or if it is empty for this machine.
  PlanProvider(std::shared_ptr<const ModelSpec> spec, std::string target,
               const tc::Settings& settings);

  /// One for each hardware class. It never measures.
  std::vector<Answer> look_up() const;

  /// At least one, with one for each range of sizes, as `on_cache_miss` says.
  std::vector<Build> provide(const tc::Watcher& watcher);
  /// Whether `provide` has left a search to the background.
  bool awaits_winner() const { return awaits_winner_; }
  /// Whether it has left one for when the model has been called often.
  bool awaits_heat() const { return awaits_heat_; }
  /// Whether searches that nobody waits for are welcome: there is a coordinator, or they were asked
  /// for.
  static bool may_tune_in_background(const ModelSpec& spec, const tc::Settings& settings);
  /// Submits that search the first time. Gives the winners once it has ended.
  std::optional<std::vector<Build>> poll();

 private:
  void survey_machine();
  std::vector<Build> builds_for(const std::vector<Answer>& answers) const;
  /// Throws InputError if the stored plans do not fit the graph.
  std::vector<Build> stored_builds(const Answer& answer, plan::Lowerings& lowerings) const;
  /// False if it had to give some regions of `build.chosen` the default options instead.
  bool provide_triton_kernels(Build& build, const BinaryCache& cache) const;
  /// Into `cache`: from the kernel's own winner, else by compiling. Throws Error.
  void fetch_triton_kernel(const Analysis& analysis, const Options& options,
                           const HardwareClass& hardware, const BinaryCache& cache) const;
  plan::ChosenPlan plan_unmeasured(const Answer& answer, std::shared_ptr<const graph::Graph> graph,
                                   std::string& origin) const;

  std::shared_ptr<const ModelSpec> spec_;
  std::string target_;
  std::string policy_;
  tc::CallContext context_;
  plan::PlanConfig config_;
  Device device_;  // Here, the one under whose class the plan is filed.
  JobRequest request_;
  bool awaits_winner_ = false;
  bool awaits_heat_ = false;
  bool has_submitted_ = false;
};

}  // namespace tuneyard::tt
