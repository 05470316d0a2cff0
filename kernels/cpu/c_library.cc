#include "kernels/cpu/c_library.h"

#include <cctype>
#include <map>

#include "kernels/cpu/pairs.h"
#include "kernels/spelling.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

std::string builtin_type(ScalarType type) {
  if (is_float(type)) return type == ScalarType::Float64 ? "double" : "float";
  return fmt::format("__{}INT{}_TYPE__", is_signed_integer(type) ? "" : "U", 8 * bytes_of(type));
}

using nest::RegisterType;

int bits_of(RegisterType type) { return 8 * bytes_of(type.type) * type.lanes; }

const std::map<std::string, std::string_view> kForVectors{
    {"splat", "INLINE $V $SELF($T x) { return x - ($V){0}; }"},
    {"blend", "INLINE $V $SELF($I m, $V a, $V b) { return ($V)((m & ($I)a) | (~m & ($I)b)); }"},
    {"from_bfloat16", "INLINE $V $SELF($H h) { return ($V)(($U)@widen.H(h) << 16); }"},
    {"as_bfloat16", R"(INLINE $V $SELF($V x) {
  $U u = ($U)x;
  return ($V)(((u + 0x7fff + ((u >> 16) & 1)) | (($U)(x != x) >> 1)) & 0xffff0000);
})"},
    {"to_bfloat16", R"(INLINE $H $SELF($V x) {
  $U u = ($U)x;
  u = (u + 0x7fff + ((u >> 16) & 1)) >> 16;
  return __builtin_convertvector(u | (($U)(x != x) & 0x7fff), $H);
})"},
    // Scaling by a power of two moves the exponent, and lets the hardware handle subnormals.
    {"from_float16", R"(INLINE $V $SELF($H h) {
  $U u = ($U)@widen.H(h), size = (u & 0x7fff) << 13;
  $V small = ($V)(size + 0x38800000) - 0x1p-14f, normal = ($V)(size + 0x38000000);
  $U r = ($U)@blend(($I)size < 0x800000, small, normal);
  return ($V)(r | (($U)(($I)size >= 0xf800000) & 0x7f800000) | ((u & 0x8000) << 16));
})"},
    {"to_float16", R"(INLINE $H $SELF($V x) {
  $I size = ($I)x & 0x7fffffff;
  $I small = ($I)(($V)size + 0.5f) - 0x3f000000;
  $I normal = (size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13;
  $I r = @blend.I(size < 0x38800000, small, normal);
  r = @blend.I(size >= 0x47800000, 0x7c00 | ((size > 0x7f800000) & 0x200), r);
  return __builtin_convertvector(r | ((($I)x >> 16) & 0x8000), $H);
})"},
};

const std::map<std::string, std::string_view> kForScalars{
    {"as_bfloat16", "INLINE $V $SELF($V x) { return @from_bfloat16(@to_bfloat16(x)); }"},
    {"min", "INLINE $V $SELF($V a, $V b) { return a < b || a != a ? a : b; }"},
    {"max", "INLINE $V $SELF($V a, $V b) { return a > b || a != a ? a : b; }"},
    {"divide", R"(INLINE $V $SELF($V a, $V b) {
  if (b == 0) return 0;
  if (b < 0 && b == ($V)-1) return -a;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
})"},
    {"check", R"(INLINE $V $SELF($V i, $V n, int tensor, int* fault) {
  if (__builtin_expect(i >= 0 && i < n, 1)) return i;
  __atomic_store_n(fault, tensor + 1, __ATOMIC_RELAXED);
  return 0;
})"},
};

std::string modulo(RegisterType type) {
  if (!is_float(type.type))
    return "INLINE $V $SELF($V a, $V b) { return b == 0 ? 0 : a - @divide(a, b) * b; }";
  return R"(INLINE $V $SELF($V a, $V b) {
  $V r = @fmod(a, b);
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
})";
}

/// A float of either width to an integer, saturating.
std::string saturate(ScalarType type) {
  return fmt::format(R"(INLINE $V $SELF($D x) {{
  if (x != x) return 0;
  if (x <= {0}.0) return ($V){1}ull;
  return x >= {2}.0 ? ($V){2}ull : ($V)x;
}})",
                     lowest_of(type), static_cast<uint64_t>(lowest_of(type)), highest_of(type));
}

std::string multiply_add(RegisterType type, const Isa& isa) {
  const std::string head = "INLINE $V $SELF($V a, $V b, $V c) {\n";
  const bool single = type.type == ScalarType::Float32;
  if (isa.name == "sse2") return head + "  return a * b + c;\n}";
  if (type.lanes == 1)
    return head + fmt::format("  return __builtin_fma{}(a, b, c);\n}}", single ? "f" : "");
  const std::string neon =
      fmt::format("__builtin_aarch64_fmav{}{}f(a, b, c)", type.lanes, single ? 's' : 'd');
  return head +
         first_available(
             {"__builtin_elementwise_fma(a, b, c)",
              x86_builtin("vfmadd", type, isa, "a, b, c", "-1, 4"), isa.name == "neon" ? neon : ""},
             "  for (int l = 0; l < $N; ++l) c[l] = @multiply_add.T(a[l], b[l], c[l]);\n  return "
             "c;") +
         "}";
}

