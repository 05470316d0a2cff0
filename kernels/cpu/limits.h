// What a stage's schedule takes, and may take, of registers, code and memory.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/schedule.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

inline constexpr int64_t kMaxPackedBytes = int64_t{64} << 20;
/// Up to this distance between lanes, loading everything between them is quicker than picking.
inline constexpr int64_t kLongestShuffledStride = 4;
/// With fewer columns, a transposition in registers is slower than moving single elements.
inline constexpr int64_t kFewestTransposedColumns = 4;

/// Whether the stage's unrolled body is small enough to compile quickly.
bool compiles_quickly(const Stage& stage, const StageSchedule& schedule,
                      const std::vector<TensorInfo>& buffers);

/// The same for its further bodies, one for each length that can be left of an axis that varies.
bool leftovers_compile_quickly(const Stage& stage, const StageSchedule& schedule,
                               const std::vector<TensorInfo>& buffers,
                               const VaryingExtents& varying);

/// The registers that the stage's tile takes.
int64_t registers_used(const Stage& stage, const StageSchedule& schedule);

/// The most that one thread holds of a packed operand.
int64_t packed_bytes(const Stage& stage, const StageSchedule& schedule, int operand);

struct Access {
  ExprPtr read;
  std::vector<std::optional<int64_t>> strides;  // By axis.
  int operand = -1;
  int64_t source_elements = 0;

  int64_t source_bytes() const { return source_elements * bytes_of(read->type); }
};

/// What an expression does for one element.
class Profile {
 public:
  Profile(const Stage& stage, const ExprPtr& expr, const std::vector<TensorInfo>& buffers);

  std::vector<std::pair<uint64_t, double>> operations;  ///< The axes each depends on, and its cost.
  std::vector<Access> accesses;

 private:
  void add_operations(const ExprPtr& expr);
};

}  // namespace tuneyard::cpu
