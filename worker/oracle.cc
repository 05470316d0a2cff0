#include "worker/oracle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "support/random.h"
#include "support/text.h"
#include "worker/stepping_stones.h"

namespace tuneyard {
namespace {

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

Scalar Output::at(int64_t element) const {
  return load_scalar(data + element * bytes_of(info.type),
                     info.type == ScalarType::Bool ? ScalarType::UInt8 : info.type);
}

std::string Output::place(int64_t element) const {
  return fmt::format("{}({})", info.name, join(position_of(element, info.shape), ","));
}

std::string Output::mismatch(int64_t element, const Estimate& expected) const {
  return fmt::format("{} is {}, but should be {}{}", place(element), show(at(element), info.type),
                     show(expected.value, info.type),
                     expected.error > 0 ? fmt::format(" within {:.2g}", expected.error) : "");
}

Oracle::Oracle(const Kernel& kernel, const std::vector<Tensor>& inputs, int64_t effort)
    : kernel_(kernel), interpreter_(kernel, inputs) {
  lay_stepping_stones(kernel, inputs, interpreter_, effort);
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) {
    expectations_.push_back(expectations_for(id, effort / kernel.output_count));
  }
}

std::vector<Oracle::Expectation> Oracle::expectations_for(int tensor, int64_t effort) {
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
  const auto repeats = std::ranges::unique(expected, {}, &Expectation::element);
  expected.erase(repeats.begin(), repeats.end());
  return expected;
}

std::optional<std::string> Oracle::find_unwritten(int tensor, const Output& output,
                                                  uint64_t poison) {
  // A right result can look like the poison, so the interpreter has the last word, on a fair
  // sample.
  constexpr size_t kMostSuspects = 32;
  const TensorInfo& info = output.info;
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
      output.data, product(info.shape), poison, suspect);
  for (const int64_t element : suspects) {
    const Estimate expected = interpreter_.element(tensor, element);
    if (!expected.admits(output.at(element), info.type) &&
        (!expected.fragile || !is_integer(info.type))) {
      return output.place(element) + " was not written";
    }
  }
  return std::nullopt;
}

}  // namespace tuneyard
