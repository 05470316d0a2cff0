#include "ir/scalar.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/error.h"

namespace tuneyard {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct TypeInfo {
  std::string_view name;
  int bytes;
  std::string_view alias;
};

constexpr std::array<TypeInfo, 13> kTypes{{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4, "int"},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2, "half"},
    {"bfloat16", 2},
    {"float32", 4, "float"},
    {"float64", 8, "double"},
}};

struct SmallFloat {
  int fraction_bits;
  int bias;

  static SmallFloat of(ScalarType type) {
    return type == ScalarType::Float16 ? SmallFloat{10, 15} : SmallFloat{7, 127};
  }
  int infinity_bits() const { return (2 * bias + 1) << fraction_bits; }
  int exponent_of(double size) const { return std::max(std::ilogb(size), 1 - bias); }

  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return 0x7FFF;
    if (std::isinf(value)) return sign | infinity_bits();
    const int exponent = exponent_of(std::fabs(value));
    const auto steps =
        static_cast<int>(std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent)));
    return sign | std::min(((exponent + bias - 1) << fraction_bits) + steps, infinity_bits());
  }

  double decode(uint16_t bits) const {
    const int size = bits & 0x7FFF;
    if (size > infinity_bits()) return std::numeric_limits<double>::quiet_NaN();
    const int field = std::max(size >> fraction_bits, 1);
    const int steps = size - ((field - 1) << fraction_bits);
    const double value =
        size == infinity_bits() ? kInfinity : std::ldexp(steps, field - bias - fraction_bits);
    return bits == size ? value : -value;
  }
};

template <typename T>
Scalar compare(Op op, T a, T b) {
  switch (op) {
    case Op::Less: return {a < b};
    case Op::LessEqual: return {a <= b};
    case Op::Equal: return {a == b};
    default: return {a != b};
  }
}

double apply_real(Op op, double a, double b) {
  switch (op) {
    case Op::Negate: return -a;
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::Modulo: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Op::Min: return a < b || std::isnan(a) ? a : b;
    case Op::Max: return a > b || std::isnan(a) ? a : b;
    default: bug("not an operation on floats");
  }
}

Wide apply_integer(Op op, Wide a, Wide b) {
  switch (op) {
    case Op::Negate: return -a;
    case Op::Not: return a == 0 ? 1 : 0;
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Op::Divide: return b == 0 ? 0 : floor_div(a, b);
    case Op::Modulo: return b == 0 ? 0 : a - floor_div(a, b) * b;
    case Op::Min:
    case Op::And: return std::min(a, b);
    case Op::Max:
    case Op::Or: return std::max(a, b);
    default: bug("not an operation on integers");
  }
}

}  // namespace

std::string_view name_of(ScalarType type) { return kTypes[static_cast<size_t>(type)].name; }
int bytes_of(ScalarType type) { return kTypes[static_cast<size_t>(type)].bytes; }

std::optional<ScalarType> scalar_type_named(std::string_view name) {
  for (size_t i = 0; i < kTypes.size() && !name.empty(); ++i) {
    if (name == kTypes[i].name || name == kTypes[i].alias) return static_cast<ScalarType>(i);
  }
  return std::nullopt;
}

ScalarType signed_integer_of(int bytes) {
  const int step = std::countr_zero(static_cast<unsigned>(bytes));
  return static_cast<ScalarType>(static_cast<int>(ScalarType::Int8) + step);
}

ScalarType promote(ScalarType a, ScalarType b) {
  if (a != b && is_16_bit_float(a) && is_16_bit_float(b)) return ScalarType::Float32;
  // In the enumeration, floats follow integers and wide types follow narrow ones.
  if (is_float(a) || is_float(b)) return std::max(a, b);
  if (!is_signed_integer(a) && !is_signed_integer(b)) return std::max(a, b);
  return signed_integer_of(std::max(bytes_of(a), bytes_of(b)));
}

Wide lowest_of(ScalarType type) { return is_signed_integer(type) ? -highest_of(type) - 1 : 0; }

Wide highest_of(ScalarType type) {
  if (type == ScalarType::Bool) return 1;
  return (Wide{1} << (8 * bytes_of(type) - (is_signed_integer(type) ? 1 : 0))) - 1;
}

Wide widen(Scalar value, ScalarType type) {
  return type == ScalarType::UInt64 ? Wide{static_cast<uint64_t>(value.integer)}
                                    : Wide{value.integer};
}

Scalar wrap(Wide value, ScalarType type) {
  if (type == ScalarType::Bool) return {value != 0};
  const int spare = 64 - 8 * bytes_of(type);
  const uint64_t top = static_cast<uint64_t>(value) << spare;
  return {is_signed_integer(type) ? static_cast<int64_t>(top) >> spare
                                  : static_cast<int64_t>(top >> spare)};
}

double to_double(Scalar value, ScalarType type) {
  return is_float(type) ? value.real : static_cast<double>(widen(value, type));
}

double round_to(double value, ScalarType type) {
  if (type == ScalarType::Float64) return value;
  const auto single = static_cast<float>(value);
  if (type == ScalarType::Float32) return single;
  const SmallFloat format = SmallFloat::of(type);
  return format.decode(format.encode(single));
}

Scalar convert(Scalar value, ScalarType from, ScalarType to) {
  if (!is_float(from)) {
    const Wide whole = widen(value, from);
    if (!is_float(to)) return wrap(whole, to);
    // Straight to float32: by way of float64 a large integer would be rounded twice.
    if (to != ScalarType::Float64) return {.real = round_to(static_cast<float>(whole), to)};
    return {.real = static_cast<double>(whole)};
  }
  if (is_float(to)) return {.real = round_to(value.real, to)};
  if (to == ScalarType::Bool) return {value.real != 0};
  if (std::isnan(value.real)) return {};
  const auto whole = static_cast<Wide>(std::clamp(value.real, -0x1p65, 0x1p65));
  return wrap(std::clamp(whole, lowest_of(to), highest_of(to)), to);
}

Scalar apply(Op op, ScalarType type, Scalar a, Scalar b) {
  if (is_float(type)) {
    if (is_comparison(op)) return compare(op, a.real, b.real);
    return {.real = round_to(apply_real(op, a.real, b.real), type)};
  }
  if (is_comparison(op)) return compare(op, widen(a, type), widen(b, type));
  return wrap(apply_integer(op, widen(a, type), widen(b, type)), type);
}

Scalar identity_of(Op reduction, ScalarType type) {
  if (reduction == Op::Add) return {};
  if (reduction == Op::Multiply) return convert(Scalar{1}, ScalarType::Int32, type);
  const double end = reduction == Op::Min ? kInfinity : -kInfinity;
  return convert({.real = end}, ScalarType::Float64, type);
}

Scalar load_scalar(const void* address, ScalarType type) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, bytes_of(type));
  if (type == ScalarType::Float32)
    return {.real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
  if (type == ScalarType::Float64) return {.real = std::bit_cast<double>(bits)};
  if (is_float(type)) return {.real = SmallFloat::of(type).decode(bits)};
  return wrap(bits, type);
}

void store_scalar(void* address, ScalarType type, Scalar value) {
  auto bits = static_cast<uint64_t>(value.integer);
  if (type == ScalarType::Float32) bits = std::bit_cast<uint32_t>(static_cast<float>(value.real));
  if (type == ScalarType::Float64) bits = std::bit_cast<uint64_t>(value.real);
  if (is_16_bit_float(type)) bits = SmallFloat::of(type).encode(static_cast<float>(value.real));
  std::memcpy(address, &bits, bytes_of(type));
}

}  // namespace tuneyard
