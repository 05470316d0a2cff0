// Computes expressions for one thread.
#pragma once

#include <vector>

#include "kernels/gpu/block.h"

namespace tuneyard::gpu {

/// Where an expression is computed.
struct Location {
  std::vector<Affine> indices;          ///< Each is within its range.
  nest::Register result = nest::kNone;  ///< The finished reduction, for an epilogue.
};

class Evaluator {
 public:
  /// Along index i, the thread's locations lie next to each other in runs of `runs[i]`. Reads
  /// follow them with vectors of up to `vector` elements.
  Evaluator(Block& block, Shape runs, int64_t vector)
      : block_(block), builder_(block.builder), runs_(std::move(runs)), vector_(vector) {}

  /// From now on, a vector from `buffer` holds no element of another thread's.
  void read_only_own(int buffer) { owned_ = buffer; }

  nest::Register evaluate(const ExprPtr& expr, const Location& location);
  /// For a value that a store as `type` is about to round anyway.
  nest::Register evaluate_for(ScalarType type, const ExprPtr& expr, const Location& location);
  /// Reduces `term` into `accumulator`.
  void accumulate(Op op, const ExprPtr& term, const Location& location, nest::Register accumulator);

  Affine address_of(const ExprPtr& access, const Location& location);

 private:
  nest::Register evaluate_lazy(const ExprPtr& expr, const Location& location);
  nest::Register combined(Op op, const ExprPtr& term, const Location& location,
                          nest::Register accumulator);

  Block& block_;
  nest::NestBuilder& builder_;
  Shape runs_;
  int64_t vector_;
  int owned_ = kReductionResult;
};

/// How many neighbouring elements one thread reaches with accesses that move by `stride` along
/// an index whose locations lie in runs of `run`.
int64_t reach_of(int64_t stride, int64_t run);

}  // namespace tuneyard::gpu
