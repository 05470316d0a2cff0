#include "ir/scalar_type.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tuneyard {
namespace {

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

}  // namespace tuneyard
