#include "kernels/cpu/pairs.h"

#include <algorithm>

namespace tuneyard::cpu {
namespace {

constexpr const char* kPlainPairs = R"(INLINE $V $SELF($U a, $U b, $V c) {
  c = @multiply_add(($V)(a << 16), ($V)(b << 16), c);
  return @multiply_add(($V)(a & 0xffff0000), ($V)(b & 0xffff0000), c);
})";

// As assembly, they need no flag that would let the compiler use them elsewhere.
constexpr const char* kX86Pairs = R"(INLINE $V $SELF($U a, $U b, $V c) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
})";
constexpr const char* kArmPairs = R"(INLINE $V $SELF($U a, $U b, $V c) {
  __asm__(".arch armv8.2-a+bf16\n\tbfdot %0.4s, %1.8h, %2.8h" : "+w"(c) : "w"(a), "w"(b));
  return c;
})";

// A virtual machine takes microseconds to answer, so it is asked once.
constexpr const char* kX86Question = R"(static int $SELF(void) {
  static _Atomic int known;
  if (!known) {
    unsigned a = 7, b, c = 1, d;
    __asm__("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
    known = a >> 5 & 1 ? 1 : -1;  // AVX512_BF16
  }
  return known > 0;
})";
constexpr const char* kArmQuestion = R"(unsigned long getauxval(unsigned long);
static int $SELF(void) { return getauxval(26) >> 14 & 1; }  // HWCAP2_BF16)";

}  // namespace

std::optional<std::array<ExprPtr, 2>> paired_reads(const ExprPtr& term) {
  if (term->op != Op::Multiply || term->type != ScalarType::Float32) return std::nullopt;
  std::array reads{term->args[0], term->args[1]};
  for (ExprPtr& read : reads) {
    while (read->op == Op::Cast && read->type == ScalarType::Float32) read = read->args[0];
    if (read->op != Op::Read || read->may_fault) return std::nullopt;
  }
  return reads;
}

int pair_axis(const Stage& stage, const std::vector<TensorInfo>& buffers) {
  const auto reads = stage.reduction == Op::Add ? paired_reads(stage.value) : std::nullopt;
  if (!reads) return kNoAxis;
  for (const int axis : stage.reduced_axes()) {
    const auto has_pairs = [&](const ExprPtr& read) {
      const TensorInfo& buffer = buffers[read->id];
      return buffer.type == ScalarType::BFloat16 && stride_along(read, axis, buffer.strides) == 1;
    };
    if (std::ranges::all_of(*reads, has_pairs)) return axis;
  }
  return kNoAxis;
}

bool may_have_dot_product(const Isa& isa) { return isa.name == "avx512" || isa.name == "neon"; }

std::optional<std::string> pairs_snippet(const std::string& name, const Isa& isa) {
  const bool is_arm = isa.name == "neon";
  if (name == "dot_pairs") return kPlainPairs;
  if (name == "native_dot_pairs") return is_arm ? kArmPairs : kX86Pairs;
  if (name == "has_dot_product") return is_arm ? kArmQuestion : kX86Question;
  return std::nullopt;
}

}  // namespace tuneyard::cpu