std::string any_lane(RegisterType type, const Isa& isa) {
  const std::string signs =
      type.lanes <= 8 ? x86_builtin("movmsk", {ScalarType::Float32, type.lanes}, isa, "($F)m", "")
                      : "";
  return "INLINE int $SELF($V m) {\n" +
         first_available(
             {signs.empty() ? "" : signs + " != 0"},
             "  int r = 0;\n  for (int l = 0; l < $N; ++l) r |= m[l];\n  return r != 0;") +
         "}";
}

/// Loads and stores that leave some lanes out, and so may stand at the very end of a buffer.
std::string partial_access(const std::string& name, RegisterType type, const Isa& isa) {
  const int bits = bits_of(type);
  const bool in_register = bytes_of(type.type) >= 4 && bits >= 128 && bits <= isa.vector_bits;
  const bool wide = in_register && isa.name == "avx512";
  const bool narrow = in_register && isa.name == "avx2";
  const std::string first_bits = "(1 << n * sizeof($T) / 4) - 1";
  const std::string suffix = bits == 128 ? "" : "256";
  const auto load = [&](const std::string& mask_bits, const std::string& mask_lanes,
                        std::string_view condition) {
    // GCC before 12.4 can turn its builtin for this into a whole load, which faults (bug 110309).
    if (wide) {
      return fmt::format(
          "  $V r;\n  __asm__(\"vmovups %1, %0%{{%2%}}%{{z%}}\" : \"=v\"(r) : \"m\"(*(const "
          "$V_unaligned*)p), "
          "\"Yk\"((unsigned short)({})));\n  return r;\n",
          mask_bits);
    }
    return first_available(
        {narrow ? fmt::format("($V)__builtin_ia32_maskloadps{}((const void*)p, ($J){})", suffix,
                              mask_lanes)
                : ""},
        fmt::format("  $V r = {{0}};\n#pragma GCC unroll $N\n  for (int l = 0; l < $N; ++l) if "
                    "({}) r[l] = p[l];\n  return r;",
                    condition));
  };
  if (name == "load_first") {
    return "INLINE $V $SELF(const $T* p, int n) {\n" +
           load(first_bits, "(@ramp.J() < (int)(n * sizeof($T) / 4))", "l < n") + "}";
  }
  if (name == "load_where") {
    const std::string mask = "__builtin_convertvector(m, $I)";
    return "INLINE $V $SELF(const $T* p, $M m) {\n" +
           load(fmt::format("__builtin_ia32_cvtd2mask{}(($J){})", bits, mask), mask, "m[l]") + "}";
  }
  return "INLINE void $SELF($T* p, $V v, int n) {\n" +
         first_available({wide ? fmt::format("__builtin_ia32_storeups{}_mask((void*)p, ($F)v, {})",
                                             bits, first_bits)
                               : ""},
                         "  __builtin_memcpy(p, &v, n * sizeof($T));") +
         "}";
}

/// For x86, whose instruction faults on an address that is not aligned.
std::string store_streaming(const Isa& isa) {
  return fmt::format(R"(INLINE void $SELF($T* p, $V v) {{
  if ((unsigned long)p % sizeof v != 0) *($V_unaligned*)p = v;
  else __asm__("{}movntps %1, %0" : "=m"(*($V_unaligned*)p) : "v"(v));
}})",
                     isa.name == "sse2" ? "" : "v");
}

/// Integers of 8 or 16 bits to int32. GCC 12 converts them by halves, or even one by one.
std::string widen(RegisterType type, const Isa& isa) {
  const int bits = 32 * type.lanes;
  const std::string head = "INLINE $M $SELF($V x) {\n";
  const std::string plain = "  return __builtin_convertvector(x, $M);";
  if (isa.name == "neon" && bytes_of(type.type) == 1) {
    return head + "  typedef short halves __attribute__((vector_size(2 * $N)));\n" +
           "  return __builtin_convertvector(__builtin_convertvector(x, halves), $M);\n}";
  }
  if (isa.vector_bits == 128 || bits < 128 || bits > isa.vector_bits) return head + plain + "\n}";
  const bool is_bytes = bytes_of(type.type) == 1;
  std::string source = fmt::format("({} __attribute__((vector_size({}))))",
                                   is_bytes ? "char" : "short", std::max(bits_of(type) / 8, 16));
  if (bits_of(type) < 128) {
    source += fmt::format("({0} __attribute__((vector_size(16)))){{({0})x}}",
                          bits_of(type) == 64 ? "long" : "int");
  } else {
    source += "x";
  }
  return head +
         first_available(
             {fmt::format("__builtin_ia32_pmov{}x{}d{}{}({}{})",
                          is_signed_integer(type.type) ? 's' : 'z', is_bytes ? 'b' : 'w', bits,
                          bits == 512 ? "_mask" : "", source, bits == 512 ? ", ($M){0}, -1" : "")},
             plain) +
         "}";
}

