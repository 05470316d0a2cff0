// A kernel as a pure data flow: each stage fills a whole buffer once, from earlier buffers. The
// language's updates in place, partial ranges, folds and narrowing stores are all spelled out, so
// that no scheduler has to know of them.
#pragma once

#include <optional>
#include <vector>

#include "ir/kernel.h"

namespace tuneyard {

/// The buffer that an epilogue reads for the finished reduction.
inline constexpr int kReductionResult = -1;

inline constexpr int kNoAxis = -1;

struct Stage {
  int buffer = 0;
  /// Of each axis, which starts at 0. The first `rank` are the buffer's; the rest are reduced.
  Shape extents;
  int rank = 0;
  std::optional<Op> reduction;
  ExprPtr value;
  /// If set, what is stored in place of the reduction's result.
  ExprPtr epilogue;
  /// The parts of `value` that may be worth staging.
  std::vector<ExprPtr> operands;
  /// If set, where in its buffer an element goes, instead of at its first `rank` indices.
  std::vector<ExprPtr> subscripts;

  int axis_count() const { return count_of(extents); }
  Shape output_shape() const { return {extents.begin(), extents.begin() + rank}; }
  /// The axes in [first, end) that are longer than 1.
  std::vector<int> long_axes(int first, int end) const;
  std::vector<int> long_axes() const { return long_axes(0, axis_count()); }
  std::vector<int> parallel_axes() const { return long_axes(0, rank); }
  std::vector<int> reduced_axes() const { return long_axes(rank, axis_count()); }
  /// The first of the longest reduced axes, or kNoAxis.
  int longest_reduced_axis() const;
  /// Whether `part` of its value changes along the reduction, and serves several of its results.
  bool reuses(const ExprPtr& part) const;
  /// The element that it writes, as a read.
  ExprPtr target(const std::vector<TensorInfo>& buffers) const;
};

struct Pipeline {
  /// The kernel's inputs and outputs under their own numbers, then temporaries.
  std::vector<TensorInfo> buffers;
  /// For each buffer, the kernel's tensor that a failed check should name.
  std::vector<int> tensors;
  int input_count = 0;
  int argument_count = 0;
  std::vector<Stage> stages;
  VaryingExtents varying;

  /// The stages that read `buffer`.
  std::vector<int> readers_of(int buffer) const;
};

/// The stage that finishes a split reduction. Buffer `parts` has the partial results of `stage`,
/// with a last dimension of `count` for the part.
Stage combining_stage(const Stage& stage, int parts, int64_t count);

/// What a stage's or a buffer's `extent` is in a call.
ExprPtr extent_in_call(const VaryingExtents& varying, int64_t extent);

/// Index 0, index 1 and so on.
std::vector<ExprPtr> first_indices(int count);

/// Leaves out what no output depends on.
Pipeline make_pipeline(const Kernel& kernel);

/// `expr` for use under a new condition, outside of which its reads may be out of range.
ExprPtr with_guarded_reads(const ExprPtr& expr);

/// A term of a reduction that is the identity wherever `condition` fails. It can be skipped there,
/// which frees the `rest` to fuse with the addition.
struct GuardedTerm {
  ExprPtr condition;
  ExprPtr rest;
};
std::optional<GuardedTerm> as_guarded_term(Op reduction, const ExprPtr& term);

/// How far `read` moves, in elements, for a step along `axis`; nothing if that varies.
std::optional<int64_t> stride_along(const ExprPtr& read, int axis, const Shape& strides);

}  // namespace tuneyard
