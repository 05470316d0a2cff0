#include <cstring>

#include "kernels/cpu/module.h"
#include "support/clock.h"
#include "worker/bench.h"

namespace tuneyard {
namespace {

class CpuBench final : public Bench {
 public:
  void load(const Path& binary) override {
    module_ = std::make_unique<cpu::Module>(binary);
    if (scratch_ && scratch_->size() == module_->scratch_bytes()) return;
    scratch_.reset();
    scratch_ =
        std::make_unique<GuardedMemory>(module_->scratch_bytes(), GuardedMemory::Fit::Aligned);
  }

  void poison(Fixture& fixture) override {
    fixture.poison();
    std::memset(scratch_->data(), 0xFF, scratch_->size());
  }

  double run(Fixture& fixture) override {
    const double start = monotonic_seconds();
    call(fixture);
    return monotonic_seconds() - start;
  }

  std::vector<double> sample(Fixture& fixture, const SamplingPlan& plan, Timing timing) override {
    if (timing == Timing::Cold && !flusher_) flusher_ = std::make_unique<CacheFlusher>();
    return take_samples([&] { call(fixture); }, pool_, module_->threads(), plan,
                        timing == Timing::Cold ? flusher_.get() : nullptr);
  }

  std::optional<std::string> collect(Fixture& /*fixture*/) override { return std::nullopt; }

 private:
  void call(Fixture& fixture) {
    if (const auto tensor = module_->run(fixture.arguments(), scratch_->data(), pool_))
      fault = tensor;
  }

  std::unique_ptr<cpu::Module> module_;
  std::unique_ptr<GuardedMemory> scratch_;
  std::unique_ptr<CacheFlusher> flusher_;
  cpu::ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Bench> make_cpu_bench() { return std::make_unique<CpuBench>(); }

}  // namespace tuneyard
