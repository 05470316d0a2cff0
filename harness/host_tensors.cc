// Trial tensors in host memory, between pages that cannot be touched.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "executor/kernel_executor.h"
#include "harness/trial_tensor.h"
#include "kernels/local_device.h"

namespace tuneyard {
namespace {

Scalar draw(Random& random, ScalarType type, const InputRange& range, InputKind kind) {
  if (!is_float(type)) {
    const uint64_t width =
        static_cast<uint64_t>(range.high.integer) - static_cast<uint64_t>(range.low.integer);
    return wrap(Wide{range.low.integer} + (width == 0 ? 0 : random.next() % width), type);
  }
  if (kind == InputKind::Whole && !range.binding)
    return {.real = static_cast<double>(1 + random.below(3))};
  if (range.low.real == range.high.real) return range.low;
  const double value = range.low.real + random.unit() * (range.high.real - range.low.real);
  // Rounding up to the end could take a subscript that is cast from it out of range.
  return range.binding && round_to(value, type) >= range.high.real ? range.low
                                                                   : Scalar{.real = value};
}

/// Calls `visit` with the number of each element that equals `pattern`.
template <typename Bits>
void for_each_equal(const void* data, int64_t count, uint64_t pattern,
                    const std::function<void(int64_t)>& visit) {
  const auto* elements = static_cast<const Bits*>(data);
  for (int64_t element = 0; element < count; ++element) {
    if (elements[element] == static_cast<Bits>(pattern)) visit(element);
  }
}

double tolerances_between(Scalar actual, Scalar expected, ScalarType type, Tolerance tolerance) {
  if (!is_float(type) && actual.integer == expected.integer) return 0;
  if (is_float(type) && !(std::isfinite(actual.real) && std::isfinite(expected.real))) {
    const bool are_nan = std::isnan(actual.real) && std::isnan(expected.real);
    return are_nan || actual.real == expected.real ? 0 : HUGE_VAL;
  }
  const double apart =
      std::fabs(is_float(type) ? actual.real - expected.real
                               : static_cast<double>(widen(actual, type) - widen(expected, type)));
  const double unit =
      tolerance.absolute + tolerance.relative * std::fabs(to_double(expected, type));
  return apart == 0 ? 0 : apart / unit;
}

class HostTensor final : public TrialTensor {
 public:
  HostTensor(const TensorInfo& given, GuardedMemory::Fit fit)
      : TrialTensor(given), size_(bytes_of(given.type)), memory_(given.bytes(), fit) {}

  std::byte* data() const override { return memory_.data(); }

  void make_up(const InputRange& range, InputKind kind, Random& random) override {
    const ScalarType type = info().type;
    for (int64_t offset = 0; offset < memory_.size(); offset += size_)
      store_scalar(data() + offset, type, draw(random, type, range, kind));
  }
  void fill(uint8_t byte) override { std::memset(data(), byte, memory_.size()); }
  void write(const std::function<void(std::byte*)>& write) override { write(data()); }
  void copy_from(std::byte* other) override { std::memcpy(data(), other, memory_.size()); }
  void seal() override { memory_.make_read_only(); }

  bool are_margins_intact() const override { return memory_.is_slack_intact(); }
  bool is_unchanged() const override { return true; }

  Scalar sealed_at(int64_t element) const override { return load(data() + element * size_); }

  std::vector<Scalar> at(std::span<const int64_t> elements) const override {
    std::vector<Scalar> values(elements.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = sealed_at(elements[i]);
    return values;
  }

  const std::byte* on_host() const override { return data(); }

  std::vector<int64_t> find(uint64_t pattern) const override {
    std::vector<int64_t> sample;
    Random random(0);
    size_t seen = 0;
    const auto consider = [&](int64_t element) {
      if (++seen <= kMostSuspects) {
        sample.push_back(element);
      } else if (const size_t slot = random.below(seen); slot > 0 && slot < kMostSuspects) {
        sample[slot] = element;
      }
    };
    constexpr std::array kScans{for_each_equal<uint8_t>, for_each_equal<uint16_t>,
                                for_each_equal<uint32_t>, for_each_equal<uint64_t>};
    kScans.at(std::countr_zero(static_cast<unsigned>(size_)))(data(), count(), pattern, consider);
    std::ranges::sort(sample);
    return sample;
  }

  std::vector<Difference> compare(std::byte* actual, Tolerance tolerance,
                                  double beyond) const override {
    std::vector<Difference> worst;  // A heap, with the mildest on top.
    if (std::memcmp(actual, data(), memory_.size()) == 0) return worst;
    const int64_t end = count();
    for (int64_t element = 0; element < end; ++element) {
      const double apart = tolerances_between(load(actual + element * size_), sealed_at(element),
                                              info().type, tolerance);
      if (apart <= beyond) continue;
      worst.push_back({element, apart});
      std::ranges::push_heap(worst, std::greater<>(), &Difference::tolerances);
      if (worst.size() <= kMostSuspects) continue;
      std::ranges::pop_heap(worst, std::greater<>(), &Difference::tolerances);
      worst.pop_back();
      beyond = worst.front().tolerances;
    }
    std::ranges::sort(worst, std::greater<>(), &Difference::tolerances);
    return worst;
  }

 private:
  int size_;
  GuardedMemory memory_;
};

class HostMemory final : public TrialMemory {
 public:
  bool is_gpu() const override { return false; }
  bool has_matrix_units() const override { return false; }

  std::unique_ptr<TrialTensor> allocate(const TensorInfo& info, GuardedMemory::Fit fit) override {
    return std::make_unique<HostTensor>(info, fit);
  }

 private:
  bool run_default(const Kernel& kernel, std::span<const Argument> arguments) override {
    const LocalDevice cpu = devices_of("cpu").front();
    if (!cpu.compiler.empty()) compile_default(kernel, cpu)->call(arguments, {});
    return !cpu.compiler.empty();
  }
};

}  // namespace

TrialMemory& host_memory() {
  static HostMemory memory;
  return memory;
}

}  // namespace tuneyard
