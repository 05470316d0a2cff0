#include "tuneyard/template.h"

#include <cstring>
#include <mutex>

#include "executor/kernel_executor.h"
#include "ir/template/contents.h"
#include "kernels/cpu/host_threads.h"
#include "kernels/cpu/module.h"
#include "kernels/template/gpu_module.h"
#include "kinds/template/template_tunable.h"
#include "runtime/api/background.h"
#include "runtime/api/call_context.h"
#include "runtime/api/dlpack.h"
#include "runtime/api/errors.h"
#include "support/fork.h"
#include "tunable/options_json.h"

namespace tuneyard::tc {

/// It is never destroyed, since a graph, a queued call or OpenMP's threads may still be in its
/// code.
class TemplateExecutor::State {
 public:
  State(std::shared_ptr<const TemplateTunable> tunable, const LocalDevice& device, DLDevice place,
        const Path& binary, Options options, Provenance provenance)
      : tunable_(std::move(tunable)),
        place_(place),
        options_(std::move(options)),
        provenance_(std::move(provenance)) {
    if (!device.gpu) {
      cpu_module_.emplace(binary);
      return;
    }
    context_ = device.gpu->attach();
    const gpu::ContextScope scope(*context_, nullptr);
    gpu_module_.emplace(*context_, binary, bound(), interface());
  }

  const templates::Template& bound() const { return tunable_->bound(); }
  DLDevice place() const { return place_; }
  const Options& options() const { return options_; }
  const Provenance& provenance() const { return provenance_; }

  void call(Tensors given, void* stream) {
    const std::vector<templates::Argument>& declared = bound().arguments;
    if (given.size() != declared.size())
      throw InputError("{} takes {} arguments, but was given {}", interface().name, declared.size(),
                       given.size());
    std::vector<Argument> arguments(given.size());
    std::vector<int64_t> scalars(given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      const int id = declared[i].tensor;
      const Argument view = view_of(given[i], declared[i].name, place_);
      arguments[id] = declared[i].shape ? array(view, id) : scalar(view, declared[i], scalars[id]);
    }
    check_forms(interface(), arguments);
    check_overlaps(interface(), arguments);
    std::vector<void*> addresses(arguments.size());
    std::ranges::transform(arguments, addresses.begin(), &Argument::data);
    if (cpu_module_) {
      cpu_module_->run(addresses.data(), nullptr, cpu::run_on_host_threads, nullptr);
      return;
    }
    if (fork_depth() != depth_) throw Error("a GPU cannot be used after a fork; spawn instead");
    const std::lock_guard lock(turn_);
    const gpu::ContextScope scope(*context_, stream);
    gpu_module_->bind(std::move(addresses), [&](int id) { return arguments[id].data; })();
  }

 private:
  const Kernel& interface() const { return tunable_->analysis().kernel; }

  /// As its trials had it.
  Argument array(const Argument& given, int id) const {
    constexpr int64_t kAlignment = 64;
    const TensorInfo& info = interface().tensors[id];
    if (context_ && !given.is_on_gpu)
      throw InputError("'{}' is on cpu, but must be on {}", info.name, describe(place_));
    if (std::ranges::equal(given.shape, info.shape) &&
        !(given.has_strides_of(info) && given.is_aligned_to(kAlignment)))
      throw InputError("'{}' must be dense, and start on a multiple of {} bytes", info.name,
                       kAlignment);
    return given;
  }

  Argument scalar(const Argument& given, const templates::Argument& declared,
                  int64_t& place) const {
    const TensorInfo& info = interface().tensors[declared.tensor];
    if (!given.shape.empty() || given.is_on_gpu || given.data == nullptr)
      throw InputError("'{}' must be a number", info.name);
    const Scalar value = converted(given, info);
    if (const auto& formula = declared.start.formula; formula && !is_float(info.type)) {
      if (const Scalar stated = templates::element_of(*formula, 0, info.type);
          value.integer != stated.integer)
        throw InputError("'{}' is {}, but the template was compiled for {}", info.name,
                         value.integer, stated.integer);
    }
    store_scalar(&place, info.type, value);
    return {.type = info.type, .data = reinterpret_cast<std::byte*>(&place)};
  }

