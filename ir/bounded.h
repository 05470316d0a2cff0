// One kernel for all the sizes within a def's bounds.
//
// Nothing here reasons about symbols. The def is specialised at a few sizes, and what differs
// between those becomes a number that each call gives. The first call with some sizes specialises
// the def for them too, and so proves that nothing else differs.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "ir/kernel.h"
#include "ir/resolve.h"

namespace tuneyard {

/// Throws InputError.
void check_within(const BoundedSize& bound, int64_t size);

/// Immutable, and safe from several threads and after a fork.
class BoundedKernel {
 public:
  /// The def at some sizes.
  struct Instance {
    Kernel kernel;  ///< As if the def had no bounds.
    /// Whether `general` computes the same. If not, a subscript needs a check that it lacks, or two
    /// extents that it takes for one differ.
    bool is_served = false;
    /// The tensors of `general` with the shapes and strides of `kernel`. It has no statements.
    Kernel form;
    Shape extents;  ///< The values of the first of the inputs that `general` adds.
  };

  /// `typical` is the def at the sizes that it is tuned for. Throws InputError.
  BoundedKernel(ResolvedDef def, Source source, const Kernel& typical);

  const std::vector<BoundedSize>& bounds() const { return def_.bounds; }
  /// By bound, as are all `sizes`.
  const Shape& typical_sizes() const { return typical_sizes_; }

  /// The def at its widest. After its own inputs it has a scalar for each extent that varies, and
  /// then one for each such stride.
  const Kernel& general() const { return general_; }
  /// The same as if the typical sizes were the widest. It is only for estimates.
  std::optional<Kernel> general_at_typical() const;
  int added_inputs() const { return general_.input_count - def_.input_count; }

  /// Throws InputError for sizes that are out of bounds, or that the def cannot have.
  std::shared_ptr<const Instance> at(const Shape& sizes) const;

  /// The values of the added inputs, for tensors that are laid out as those of `form`.
  Shape numbers_for(const Instance& instance, const Kernel& form) const;

 private:
  Kernel specialised(const Shape& sizes) const;
  std::vector<Kernel> probes_up_to(const Shape& widest) const;
  std::optional<Kernel> generalise(const Shape& least_widest) const;
  Instance instance_at(const Shape& sizes) const;

  ResolvedDef def_;
  Source source_;
  std::vector<TensorInfo> inputs_;  // At the typical sizes.
  Shape typical_sizes_;
  Kernel general_;
  uint64_t serial_;
};

/// What a back end is to compile for `kernel`.
inline const Kernel& compiled_form(const Kernel& kernel) {
  return kernel.bounded ? kernel.bounded->general() : kernel;  // NOLINT(*-ref-from-parameter)
}

}  // namespace tuneyard
