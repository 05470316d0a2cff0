#include "worker/fixture.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/random.h"
#include "support/text.h"
#include "worker/stepping_stones.h"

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

std::string show(Scalar value, ScalarType type) {
  if (!is_float(type)) return fmt::format("{}", widen(value, type));
  return type == ScalarType::Float64 ? fmt::format("{}", value.real)
                                     : fmt::format("{}", static_cast<float>(value.real));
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

}  // namespace

Fixture::Fixture(const Kernel& kernel, const std::vector<InputRange>& ranges, InputKind kind,
                 uint64_t seed, int64_t effort)
    : kernel_(kernel),
      kind_(kind),
      inputs_(make_tensors(ranges, seed)),
      interpreter_(kernel, inputs_) {
  lay_stepping_stones(kernel, inputs_, interpreter_, effort);
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) {
    expectations_.push_back(expectations_for(id, effort / kernel.output_count));
  }
}

std::vector<Tensor> Fixture::make_tensors(const std::vector<InputRange>& ranges, uint64_t seed) {
  using Fit = GuardedMemory::Fit;
  Random random(2 * seed + (kind_ == InputKind::Whole ? 1 : 0));
  std::vector<Tensor> inputs;
  for (int id = 0; id < kernel_.argument_count(); ++id) {
    const TensorInfo& info = kernel_.tensors[id];
    const int size = bytes_of(info.type);
    GuardedMemory& memory =
        memory_.emplace_back(info.bytes(), kind_ == InputKind::Real ? Fit::Aligned : Fit::Tight);
    arguments_.push_back(memory.data());
    if (id >= kernel_.input_count) continue;
    for (int64_t offset = 0; offset < memory.size(); offset += size) {
      store_scalar(memory.data() + offset, info.type, draw(random, info.type, ranges[id], kind_));
    }
    memory.make_read_only();
    inputs.push_back({info.type, info.shape, info.strides, memory.data()});
  }
  return inputs;
}

std::vector<Fixture::Expectation> Fixture::expectations_for(int tensor, int64_t effort) {
  constexpr int kFewestPoints = 8;
  const TensorInfo& info = kernel_.tensors[tensor];
  const int64_t count = product(info.shape);
  const int64_t start = interpreter_.steps();
  std::vector<Expectation> expected;
  // Remembering an element costs about as much as a few dozen steps.
  const auto spent = [&] { return interpreter_.steps() - start + 40 * std::ssize(expected); };
  const auto expect = [&](int64_t element) {
    expected.push_back({element, interpreter_.element(tensor, element)});
  };

  // The corners, last first, since that is where every axis has its remainder.
  Shape ends(info.shape.size());
  std::ranges::transform(info.shape, ends.begin(),
                         [](int64_t extent) { return std::min<int64_t>(extent, 2); });
  Shape corner(ends.size());
  do {
    int64_t element = count - 1;
    for (size_t axis = 0; axis < corner.size(); ++axis)
      element -= corner[axis] * (info.shape[axis] - 1) * info.strides[axis];
    expect(element);
  } while (spent() < effort / 4 && advance(corner, ends));

  const int64_t step = spreading_step(count);
  for (int64_t i = 0, element = 0; i < count && spent() < (i < kFewestPoints ? 4 : 1) * effort;
       ++i) {
    expect(element);
    element = (element + step) % count;
  }
  std::ranges::sort(expected, {}, &Expectation::element);
  return expected;
}

uint64_t Fixture::poison_for(ScalarType type) const {
  // Any float with these bytes is NaN, though not one that arithmetic makes. A bool is 0 or 1.
  if (is_float(type)) return ~uint64_t{0};
  return kind_ == InputKind::Real ? 0xA5A5A5A5A5A5A5A5U : 0x6B6B6B6B6B6B6B6BU;
}

void Fixture::poison() {
  for (int id = kernel_.input_count; id < kernel_.argument_count(); ++id) {
    std::memset(memory_[id].data(), static_cast<uint8_t>(poison_for(kernel_.tensors[id].type)),
                memory_[id].size());
  }
}

Scalar Fixture::actual(int tensor, int64_t element) const {
  const ScalarType type = kernel_.tensors[tensor].type;
  return load_scalar(memory_[tensor].data() + element * bytes_of(type),
                     type == ScalarType::Bool ? ScalarType::UInt8 : type);
}

std::string Fixture::place(int tensor, int64_t element) const {
  const TensorInfo& info = kernel_.tensors[tensor];
  return fmt::format("{}({})", info.name, join(position_of(element, info.shape), ","));
}

std::optional<std::string> Fixture::verify() {
  for (int id = kernel_.input_count; id < kernel_.argument_count(); ++id) {
    if (!memory_[id].is_slack_intact())
      return fmt::format("it wrote outside '{}'", kernel_.tensors[id].name);
    if (auto problem = find_unwritten(id)) return problem;
    if (auto problem = verify(id, expectations_[id - kernel_.input_count])) return problem;
  }
  return std::nullopt;
}

std::optional<std::string> Fixture::find_unwritten(int tensor) {
  // A right result can look like the poison, so the interpreter has the last word, on a fair
  // sample.
  constexpr size_t kMostSuspects = 32;
  const TensorInfo& info = kernel_.tensors[tensor];
  std::vector<int64_t> suspects;
  Random random(0);
  size_t seen = 0;
  const auto suspect = [&](int64_t element) {
    if (++seen <= kMostSuspects) {
      suspects.push_back(element);
    } else if (const size_t slot = random.below(seen); slot > 0 && slot < kMostSuspects) {
      suspects[slot] = element;
    }
  };
  constexpr std::array kScans{for_each_equal<uint8_t>, for_each_equal<uint16_t>,
                              for_each_equal<uint32_t>, for_each_equal<uint64_t>};
  kScans.at(std::countr_zero(static_cast<unsigned>(bytes_of(info.type))))(
      arguments_[tensor], product(info.shape), poison_for(info.type), suspect);
  for (const int64_t element : suspects) {
    const Estimate expected = interpreter_.element(tensor, element);
    if (!expected.admits(actual(tensor, element), info.type) &&
        (!expected.fragile || !is_integer(info.type))) {
      return place(tensor, element) + " was not written";
    }
  }
  return std::nullopt;
}

std::optional<std::string> Fixture::verify(int tensor,
                                           const std::vector<Expectation>& expectations) {
  const ScalarType type = kernel_.tensors[tensor].type;
  for (const auto& [element, expected] : expectations) {
    const Scalar value = actual(tensor, element);
    if (expected.fragile || expected.admits(value, type)) continue;
    return fmt::format("{} is {}, but should be {}{}", place(tensor, element), show(value, type),
                       show(expected.value, type),
                       expected.error > 0 ? fmt::format(" within {:.2g}", expected.error) : "");
  }
  return std::nullopt;
}

}  // namespace tuneyard
