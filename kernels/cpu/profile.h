#pragma once

#include <optional>
#include <vector>

#include "kernels/pipeline.h"

namespace tuneyard::cpu {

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
