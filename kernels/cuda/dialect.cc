#include "kernels/gpu/dialect.h"

#include "support/error.h"

namespace tuneyard::cuda {
namespace {

std::string load_matrices(std::string_view name, std::string_view modifier) {
  return fmt::format(R"(INLINE u32x4 {}(const u16* row) {{
  u32x4 r;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
               : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
               : "r"((u32)__cvta_generic_to_shared(row))
               : "memory");
  return r;
}})",
                     name, modifier);
}

std::string multiply(std::string_view name, std::string_view type) {
  return fmt::format(R"(INLINE f32x4 {0}(u32x4 a, u32 b0, u32 b1, f32x4 c) {{
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.{1}.{1}.f32 "
               "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
               : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
  return c;
}})",
                     name, type);
}

std::string narrow(std::string_view name, std::string_view type) {
  return fmt::format(R"(INLINE u16 {}(f32 x) {{
  u16 r;
  asm("cvt.rn.{}.f32 %0, %1;" : "=h"(r) : "f"(x));
  return r;
}})",
                     name, type);
}

std::string helper(std::string_view name, const gpu::Target& target) {
  if (name == "read_only")
    return "template <class T> INLINE T read_only(const T* p) { return __ldg(p); }";
  if (name == "exchange") {
    return "template <class T> INLINE T exchange(T x, int bits) { return "
           "__shfl_xor_sync(0xffffffffu, x, bits); }";
  }
  if (name == "from_float16") {
    return R"(INLINE f32 from_float16(u16 h) {
  f32 r;
  asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(h));
  return r;
})";
  }
  if (name == "to_float16") return narrow(name, "f16");
  if (name == "to_bfloat16" && target.compute_capability() >= 80) return narrow(name, "bf16");
  if (name == "load_matrices") return load_matrices(name, "");
  if (name == "load_matrices_transposed") return load_matrices(name, ".trans");
  if (name == "multiply_float16") return multiply(name, "f16");
  if (name == "multiply_bfloat16") return multiply(name, "bf16");
  return "";
}

std::vector<std::string> flags(const gpu::Target& target) {
  return {"--gpu-architecture=" + target.architecture, "--std=c++17", "--fmad=false"};
}

}  // namespace

const gpu::Dialect& dialect() {
  static constexpr gpu::Dialect kDialect{
      "typedef uint2 u32x2;\ntypedef uint4 u32x4;\ntypedef float4 f32x4;\n",
      {".x", ".y", ".z", ".w"},
      helper,
      flags};
  return kDialect;
}

}  // namespace tuneyard::cuda
