#include "kernels/gpu/dialect.h"

#include "support/error.h"

namespace tuneyard::hip {
namespace {

constexpr std::string_view kVectorTypes = R"(typedef u32 u32x2 __attribute__((vector_size(8)));
typedef u32 u32x4 __attribute__((vector_size(16)));
typedef f32 f32x4 __attribute__((vector_size(16)));
)";

std::string multiply(std::string_view name, std::string_view element, std::string_view suffix) {
  return fmt::format(R"(INLINE f32x4 {}(u32x2 a, u32x2 b, f32x4 c) {{
  typedef {} fragment __attribute__((vector_size(8)));
  return __builtin_amdgcn_mfma_f32_16x16x16{}((fragment)a, (fragment)b, c, 0, 0, 0);
}})",
                     name, element, suffix);
}

// hipRTC 5 has neither the headers for 16-bit floats nor the shuffles that end in _sync.
std::string helper(std::string_view name, const gpu::Target& /*target*/) {
  // There is no separate cache. A pointer that is const and restrict gets scalar loads instead.
  if (name == "read_only")
    return "template <class T> INLINE T read_only(const T* p) { return *p; }";
  if (name == "exchange")
    return "template <class T> INLINE T exchange(T x, int bits) { return __shfl_xor(x, bits); }";
  if (name == "from_float16")
    return "INLINE f32 from_float16(u16 h) { return (f32)__builtin_bit_cast(_Float16, h); }";
  // Left to itself, the compiler fuses the conversion with the operation before, and rounds once.
  if (name == "to_float16") {
    return R"(INLINE u16 to_float16(f32 x) {
  asm("" : "+v"(x));
  return __builtin_bit_cast(u16, (_Float16)x);
})";
  }
  // Older compilers take the bare instruction, which is not correctly rounded.
  if (name == "square_root") {
    return R"(#if __clang_major__ < 18
INLINE f32 square_root(f32 x) { return (f32)sqrt((f64)x); }
#else
INLINE f32 square_root(f32 x) { return sqrtf(x); }
#endif)";
  }
  if (name == "multiply_float16") return multiply(name, "_Float16", "f16");
  if (name == "multiply_bfloat16") return multiply(name, "i16", "bf16_1k");
  return "";
}

std::vector<std::string> flags(const gpu::Target& target) {
  return {"--gpu-architecture=" + target.architecture, "-std=c++17", "-O3", "-ffp-contract=off"};
}

}  // namespace

const gpu::Dialect& dialect() {
  static constexpr gpu::Dialect kDialect{kVectorTypes, {"[0]", "[1]", "[2]", "[3]"}, helper, flags};
  return kDialect;
}

}  // namespace tuneyard::hip
