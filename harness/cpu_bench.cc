#include <dlfcn.h>

#include <cstring>
#include <map>

#include "harness/bench.h"
#include "harness/output_ring.h"
#include "harness/roofline.h"
#include "kernels/cpu/module.h"
#include "support/clock.h"
#include "support/dynamic_library.h"

namespace tuneyard {
namespace {

/// A library that a candidate brought in, such as OpenMP's, may have threads running in it.
void keep_all_loaded_but(const Path& binary) {
  for (const Path& name : loaded_libraries()) {
    if (name != binary) dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

class CpuBench final : public Bench {
 public:
  explicit CpuBench(bool is_for_template) : is_for_template_(is_for_template) {}

  TrialMemory& memory() override { return host_memory(); }

  void load(const Path& binary) override {
    module_ = std::make_unique<cpu::Module>(binary);
    if (is_for_template_) keep_all_loaded_but(binary);
    if (scratch_ && scratch_->size() == module_->scratch_bytes()) return;
    scratch_.reset();
    scratch_ =
        std::make_unique<GuardedMemory>(module_->scratch_bytes(), GuardedMemory::Fit::Aligned);
    // Or the first call's page faults would use up the time for warming.
    poison_scratch();
  }

  void poison(Fixture& fixture) override {
    fixture.poison();
    poison_scratch();
  }

  double run(Fixture& fixture) override {
    const double start = monotonic_seconds();
    call(fixture.arguments());
    return monotonic_seconds() - start;
  }

  Measurement sample(Fixture& fixture, const SamplingPlan& plan, Timing timing) override {
    TimedCall timed{[&] { call(fixture.arguments()); }, fixture.restorer(), module_->threads(),
                    is_for_template_};
    if (plan.rotates_outputs) {
      OutputRing& ring = rings_.try_emplace(&fixture, fixture).first->second;
      timed.call = [this, &ring] { call(ring.next()); };
    }
    return take_samples(timed, pool_, plan, flusher_for(timing));
  }

  Measurement roofline(Fixture& fixture, const SamplingPlan& plan, Timing timing) override {
    return time_roofline(fixture, pool_, plan, flusher_for(timing));
  }

  bool has_kept_to_its_scratch() const override { return scratch_->is_slack_intact(); }

 private:
  CacheFlusher* flusher_for(Timing timing) {
    if (timing == Timing::Warm) return nullptr;
    if (!flusher_) flusher_ = std::make_unique<CacheFlusher>();
    return flusher_.get();
  }

  void poison_scratch() { std::memset(scratch_->data(), 0xFF, scratch_->size()); }

  void call(const std::vector<void*>& arguments) {
    if (const auto tensor = module_->run(arguments.data(), scratch_->data(), pool_)) fault = tensor;
  }

  bool is_for_template_;
  std::unique_ptr<cpu::Module> module_;
  std::unique_ptr<GuardedMemory> scratch_;
  std::unique_ptr<CacheFlusher> flusher_;
  std::map<const Fixture*, OutputRing> rings_;
  cpu::ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Bench> make_cpu_bench(const templates::Template* bound) {
  return std::make_unique<CpuBench>(bound != nullptr);
}

}  // namespace tuneyard
