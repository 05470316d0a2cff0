#include <algorithm>
#include <bit>
#include <numeric>

#include "executor/kernel_executor.h"
#include "harness/gpu_instruments.h"
#include "support/process.h"

namespace tuneyard {
namespace {

/// As a float, NaN: a stray read spoils the result, and a stray write shows.
constexpr uint8_t kMarginPattern = 0xFF;
/// Keeps the alignment that the driver gives.
constexpr int64_t kMargin = 4096;
constexpr int64_t kPage = 4096;
constexpr int kElementBits = 40;

class GpuMemory final : public TrialMemory {
 public:
  explicit GpuMemory(GpuInstruments& given) : instruments(given), context(given.context()) {}

  bool is_gpu() const override { return true; }
  bool has_matrix_units() const override {
    return instruments.gpu().target.multiplies_matrices_of(ScalarType::Float16);
  }
  std::unique_ptr<TrialTensor> allocate(const TensorInfo& info, GuardedMemory::Fit fit) override;

  /// Lets a kernel change `words`, whose address on the device `launch` gets.
  void exchange(std::vector<uint64_t>& words, const std::function<void(void*)>& launch) {
    const auto bytes = static_cast<int64_t>(words.size() * sizeof(uint64_t));
    if (bytes > room_bytes_) {
      room_ = context.allocate(bytes);
      room_bytes_ = bytes;
    }
    context.upload(room_.get(), words.data(), bytes);
    launch(room_.get());
    context.download(words.data(), room_.get(), bytes);
  }

  /// The slots that a kernel has put something in.
  std::vector<uint64_t> search(const std::function<void(void*)>& launch) {
    std::vector<uint64_t> slots(kMostSuspects);
    exchange(slots, launch);
    std::erase(slots, 0);
    return slots;
  }

  GpuInstruments& instruments;
  gpu::Context& context;

 private:
  bool run_default(const Kernel& kernel, std::span<const Argument> arguments) override {
    // Each kind of input asks for the same kernels.
    std::unique_ptr<KernelExecutor>& executor = executors_[{kernel.name, kernel.output_count}];
    const gpu::Gpu& gpu = instruments.gpu();
    if (!executor)
      executor = compile_default(kernel, {{gpu.target.hardware()}, gpu}, own_executable());
    gpu::Handle scratch;
    const std::function<void*(int64_t)> lend = [&](int64_t bytes) {
      return (scratch = context.allocate(bytes)).get();
    };
    executor->call(arguments, {context.stream(), &lend});
    context.synchronize();
    return true;
  }

  gpu::Handle room_;
  int64_t room_bytes_ = 0;
  std::map<std::pair<std::string, int>, std::unique_ptr<KernelExecutor>> executors_;
};

int64_t element_in(uint64_t key) {
  return static_cast<int64_t>(key & ((uint64_t{1} << kElementBits) - 1));
}

class GpuTensor final : public TrialTensor {
 public:
  GpuTensor(GpuMemory& memory, const TensorInfo& given, int64_t margin)
      : TrialTensor(given),
        memory_(memory),
        bytes_(given.bytes()),
        size_(bytes_of(given.type)),
        type_(static_cast<int64_t>(given.type)),
        margin_(margin),
        whole_(memory.context.allocate(bytes_ + 2 * margin)) {
    memory.context.fill(whole_.get(), kMarginPattern, bytes_ + 2 * margin);
  }

  std::byte* data() const override { return static_cast<std::byte*>(whole_.get()) + margin_; }

  void make_up(const InputRange& range, InputKind kind, Random& random) override {
    GpuInstruments& instruments = memory_.instruments;
    const uint64_t seed = random.next();
    uint64_t low = 0;
    store_scalar(&low, info().type, range.low);
    if (!is_float(info().type)) {
      const uint64_t width =
          static_cast<uint64_t>(range.high.integer) - static_cast<uint64_t>(range.low.integer);
      instruments.launch("draw_integers", count(), data(), count(), size_, seed, low, width);
    } else if (kind == InputKind::Whole && !range.binding) {
      instruments.launch("draw_whole", count(), data(), count(), size_, type_, seed);
    } else {
      instruments.launch("draw_reals", count(), data(), count(), size_, type_, seed, range.low.real,
                         range.high.real, low);
    }
  }

  void fill(uint8_t byte) override {
    if (bytes_ > 0) memory_.context.fill(data(), byte, bytes_);
  }

  void write(const std::function<void(std::byte*)>& write) override {
    write(mirror());
    if (bytes_ > 0) memory_.context.upload(data(), mirror(), bytes_);
  }