/// "from_float16" or "to_float16" by the CPU's own instruction, if it has one for `type`.
std::optional<std::string> convert_float16(bool widens, RegisterType type, const Isa& isa) {
  const int bits = bits_of(type);
  if (isa.name == "sse2" || bits < 128 || bits > isa.vector_bits) return std::nullopt;
  const bool is_arm = isa.name == "neon";
  // The compilers' builtins for these differ. Clang gives no register of x86's to four halves.
  const bool pads = !is_arm && type.lanes == 4;
  const std::string halves = pads ? "long __attribute__((vector_size(16)))" : "$H";
  const std::string_view instruction =
      is_arm ? (widens ? "fcvtl %0.4s, %1.4h" : "fcvtn %0.4h, %1.4s")
             : (widens ? "vcvtph2ps %1, %0" : "vcvtps2ph $$0, %1, %0");
  return fmt::format(
      "INLINE {0} $SELF({1} x) {{\n  {2} r;\n  __asm__(\"{3}\" : \"={4}\"(r) : \"{4}\"({5}));\n"
      "  return {6};\n}}",
      widens ? "$V" : "$H", widens ? "$H" : "$V", widens ? "$V" : halves, instruction,
      is_arm ? 'w' : 'v', widens && pads ? "(" + halves + "){(long)x}" : "x",
      !widens && pads ? "($H)r[0]" : "r");
}

std::string snippet(const std::string& name, RegisterType type, const Isa& isa) {
  if (name == "from_float16" || name == "to_float16") {
    if (auto text = convert_float16(name[0] == 'f', type, isa)) return std::move(*text);
  }
  if (name == "widen") return widen(type, isa);
  const auto& table = type.lanes == 1 ? kForScalars : kForVectors;
  if (const auto found = table.find(name); found != table.end()) return std::string(found->second);
  if (auto text = pairs_snippet(name, isa)) return *text;
  if (name == "any") return any_lane(type, isa);
  if (name == "modulo") return modulo(type);
  if (name == "saturate") return saturate(type.type);
  if (name == "multiply_add") return multiply_add(type, isa);
  if (name == "load_first" || name == "load_where" || name == "store_first")
    return partial_access(name, type, isa);
  if (name == "store_streaming") return store_streaming(isa);
  if (name == "ramp") {
    std::vector<int64_t> numbers(type.lanes);
    for (int lane = 0; lane < type.lanes; ++lane) numbers[lane] = lane;
    return fmt::format("INLINE $V $SELF(void) {{ return ($V){{{}}}; }}", join(numbers));
  }
  if (name.starts_with("to_"))
    return fmt::format("INLINE $H $SELF($V x) {{ return @{}.Q(($Q){{x}})[0]; }}", name);
  if (name.starts_with("from_")) {
    return fmt::format(
        "INLINE $V $SELF($H h) {{\n  $H four __attribute__((vector_size(8))) = {{h}};\n  return "
        "@{}.Q(four)[0];\n}}",
        name);
  }
  if (auto text = math_snippet(name, type, isa)) return std::move(*text);
  bug("an unknown helper");
}

}  // namespace

std::string CLibrary::type(nest::RegisterType type) {
  const ScalarType element = type.type == ScalarType::Bool ? ScalarType::Int32 : type.type;
  std::string name = nest::type_name(element);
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
    if (text.substr(at).starts_with('$')) {
      result += text[at++];  // Doubled, it stands for itself.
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

std::string first_available(const std::vector<std::string>& builtin_calls,
                            const std::string& fallback) {
  std::string text;
  for (const std::string& call : builtin_calls) {
    if (call.empty()) continue;
    const size_t name = call.find("__builtin");
    text += fmt::format("#{}if __has_builtin({})\n  return {};\n", text.empty() ? "" : "el",
                        call.substr(name, call.find('(', name) - name), call);
  }
  return text.empty() ? fallback + "\n" : text + "#else\n" + fallback + "\n#endif\n";
}

std::string x86_builtin(const std::string& operation, RegisterType type, const Isa& isa,
                        const std::string& arguments, const std::string& extra_for_512) {
  const int bits = bits_of(type);
  if (isa.architecture != "x86_64" || bits < 128 || bits > isa.vector_bits) return "";
  const std::string name =
      fmt::format("__builtin_ia32_{}p{}", operation, type.type == ScalarType::Float32 ? 's' : 'd');
  if (bits == 512) return fmt::format("{}512_mask({}, {})", name, arguments, extra_for_512);
  return fmt::format("{}{}({})", name, bits == 256 ? "256" : "", arguments);
}

}  // namespace tuneyard::cpu
