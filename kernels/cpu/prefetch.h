// A panel is the part of an operand that one register tile reads. Only the first tile to pass over
// a panel of a large operand reads memory, and it waits while the others leave memory idle. With
// the option `prefetch`, each step of each tile fetches a little of what lies behind the panel.
// Fetching a tile's share in one burst gains nothing, since the core then waits for that.
#pragma once

#include <optional>

#include "kernels/cpu/register_tile.h"
#include "kernels/cpu/target.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

/// A smaller operand stays in a core's cache.
inline constexpr int64_t kLeastPrefetchedBytes = 128 << 10;

/// A larger one comes from memory, or from the far side of a shared cache.
inline constexpr int64_t kLeastDistantBytes = 16 << 20;

/// Whether its result or an operand is large enough.
bool has_much_to_prefetch(const Stage& stage, const std::vector<TensorInfo>& buffers);

/// Whether an output is so large that no cache would keep it, and the CPU can write it to memory
/// without first reading its lines.
bool may_stream_stores(const TensorInfo& output, const Isa& isa);

struct RegisterLoops {
  std::vector<int> axes;  ///< From the outside in.
  Shape tile;
  Box around;  ///< What they cover.
};

/// Fetches the lines that `tile` is to store to, or that its epilogue reads, while it computes.
/// Stores that miss would wait for theirs one after the other. A tile that `is_brief` leaves too
/// little time for that, and fetches the lines that lie some way behind its own.
void prefetch_ends(nest::NestBuilder& builder, const Layouts& layouts, const ExprPtr& access,
                   nest::Prefetch::Use use, RegisterTile& tile, Vectors vectors, bool is_brief);

class PanelPrefetch {
 public:
  /// For the register tile `box`, whose reduction runs over `reduced` from the outside in. Nothing
  /// unless `read` is of a large input, and its panel lies in one piece or a few.
  static std::optional<PanelPrefetch> of(nest::NestBuilder& builder, const Layouts& layouts,
                                         const ExprPtr& read, const RegisterLoops& loops,
                                         const std::vector<int>& reduced, const Box& box);

  /// In the step of the reduction that `box` is at.
  void fetch(nest::NestBuilder& builder, const Box& box) const;

 private:
  int buffer_ = 0;
  Affine start_;                  // Of this tile's share, less what its first step adds.
  std::map<int, int64_t> paces_;  // By reduced axis, in elements.
  Shape lines_;                   // The bytes from there to each line that a step fetches.
};

}  // namespace tuneyard::cpu
