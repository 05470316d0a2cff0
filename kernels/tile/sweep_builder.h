// What the ways of sweeping have in common. Their expressions are over the sweep's own indices: its
// rows, then the swept one, and then any further axes of one result.
#pragma once

#include <memory>

#include "kernels/tile/program.h"

namespace tuneyard::tile {

/// Makes the operations of a sweep, and the locals that they write.
class SweepBuilder {
 public:
  SweepBuilder(Program& target, const Shape& rows, int64_t length);

  int swept() const { return launch.sweep->dim; }
  /// Whether `expr` is the same all along a row.
  bool is_of_row(const ExprPtr& expr) const { return (expr->indices >> swept()) == 0; }
  /// Whether `expr` has axes beyond the rows and the swept one.
  bool is_wide(const ExprPtr& expr) const { return (expr->indices >> (swept() + 1)) != 0; }

  /// A new local, as the read of its element. It has the rows, and the further axes `width`.
  ExprPtr row_local(const std::string& name, ScalarType type, const Shape& width = {});
  /// The same with the rows and the swept axis.
  ExprPtr block_local(const std::string& name, ScalarType type);
  ExprPtr scalar_local(const std::string& name, ScalarType type);

  /// `target` = `value`, for each of its elements. `width` has the extents of the further axes.
  Operation assign(const ExprPtr& target, const ExprPtr& value, const Shape& width = {}) const;
  /// `target` = the reduction of `term` over the indices that `target` lacks, among the swept one
  /// and the further ones. `epilogue` may read `result_of(target)`.
  Operation reduce(const ExprPtr& target, Op op, const ExprPtr& term, const Shape& width = {},
                   const ExprPtr& epilogue = nullptr) const;
  /// The same over the rows too.
  Operation reduce_rows(const ExprPtr& target, Op op, const ExprPtr& term) const;
  static ExprPtr result_of(const ExprPtr& target);

  /// Starts a loop-carried value.
  void carry(const ExprPtr& local, const ExprPtr& initial, const Shape& width = {});
  /// One task's value of what is carried, for `merge`. The swept index counts the tasks.
  ExprPtr part_of(const ExprPtr& carried);
  void merge(const ExprPtr& carried, Op op, const ExprPtr& term, const Shape& width = {});

  Program& program;
  Launch launch;  ///< Its body is what comes before the loop.
  Block step;     ///< The loop's body.

 private:
  ExprPtr local(const std::string& name, ScalarType type, const std::vector<int>& indices,
                const Shape& width);
  int64_t extent_of(int index, const Shape& width) const;
  Operation operation(const ExprPtr& target, const std::vector<int>& reduced, const Shape& width,
                      Stage stage) const;

  std::map<int, int> parts_;  // By carried buffer.
};

/// A later sum that may be taken in the same sweep as the first reduction.
struct DependentSum {
  int buffer = 0;
  std::string name;
  ExprPtr term;
  Shape width;
};

/// One way to take dependent reductions together. Each value that it gives is what a reduction has
/// come to after the loop, and may read the buffers of the earlier ones.
class Recurrence {
 public:
  /// Whether an expression reads the result of a reduction that is in the sweep.
  using Dependence = std::function<bool(const ExprPtr&)>;

  virtual ~Recurrence() = default;
  /// Takes `sum` in, if it has the form for that.
  virtual bool accept(const DependentSum& sum, const Dependence& depends) = 0;
  /// Builds the loop, with `term` for the first reduction's and `change` applied to the others'.
  /// Returns the first reduction's value, and then each accepted sum's.
  virtual std::vector<ExprPtr> build(const std::function<ExprPtr(const ExprPtr&)>& change) = 0;
  /// `expr`, which comes after the loop, in a form that is cheaper for what the sums are.
  virtual ExprPtr cheapened(const ExprPtr& expr) const { return expr; }
};

/// For the greatest of `term`, which buffer `first` holds, and sums of exponentials below that.
std::unique_ptr<Recurrence> online_softmax(SweepBuilder& builder, int first, const ExprPtr& term);
/// For the sum of `term`, and the sum of its squared distances from something made of that.
std::unique_ptr<Recurrence> welford(SweepBuilder& builder, const ExprPtr& term);

}  // namespace tuneyard::tile
