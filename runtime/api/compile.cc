// Compile calls: from a caller's options, or the caches' winner, to code.
#include <algorithm>

#include "kernels/triton/compiler.h"
#include "runtime/api/background.h"
#include "runtime/api/call_context.h"
#include "runtime/api/errors.h"
#include "runtime/api/executor.h"
#include "runtime/api/options.h"
#include "runtime/api/tuned_sizes.h"
#include "runtime/client/winner_binary.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard::tc {
namespace {

/// What "best" stands for.
struct Best {
  Point point;
  std::string origin = "given";
  Tier tier = Tier::None;
  int64_t trials = 0;
  double seconds = 0;
  std::optional<WinnerRecord> record;  ///< Of that very point.

  static Best of(const TieredLookup& found, const Space& space) {
    const Answer& answer = found.answer;
    if (found.record) {
      return {space.point_of(answer.winner.options),
              answer.origin(),
              found.tier,
              0,
              answer.winner.seconds,
              found.record};
    }
    if (found.neighbour) return {space.adapt(found.neighbour->winner.options), "adapted"};
    return {space.default_point(), "default"};
  }
};

/// One compile call. It outlives the call if a winner is awaited in the background.
class Compilation {
 public:
  Compilation(Problem problem, MappingOptions options, const Settings& settings)
      : problem_(std::move(problem)),
        options_(std::move(options)),
        context_(settings, problem_.place),
        mapper_(make_mapper(problem_.analysis.kernel, context_.device.hardware)),
        request_(context_.request_for(problem_.workload, settings.level)) {}

  TieredLookup find() const {
    return context_.finder->find(context_.key_of(problem_.analysis), space());
  }

  Best choose(const std::string& policy, const Watcher& watcher) {
    if (options_.preset() != "best") return {};
    const TieredLookup found = find();
    if (!found.record && policy == "error") {
      throw CacheMiss(fmt::format("{} has no winner on {}: {}", title(),
                                  context_.device.hardware.describe(), found.answer.miss));
    }
    const bool may_search = !found.settles(request_) && !found.answer.winner.is_complete();
    if (may_search && policy == "tune") return search(watcher);
    awaits_winner_ = may_search && policy == "background";
    return Best::of(found, space());
  }

  Provenance generate(const Best& best) const {
    const Resolved resolved = resolve_options(options_, *mapper_, best.point);
    if (resolved.is_adapted)
      log(LogLevel::Warning, "these options are not legal for {}; using the nearest", title());
    return {exactly(space().options_at(resolved.point)),
            resolved.is_adapted ? "adapted" : best.origin,
            std::string(name_of(best.tier)),
            best.trials,
            resolved.point == best.point ? best.seconds : 0,
            context_.device.hardware.describe(),
            mapper_->generate(resolved.point)};
  }

  std::shared_ptr<Executor::State> build(const Best& best) {
    for (const std::string& warning : problem_.analysis.warnings)
      write_log(LogLevel::Warning, replace_all(warning, " warning: ", " "));
    const Compile builder = make_compile(context_.toolchain, context_.client.cache.binaries());
    try {
      return std::make_shared<Executor::State>(problem_, context_.device, builder,
                                               codes_around(best));
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      if (!is_of_triton(best)) throw;
      warn_of_unusable_winner(title(), error);
    }
    return std::make_shared<Executor::State>(
        problem_, context_.device, builder,
        Codes{{0, generate({space().default_point(), "default"})}});
  }

  bool awaits_winner() const { return awaits_winner_; }

  /// Submits the search the first time. True once there is nothing left to wait for.
  bool try_to_improve(const std::weak_ptr<Executor::State>& executor) {
    if (!std::exchange(has_submitted_, true)) detach_job(context_.client, request_);
    if (executor.expired()) return true;
    const TieredLookup found = find();
    if (!found.record || !found.answer.winner.is_complete()) return false;
    if (const auto state = executor.lock()) state->succeed(codes_around(Best::of(found, space())));
    return true;
  }

 private:
  using Codes = Executor::State::Codes;

  const Space& space() const { return mapper_->space(); }
  std::string title() const { return problem_.title(); }

  bool is_of_triton(const Best& best) const {
    return !best.point.empty() && triton::is_chosen_by(space().options_at(best.point));
  }

  const BinaryCache& binaries() {
    return binaries_ ? *binaries_ : binaries_.emplace(context_.client.cache.binaries());
  }

  /// As `generate`, with the winner's binary put where the builder will find it.
  Provenance prepare(const Best& best) {
    if (best.record && is_of_triton(best))
      adopt_binary(*best.record, mapper_->generate(best.point), *context_.toolchain, binaries());
    return generate(best);
  }

  /// For each of the other sizes that have a winner, by their product.
  Codes codes_of_other_sizes() {
    Codes codes;
    const Key own = context_.key_of(problem_.analysis);
    for (const auto& [size, key] : other_tuned_sizes(problem_.analysis.kernel, own,
                                                     context_.finder->winners_of(own.structure))) {
      const TieredLookup found = context_.finder->find(key, space());
      if (!found.record) continue;
      try {
        Provenance provenance = prepare(Best::of(found, space()));
        binaries().get(*context_.toolchain, provenance.code).path();
        codes[size] = std::move(provenance);
      } catch (const Error& error) {
        log(LogLevel::Warning, "the winner of {} cannot be used: {}", found.record->title,
            error.what());
      }
    }
    return codes;
  }

