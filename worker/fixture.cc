#include "worker/fixture.h"

#include <cstring>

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

}  // namespace

void make_up(const GuardedMemory& memory, ScalarType type, const InputRange& range, InputKind kind,
             Random& random) {
  const int size = bytes_of(type);
  for (int64_t offset = 0; offset < memory.size(); offset += size)
    store_scalar(memory.data() + offset, type, draw(random, type, range, kind));
}

Fixture::Fixture(const Kernel& kernel, InputKind kind, GuardedMemory::Fit fit)
    : kernel_(kernel), kind_(kind) {
  for (int id = 0; id < kernel.argument_count(); ++id)
    arguments_.push_back(memory_.emplace_back(kernel.tensors[id].bytes(), fit).data());
}

Random Fixture::random_for(uint64_t seed) const {
  return Random(2 * seed + (kind_ == InputKind::Whole ? 1 : 0));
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

std::optional<std::string> Fixture::verify() {
  for (int id = kernel_.input_count; id < kernel_.argument_count(); ++id) {
    if (!memory_[id].is_slack_intact())
      return fmt::format("it wrote outside '{}'", kernel_.tensors[id].name);
    if (auto problem = find_fault(id)) return problem;
  }
  return std::nullopt;
}

}  // namespace tuneyard