  void copy_from(std::byte* other) override {
    if (bytes_ > 0) memory_.context.copy(data(), other, bytes_);
  }

  void seal() override {
    sealed_sum_ = checksum();
    has_page_.assign(ceil_div(bytes_, kPage), false);
  }

  bool are_margins_intact() const override {
    std::vector<uint8_t> seen(2 * margin_);
    if (seen.empty()) return true;
    memory_.context.download(seen.data(), whole_.get(), margin_);
    memory_.context.download(seen.data() + margin_, data() + bytes_, margin_);
    return std::ranges::count(seen, kMarginPattern) == std::ssize(seen);
  }

  bool is_unchanged() const override { return !sealed_sum_ || sealed_sum_ == checksum(); }

  // A page at a time, until that has taken about as long as fetching all would.
  Scalar sealed_at(int64_t element) const override {
    constexpr int64_t kPagesPerRoundTrip = 8;
    const int64_t page = element * size_ / kPage;
    if (!has_page_[page] && ++round_trips_ * kPagesPerRoundTrip > std::ssize(has_page_)) on_host();
    if (!has_page_[page]) {
      const int64_t start = page * kPage;
      memory_.context.download(mirror() + start, data() + start, std::min(kPage, bytes_ - start));
      has_page_[page] = true;
    }
    return load(mirror_->data() + element * size_);
  }

  std::vector<Scalar> at(std::span<const int64_t> elements) const override {
    std::vector<uint64_t> words(elements.begin(), elements.end());
    std::vector<Scalar> values(words.size());
    if (words.empty()) return values;
    const int64_t wanted = std::ssize(words);
    memory_.exchange(words, [&](void* places) {
      memory_.instruments.launch("gather", wanted, data(), size_, places, wanted);
    });
    for (size_t i = 0; i < values.size(); ++i) values[i] = load(&words[i]);
    return values;
  }

  const std::byte* on_host() const override {
    if (bytes_ > 0 && !is_all_on_host_) memory_.context.download(mirror(), data(), bytes_);
    is_all_on_host_ = sealed_sum_.has_value();
    has_page_.assign(has_page_.size(), true);
    return mirror();
  }

  std::vector<int64_t> find(uint64_t pattern) const override {
    std::vector<int64_t> sample;
    for (const uint64_t key : memory_.search([&](void* slots) {
           memory_.instruments.launch("find", count(), data(), count(), size_,
                                      pattern >> (64 - 8 * size_), slots);
         }))
      sample.push_back(element_in(key));
    std::ranges::sort(sample);
    return sample;
  }

  std::vector<Difference> compare(std::byte* actual, Tolerance tolerance,
                                  double beyond) const override {
    std::vector<uint64_t> keys = memory_.search([&](void* slots) {
      memory_.instruments.launch("compare", count(), actual, data(), count(), size_, type_,
                                 tolerance.absolute, tolerance.relative, beyond, slots);
    });
    std::ranges::sort(keys, std::greater<>());
    std::vector<Difference> worst;
    worst.reserve(keys.size());
    for (const uint64_t key : keys) {
      worst.push_back(
          {element_in(key), std::bit_cast<float>(static_cast<uint32_t>(key >> kElementBits) << 7)});
    }
    return worst;
  }

 private:
  uint64_t checksum() const {
    const std::vector<uint64_t> sums = memory_.search([&](void* slots) {
      memory_.instruments.launch("checksum", bytes_ / 8, data(), bytes_, slots);
    });
    return std::accumulate(sums.begin(), sums.end(), uint64_t{0});
  }

  /// Pages that are never touched cost nothing.
  std::byte* mirror() const {
    if (!mirror_) mirror_.emplace(bytes_, GuardedMemory::Fit::Aligned).keep_pages_small();
    return mirror_->data();
  }

  GpuMemory& memory_;
  int64_t bytes_;
  int64_t size_;
  int64_t type_;
  int64_t margin_;
  gpu::Handle whole_;
  std::optional<uint64_t> sealed_sum_;
  mutable std::optional<GuardedMemory> mirror_;
  mutable std::vector<bool> has_page_;
  mutable int64_t round_trips_ = 0;
  mutable bool is_all_on_host_ = false;
};

std::unique_ptr<TrialTensor> GpuMemory::allocate(const TensorInfo& info, GuardedMemory::Fit fit) {
  return std::make_unique<GpuTensor>(*this, info, fit == GuardedMemory::Fit::Aligned ? kMargin : 0);
}

}  // namespace

std::unique_ptr<TrialMemory> make_gpu_memory(GpuInstruments& instruments) {
  return std::make_unique<GpuMemory>(instruments);
}

}  // namespace tuneyard
