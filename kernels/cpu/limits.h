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

/// For a quotient or a remainder of integers by a power of two, its exponent.
std::optional<int> shift_of(const Expr& expr);

/// The short axes whose index picks a constant or a subscript, as in `i == 1 ? 1.0 : -1.0`.
/// Unrolled, that costs nothing, and their elements share most of their loads.
std::vector<int> table_axes(const Stage& stage);

struct Access {
  ExprPtr read;
  std::vector<std::optional<int64_t>> strides;  // By axis.
  int operand = -1;                             ///< That it is, or whose small integers it has.
  int within = -1;  ///< The operand for which it has scales or zero points.
  int64_t source_elements = 0;
  int64_t element_bytes = 0;  ///< As they are stored.
  bool is_blocked = false;    ///< Then one of its strides holds only within a block.

  int64_t source_bytes() const { return source_elements * element_bytes; }
  bool is_narrow() const { return element_bytes < 4; }
};

/// What an expression does for one element.
class Profile {
 public:
  Profile(const Stage& stage, const ExprPtr& expr, const std::vector<TensorInfo>& buffers);

  struct Operation {
    uint64_t axes = 0;  ///< That it depends on.
    double cost = 0;
    int within = -1;  ///< The operand that it dequantises.
  };

  std::vector<Operation> operations;
  std::vector<Access> accesses;

 private:
  void add_operations(const Stage& stage, const ExprPtr& expr, int within);
};

}  // namespace tuneyard::cpu
