#include <algorithm>

#include "harness/bench.h"
#include "harness/gpu_instruments.h"
#include "harness/gpu_sampler.h"
#include "kernels/gpu/module.h"
#include "kernels/template/gpu_module.h"

namespace tuneyard {
namespace {

class GpuBench final : public Bench {
 public:
  GpuBench(const Kernel& kernel, const templates::Template* bound, const gpu::Gpu& gpu,
           const Path& instruments)
      : kernel_(kernel),
        template_(bound),
        instruments_(gpu, instruments),
        memory_(make_gpu_memory(instruments_)),
        sampler_(instruments_) {}

  TrialMemory& memory() override { return *memory_; }

  void load(const Path& binary) override {
    if (template_ != nullptr) {
      own_module_.emplace(instruments_.context(), binary, *template_, kernel_);
    } else {
      module_.emplace(instruments_.context(), binary);
    }
    const int64_t bytes = module_ ? module_->scratch_bytes() : 0;
    if (scratch_ && scratch_->count() == bytes) return;
    scratch_.reset();
    scratch_ = memory_->allocate({"scratch", ScalarType::UInt8, {bytes}, {1}},
                                 GuardedMemory::Fit::Aligned);
  }

  void poison(Fixture& fixture) override {
    fixture.poison();
    scratch_->fill(0xFF);
  }

  double run(Fixture& fixture) override {
    const double seconds = sampler_.time_once(call_on(fixture));
    finish();
    return seconds;
  }

  Measurement sample(Fixture& fixture, const SamplingPlan& plan, Timing timing) override {
    const auto samples = sampler_.take_samples(
        {call_on(fixture), fixture.restorer(), module_ ? module_->launch_count() : 1}, plan,
        timing);
    finish();
    return samples.value_or(Measurement());
  }

  bool has_kept_to_its_scratch() const override { return scratch_->are_margins_intact(); }

 private:
  std::function<void()> call_on(const Fixture& fixture) {
    if (own_module_) {
      return own_module_->bind(fixture.arguments(),
                               [&](int tensor) { return fixture.tensor(tensor).on_host(); });
    }
    std::vector<void*> arguments = fixture.arguments();
    std::ranges::transform(fixture.numbers(), arguments.begin() + kernel_.input_count,
                           gpu::by_value);
    return [this, arguments] { module_->enqueue(arguments, scratch_->data()); };
  }

  void finish() {
    if (const auto tensor = module_ ? module_->finish() : std::nullopt) fault = tensor;
  }

  const Kernel& kernel_;
  const templates::Template* template_;
  GpuInstruments instruments_;
  std::unique_ptr<TrialMemory> memory_;
  GpuSampler sampler_;
  std::optional<gpu::Module> module_;
  std::optional<templates::GpuModule> own_module_;  // Instead, for a template.
  std::unique_ptr<TrialTensor> scratch_;
};

}  // namespace

std::unique_ptr<Bench> make_gpu_bench(const Kernel& kernel, const templates::Template* bound,
                                      const gpu::Gpu& gpu, const Path& instruments) {
  return std::make_unique<GpuBench>(kernel, bound, gpu, instruments);
}

}  // namespace tuneyard