  /// `best` is for the problem's own sizes. Neighbours with the same code share a range.
  Codes codes_around(const Best& best) {
    const auto& bounded = problem_.analysis.kernel.bounded;
    if (!bounded || options_.preset() != "best") return {{0, prepare(best)}};
    Codes by_size = codes_of_other_sizes();
    const int64_t typical = product(bounded->typical_sizes());
    const bool is_tuned = best.record || best.origin == "tuned";
    if (is_tuned || by_size.empty()) by_size[typical] = prepare(best);
    Codes codes;
    for (int64_t below = 0; const auto& [size, provenance] : by_size) {
      if (codes.empty() || codes.rbegin()->second.code != provenance.code) {
        codes[codes.empty() ? 0 : cut_between(below, size)] = provenance;
      } else if (size == typical) {
        codes.rbegin()->second = provenance;
      }
      below = size;
    }
    if (!by_size.contains(typical)) {
      Provenance& nearest = std::prev(codes.upper_bound(typical))->second;
      nearest.origin = "adapted";
      nearest.seconds = 0;
    }
    return codes;
  }

  Answer search(Workload workload, const Budget& budget, const Watcher& watcher) const {
    JobRequest request = request_;
    request.workload = std::move(workload);
    request.budget = budget;
    bool was_stopped = false;
    const std::vector<Answer> answers = run_watched(context_.client, request, watcher, was_stopped);
    if (was_stopped) throw Interrupted("the search was interrupted");
    return answers.front();
  }

  /// Its failure costs only a range.
  Answer search_other(Workload workload, const Budget& budget, const Watcher& watcher) const {
    try {
      return search(std::move(workload), budget, watcher);
    } catch (const Error& error) {
      Answer failed;
      failed.error = error.what();
      return failed;
    }
  }

  Best search(const Watcher& watcher) const {
    SizeSearch sizes(problem_, request_.budget);
    const Answer answer = search(problem_.workload, sizes.own_budget(), watcher);
    if (!answer.error.empty()) throw Error("{}", answer.error);
    Best best{space().adapt(answer.winner.options), "tuned", Tier::Coordinator, answer.trials,
              answer.winner.seconds};
    for (auto next = sizes.next(answer.winner.options); next;) {
      const Answer other = search_other(std::move(*next), sizes.other_budget(), watcher);
      if (!other.error.empty())
        log(LogLevel::Warning, "{} has no winner at another size: {}", title(), other.error);
      best.trials += other.trials;
      next = sizes.next(other.error.empty() ? std::optional(other.winner.options) : std::nullopt);
    }
    if (!is_of_triton(best)) return best;
    // An answer has no binary.
    context_.finder->forget(context_.key_of(problem_.analysis));
    if (TieredLookup found = find(); found.answer.winner.options == answer.winner.options)
      best.record = std::move(found.record);
    return best;
  }

  Problem problem_;
  MappingOptions options_;
  CallContext context_;
  std::unique_ptr<Mapper> mapper_;
  JobRequest request_;
  std::optional<BinaryCache> binaries_;
  bool awaits_winner_ = false;
  bool has_submitted_ = false;
};

std::string emit_for_absent(const Problem& problem, const MappingOptions& options,
                            const std::string& architecture, const Settings& settings) {
  const std::optional<gpu::Target> typical = gpu::Target::typical(architecture);
  if (!typical) throw InputError("'{}' is no GPU's architecture that Tuneyard knows", architecture);
  Device device{typical->hardware()};
  std::shared_ptr<WinnerFinder> finder;
  if (options.preset() == "best") {
    finder = CallContext(settings, {kDLCPU, 0}).finder;
    const std::vector<Device> tuned = finder->devices_with_winners(problem.analysis, Timing::Warm);
    const auto found =
        std::ranges::find_if(tuned, [&](const Device& each) { return each.matches(architecture); });
    if (found != tuned.end()) device = *found;
  }
  const auto mapper = make_mapper(problem.analysis.kernel, device.hardware);
  const Space& space = mapper->space();
  const TieredLookup found =
      finder ? finder->find(Key::of(problem.analysis, device, Timing::Warm), space)
             : TieredLookup();
  return mapper->generate(resolve_options(options, *mapper, Best::of(found, space).point).point);
}

}  // namespace

Executor compile(const std::string& source, const std::string& entry, Tensors inputs,
                 const MappingOptions& options, const Settings& settings, const Watcher& watcher) {
  return publicly([&] {
    const auto call =
        std::make_shared<Compilation>(Problem(source, entry, inputs), options, settings);
    const auto state = call->build(call->choose(policy_of(settings), watcher));
    if (call->awaits_winner())
      keep_trying(
          [call, executor = std::weak_ptr(state)] { return call->try_to_improve(executor); });
    return Executor(state, {source, entry, settings});
  });
}

std::string emit(const std::string& source, const std::string& entry, Tensors inputs,
                 const MappingOptions& options, const std::string& target,
                 const Settings& settings) {
  return publicly([&] {
    Problem problem(source, entry, inputs);
    if (!target.empty()) return emit_for_absent(problem, options, target, settings);
    Compilation call(std::move(problem), options, settings);
    return call.generate(call.choose("default", {})).code;
  });
}

}  // namespace tuneyard::tc
