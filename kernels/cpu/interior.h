// Guards such as a convolution's padding hold everywhere but at the borders. Testing them once for
// a whole box lets its interior run without them.
#pragma once

#include <functional>
#include <vector>

#include "kernels/cpu/tiling.h"

namespace tuneyard::cpu {

class Interior {
 public:
  Interior(const ExprPtr& value, const Shape& extents);

  /// Whether some guard depends on `axis`.
  bool depends_on(int axis) const;

  /// Builds `body` with the unguarded value for when all of `box` is interior, and with the whole
  /// value for when it is not.
  void specialise(nest::NestBuilder& builder, const Box& box,
                  const std::function<void(const ExprPtr&)>& body) const;

 private:
  ExprPtr value_;
  ExprPtr unguarded_;
  std::vector<Affine> conditions_;  // Of the axes; each is at least 0 in the interior.
};

}  // namespace tuneyard::cpu
