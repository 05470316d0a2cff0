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

std::string multiply_tf32(std::string_view name) {
  return fmt::format(R"(INLINE f32x4 {}(u32x2 a0, u32x2 a1, u32x2 b, f32x4 c) {{
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
               "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
               : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
               : "r"(a0.x), "r"(a0.y), "r"(a1.x), "r"(a1.y), "r"(b.x), "r"(b.y));
  return c;
}})",
                     name);
}

/// `name` ends with the bytes. Only the widest copy can bypass the first cache.
std::string copy_async(std::string_view name) {
  const std::string_view bytes = name.substr(name.rfind('_') + 1);
  return fmt::format(R"(INLINE void {0}(void* to, const void* from, bool is_wanted) {{
  asm volatile("cp.async.{1}.shared.global [%0], [%1], %2, %3;"
               :
               : "r"((u32)__cvta_generic_to_shared(to)), "l"(from), "n"({2}), "r"(is_wanted ? {2} : 0)
               : "memory");
}})",
                     name, bytes == "16" ? "cg" : "ca", bytes);
}

/// `name` ends with the groups that may still be under way.
std::string await_copies(std::string_view name) {
  return fmt::format(
      R"(INLINE void {}() {{ asm volatile("cp.async.wait_group %0;" : : "n"({}) : "memory"); }})",
      name, name.substr(name.rfind('_') + 1));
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
  if (name.starts_with("copy_async_")) return copy_async(name);
  if (name.starts_with("await_copies_")) return await_copies(name);
  if (name == "commit_copies")
    return R"(INLINE void commit_copies() { asm volatile("cp.async.commit_group ;" : : : "memory"); })";
  if (name == "multiply_float32") return multiply_tf32(name);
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