  std::shared_ptr<const TemplateTunable> tunable_;
  DLDevice place_;
  Options options_;
  Provenance provenance_;
  int depth_ = fork_depth();
  std::mutex turn_;
  std::optional<cpu::Module> cpu_module_;
  std::unique_ptr<gpu::Context> context_;
  std::optional<templates::GpuModule> gpu_module_;
};

namespace {

std::shared_ptr<const TemplateTunable> read_template(const std::string& file,
                                                     const TemplateCase& wanted) {
  Workload workload = read_workload(file);
  workload.sizes = wanted.sizes;
  workload.scalars = wanted.scalars;
  auto tunable = std::dynamic_pointer_cast<const TemplateTunable>(make_tunable(workload));
  if (!tunable) throw InputError("{} is no template; those end in .toml or .json", file);
  return tunable;
}

/// With the options, but not yet the code.
std::pair<Options, Provenance> choose(const TemplateTunable& tunable, const CallContext& context,
                                      const Settings& settings, const Watcher& watcher) {
  const HardwareClass& hardware = context.device.hardware;
  const TieredLookup found =
      context.finder->find(tunable.key(context.device, Timing::Warm), *tunable.space(hardware));
  Provenance provenance{.origin = found.record ? found.answer.origin() : "default",
                        .tier = std::string(name_of(found.tier)),
                        .seconds = found.answer.winner.seconds,
                        .hardware = hardware.describe()};
  const std::string policy = policy_of(settings);
  if (!found.record && policy == "error")
    throw CacheMiss(fmt::format("{} has no winner on {}: {}", tunable.title(), hardware.describe(),
                                found.answer.miss));
  JobRequest request = context.request_for(tunable.workload(), settings.level);
  const bool may_search = !found.settles(request) && !found.answer.winner.is_complete();
  request.budget = tunable.stated_budget().value_or(request.budget);
  if (may_search && policy == "background") {
    keep_trying([client = context.client, request] {
      detach_job(client, request);
      return true;
    });
  }
  if (!may_search || (!policy.empty() && policy != "tune"))
    return {found.answer.winner.options, provenance};
  bool was_stopped = false;
  const std::vector<Answer> answers = run_watched(context.client, request, watcher, was_stopped);
  if (was_stopped) throw Interrupted("the search was interrupted");
  const Answer& answer = answers.front();
  if (!answer.error.empty()) throw Error("{}", answer.error);
  return {answer.winner.options,
          {.origin = "tuned",
           .tier = "coordinator",
           .trials = answer.trials,
           .seconds = answer.winner.seconds,
           .hardware = hardware.describe()}};
}

struct KeptTemplates {
  std::mutex mutex;
  std::vector<std::shared_ptr<TemplateExecutor::State>> all;
};

}  // namespace

TemplateExecutor compile_template(const std::string& file, const TemplateCase& wanted,
                                  const Settings& settings, const Watcher& watcher) {
  return publicly([&] {
    const auto tunable = read_template(file, wanted);
    const DLDevice place = device_named(wanted.device);
    CallContext context(settings, place);
    const auto mapper = tunable->mapper(context.device.hardware);
    const std::shared_ptr toolchain = context.toolchain->for_template(tunable->bound());
    context.device.set_version(kHeaders, toolchain->headers());
    auto [options, provenance] = choose(*tunable, context, settings, watcher);
    provenance.code = mapper->generate(mapper->space().point_of(options));
    const Compile build = make_compile(toolchain, context.client.cache.binaries());
    const Path binary = build(provenance.code);
    const auto state = std::make_shared<TemplateExecutor::State>(
        tunable, context.device, place, binary, std::move(options), std::move(provenance));
    auto& kept = of_this_process<KeptTemplates>();
    const std::lock_guard lock(kept.mutex);
    return TemplateExecutor(kept.all.emplace_back(state));
  });
}

DLDevice TemplateExecutor::device() const { return state_->place(); }
Provenance TemplateExecutor::provenance() const { return state_->provenance(); }
std::string TemplateExecutor::configuration() const { return to_json(state_->options()).dump(); }

std::vector<int> TemplateExecutor::written() const {
  std::vector<int> places;
  for (int place = 0; const templates::Argument& each : state_->bound().arguments) {
    if (each.access != templates::Argument::Access::In) places.push_back(place);
    ++place;
  }
  return places;
}

void TemplateExecutor::run(Tensors arguments, void* stream) const {
  publicly([&] { state_->call(arguments, stream); });
}

}  // namespace tuneyard::tc
