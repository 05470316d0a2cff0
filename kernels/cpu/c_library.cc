#include "kernels/cpu/c_library.h"

#include <cctype>

#include "kernels/cpu/c_snippets.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

std::string builtin_type(ScalarType type) {
  if (is_float(type)) return type == ScalarType::Float64 ? "double" : "float";
  return fmt::format("__{}INT{}_TYPE__", is_signed_integer(type) ? "" : "U", 8 * bytes_of(type));
}

}  // namespace

std::string CLibrary::type(nest::RegisterType type) {
  const ScalarType element = type.type == ScalarType::Bool ? ScalarType::Int32 : type.type;
  const char kind = is_signed_integer(element) ? 'i' : 'u';
  std::string name = fmt::format("{}{}", is_float(element) ? 'f' : kind, 8 * bytes_of(element));
  if (defined_.insert(name).second)
    definitions_ += fmt::format("typedef {} {};\n", builtin_type(element), name);
  if (type.lanes == 1) return name;
  std::string vector = fmt::format("{}x{}", name, type.lanes);
  if (defined_.insert(vector).second) {
    definitions_ += fmt::format(
        "typedef {0} {1} __attribute__((vector_size({2})));\n"
        "typedef {0} {1}_unaligned __attribute__((vector_size({2}), aligned(1)));\n",
        name, vector, type.lanes * bytes_of(element));
  }
  return vector;
}

std::string CLibrary::helper(const std::string& name, nest::RegisterType type) {
  std::string full = fmt::format("{}_{}", name, this->type(type));
  if (defined_.insert(full).second) {
    const std::string text = expand(snippet(name, type, isa_), type);
    definitions_ += replace_all(text, "$SELF", full) + "\n";
  }
  return full;
}

std::string CLibrary::lane_by_lane(const std::string& scalar, int arity, nest::RegisterType from,
                                   ScalarType to) {
  if (from.lanes == 1) return scalar;
  std::string name = fmt::format("{}_x{}", scalar, from.lanes);
  if (!defined_.insert(name).second) return name;
  std::vector<std::string> parameters;
  std::vector<std::string> lanes;
  for (int i = 0; i < arity; ++i) {
    parameters.push_back(fmt::format("{} a{}", type(from), i));
    lanes.push_back(fmt::format("a{}[l]", i));
  }
  const std::string result = type({to, from.lanes});
  definitions_ += fmt::format(
      "static inline {0} {1}({2}) {{\n  {0} r = {{0}};\n  for (int l = 0; l < {3}; ++l) r[l] = "
      "{4}({5});\n"
      "  return r;\n}}\n",
      result, name, join(parameters), from.lanes, scalar, join(lanes));
  return name;
}

std::string CLibrary::expand(std::string_view text, nest::RegisterType type) {
  const int bytes = type.type == ScalarType::Bool ? 4 : bytes_of(type.type);
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const char sigil = text[at++];
    if (sigil != '$' && sigil != '@') {
      result += sigil;
      continue;
    }
    std::string word;
    while (at < text.size() &&
           (std::isalnum(text[at]) != 0 || (sigil == '@' && (text[at] == '_' || text[at] == '.'))))
      word += text[at++];
    const std::vector<std::string> parts = split(word, '.');
    const auto variant = [&](const std::string& letter) -> nest::RegisterType {
      if (letter == "V") return type;
      if (letter == "T") return {type.type};
      if (letter == "I") return {signed_integer_of(bytes), type.lanes};
      if (letter == "M") return {ScalarType::Int32, type.lanes};
      if (letter == "U") return {ScalarType::UInt32, type.lanes};
      if (letter == "H") return {ScalarType::UInt16, type.lanes};
      if (letter == "F") return {ScalarType::Float32, type.lanes * bytes / 4};
      if (letter == "J") return {ScalarType::Int32, type.lanes * bytes / 4};
      if (letter == "D") return {ScalarType::Float64};
      if (letter == "Q") return {type.type, 4};
      bug("an unknown type in a snippet");
    };
    if (sigil == '@') {
      result += helper(parts[0], variant(parts.size() > 1 ? parts[1] : "V"));
    } else if (word == "SELF") {
      result += "$SELF";
    } else {
      result += word == "N" ? std::to_string(type.lanes) : this->type(variant(word));
    }
  }
  return result;
}

}  // namespace tuneyard::cpu
