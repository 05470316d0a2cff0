#include <algorithm>
#include <cstring>
#include <map>

#include "kernels/gpu/module.h"
#include "kernels/template/gpu_module.h"
#include "worker/bench.h"
#include "worker/gpu_sampler.h"

namespace tuneyard {
namespace {

/// As a float, NaN: a stray read spoils the result, and a stray write shows.
constexpr uint8_t kPattern = 0xFF;
/// Keeps the alignment that the driver gives.
constexpr int64_t kMargin = 4096;

/// Memory on the device, perhaps between two margins. A GPU's pages are too large to guard with.
class DeviceMemory {
 public:
  DeviceMemory(gpu::Context& context, int64_t bytes, int64_t margin)
      : context_(context),
        bytes_(bytes),
        margin_(margin),
        whole_(context.allocate(bytes + 2 * margin)) {
    context.fill(whole_.get(), kPattern, bytes + 2 * margin);
  }

  void* data() const { return static_cast<char*>(whole_.get()) + margin_; }
  int64_t size() const { return bytes_; }

  bool are_margins_intact() const {
    std::vector<uint8_t> seen(2 * margin_);
    if (seen.empty()) return true;
    context_.download(seen.data(), whole_.get(), margin_);
    context_.download(seen.data() + margin_, static_cast<char*>(data()) + bytes_, margin_);
    return std::ranges::count(seen, kPattern) == std::ssize(seen);
  }

 private:
  gpu::Context& context_;
  int64_t bytes_;
  int64_t margin_;
  gpu::Handle whole_;
};

class GpuBench final : public Bench {
 public:
  GpuBench(const Analysis& analysis, const gpu::Gpu& gpu, const Path& instruments)
      : kernel_(analysis.kernel),
        template_(analysis.user_template.get()),
        context_(gpu.open()),
        sampler_(*context_, gpu, instruments) {}

  void load(const Path& binary) override {
    if (template_ != nullptr) {
      own_module_.emplace(*context_, binary, *template_, kernel_);
    } else {
      module_.emplace(*context_, binary);
    }
    const int64_t bytes = module_ ? module_->scratch_bytes() : 0;
    if (!scratch_ || scratch_->size() != bytes) scratch_.emplace(*context_, bytes, kMargin);
  }

  void poison(Fixture& fixture) override {
    fixture.poison();
    const std::vector<DeviceMemory>& tensors = copy_of(fixture);
    for (int id = kernel_.input_count; id < kernel_.argument_count(); ++id)
      context_->upload(tensors[id].data(), fixture.arguments()[id], tensors[id].size());
    if (scratch_->size() > 0) context_->fill(scratch_->data(), kPattern, scratch_->size());
  }

  double run(Fixture& fixture) override {
    const double seconds = sampler_.time_once(call_on(fixture));
    finish();
    return seconds;
  }

  std::vector<double> sample(Fixture& fixture, const SamplingPlan& plan, Timing timing) override {
    Subject subject{call_on(fixture)};
    if (const std::vector<int> changed = fixture.changed_inputs(); !changed.empty()) {
      subject.restore = [this, &fixture, changed] {
        const std::vector<DeviceMemory>& tensors = copy_of(fixture);
        for (const int id : changed)
          context_->upload(tensors[id].data(), fixture.start_of(id), tensors[id].size());
      };
    }
    std::vector<double> samples =
        sampler_.take_samples(subject, module_ ? module_->launch_count() : 1, plan, timing);
    finish();
    return samples;
  }

  std::optional<std::string> collect(Fixture& fixture) override {
    const std::vector<DeviceMemory>& tensors = copy_of(fixture);
    if (!scratch_->are_margins_intact()) return "it wrote outside its scratch memory";
    for (int id = 0; id < kernel_.argument_count(); ++id) {
      const std::string& name = kernel_.tensors[id].name;
      if (!tensors[id].are_margins_intact()) return fmt::format("it wrote outside '{}'", name);
      if (id >= kernel_.input_count) {
        context_->download(fixture.arguments()[id], tensors[id].data(), tensors[id].size());
      } else if (!holds(tensors[id], fixture.arguments()[id])) {
        return fmt::format("it wrote to the input '{}'", name);
      }
    }
    return std::nullopt;
  }

 private:
  // Like the fixture's own memory, one kind of input is tight, where a memory checker would notice
  // even a read.
  const std::vector<DeviceMemory>& copy_of(const Fixture& fixture) {
    std::vector<DeviceMemory>& tensors = copies_[fixture.kind()];
    for (int id = count_of(tensors); id < kernel_.argument_count(); ++id) {
      const DeviceMemory& memory = tensors.emplace_back(
          *context_, kernel_.tensors[id].bytes(), fixture.kind() == InputKind::Real ? kMargin : 0);
      if (id < kernel_.input_count)
        context_->upload(memory.data(), fixture.arguments()[id], memory.size());
    }
    return tensors;
  }

  std::function<void()> call_on(const Fixture& fixture) {
    std::vector<void*> addresses;
    for (const DeviceMemory& tensor : copy_of(fixture)) addresses.push_back(tensor.data());
    if (own_module_) return own_module_->bind(fixture.arguments(), std::move(addresses));
    return [this, addresses] { module_->enqueue(addresses, scratch_->data()); };
  }

  void finish() {
    if (const auto tensor = module_ ? module_->finish() : std::nullopt) fault = tensor;
  }

  bool holds(const DeviceMemory& memory, const void* expected) {
    constexpr int64_t kPiece = int64_t{16} << 20;
    std::vector<char> piece(std::min(kPiece, memory.size()));
    for (int64_t done = 0; done < memory.size(); done += kPiece) {
      const int64_t bytes = std::min(kPiece, memory.size() - done);
      context_->download(piece.data(), static_cast<char*>(memory.data()) + done, bytes);
      if (std::memcmp(piece.data(), static_cast<const char*>(expected) + done, bytes) != 0)
        return false;
    }
    return true;
  }

  const Kernel& kernel_;
  const templates::Template* template_;
  std::unique_ptr<gpu::Context> context_;
  GpuSampler sampler_;
  std::map<InputKind, std::vector<DeviceMemory>> copies_;
  std::optional<gpu::Module> module_;
  std::optional<templates::GpuModule> own_module_;  // Instead, for a template.
  std::optional<DeviceMemory> scratch_;
};

}  // namespace

std::unique_ptr<Bench> make_gpu_bench(const Analysis& analysis, const gpu::Gpu& gpu,
                                      const Path& instruments) {
  return std::make_unique<GpuBench>(analysis, gpu, instruments);
}

}  // namespace tuneyard
