// Sums of products of bfloat16, with two neighbouring elements in each 32-bit lane. That is the
// form of the dot-product instructions, `vdpbf16ps` and `bfdot`. Without them, a shift and a mask
// still widen twice as many elements as one load of half a vector does.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "kernels/cpu/target.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

/// The two reads, if `term` is just their product in float32.
std::optional<std::array<ExprPtr, 2>> paired_reads(const ExprPtr& term);

/// The reduced axis along which `stage` could take pairs, or kNoAxis.
int pair_axis(const Stage& stage, const std::vector<TensorInfo>& buffers);

/// Whether some CPUs with `isa` have the instruction. A hardware class does not say, so the code
/// has both forms, and asks the CPU that it runs on.
bool may_have_dot_product(const Isa& isa);

/// The C library's "dot_pairs", "native_dot_pairs" and "has_dot_product". Nothing for another name.
std::optional<std::string> pairs_snippet(const std::string& name, const Isa& isa);

}  // namespace tuneyard::cpu
