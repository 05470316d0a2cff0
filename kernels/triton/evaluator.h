// Prints the loads, the arithmetic and the store of one tile.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/interval.h"
#include "kernels/gpu/in_call.h"
#include "kernels/triton/arithmetic.h"
#include "kernels/triton/descriptor.h"
#include "kernels/triton/rereads.h"

namespace tuneyard::triton {

/// A variable of a kernel: a scalar, or a tensor with a dimension for each axis of its frame.
struct Value {
  std::string name;
  ScalarType type = ScalarType::Int32;  ///< As Triton has it, so it may be a 16-bit float.
  uint64_t axes = 0;                    ///< Along which it is not broadcast.
  bool is_padded = false;               ///< It is 0 past the end of each of those.
};

/// The most bytes that a buffer spans in any call.
int64_t reach_in_bytes(const TensorInfo& buffer);

/// What is known at the line of a kernel that is being printed.
struct KernelText {
  const tile::Program& program;
  const tile::Launch& launch;
  Arithmetic& arithmetic;
  bool uses_descriptors = false;
  Rereads rereads;

  std::string text;
  int depth = 1;
  int variables = 0;
  std::map<int, std::string> origins;  ///< By dim, the first index of its current block.
  std::set<int> whole;                 ///< Dims whose current block is sure not to be short.
  /// By buffer. A tile has a dimension for each of its `axes`, which count the buffer's.
  std::map<int, Value> locals;
  std::set<int> pointers;  ///< The buffers that it needs as such.
  std::vector<Descriptor> descriptors;
  std::set<int> numbers;  ///< The inputs that it needs by value.

  void line(const std::string& content);
  /// A new variable with this value.
  std::string let(const std::string& value);
  /// An expression for such an input, in 64 bits.
  std::string number(int input);
  /// One for a count in 32 bits: `pieces` if there are any, and else `otherwise`.
  std::string in_call(const std::optional<gpu::Pieces>& pieces, int64_t otherwise = 0);
  /// `body` is printed in a loop or a branch with this head, and what it defines ends with it.
  void loop(const std::string& head, const std::function<void()>& body);
};

/// For expressions over `frame`: the axes whose blocks are longer than 1, in the order in which
/// tensors have them. It remembers what it has printed, so it must not outlive a loop.
class Evaluator {
 public:
  Evaluator(KernelText& kernel, const tile::Operation& operation, std::vector<int> frame);

  /// What an epilogue reads.
  void set_result(Value result) { result_ = std::move(result); }
  Value evaluate(const ExprPtr& expr) { return evaluate(expr, nullptr); }
  /// With a float's 16 bits widened or rounded as needed.
  Value as(const Value& value, ScalarType type);
  /// With every dimension of the frame at its whole length.
  Value broadcast(const Value& value);
  /// `value` with `filler` past the ends of `axes`.
  Value pad(const Value& value, uint64_t axes, Scalar filler);
  /// To the operation's target.
  void store(const Value& value, const std::string& part);

  Shape shape() const;

 private:
  /// A read that may fault happens only where `guard` holds.
  Value evaluate(const ExprPtr& expr, const Value* guard);
  Value compute(const ExprPtr& expr, const Value* guard);
  Value choose(const ExprPtr& expr, const Value* guard);
  Value call(const ExprPtr& expr, const Value* guard);
  Value index(int axis);
  Value read(const ExprPtr& expr, const Value* guard);
  Value read_local(const ExprPtr& expr);
  Value address(const ExprPtr& access, const Value* guard, std::vector<Value>& masks,
                const std::string& part = "");
  Value check(const Value& subscript, const ExprPtr& access, int dimension, const Value* guard,
              std::vector<Value>& masks);
  std::optional<DescribedAccess> described(const ExprPtr& access) const;
  /// "d0.load([...]" or the like, and the frame's axes in the descriptor's order.
  std::pair<std::string, std::vector<int>> through(const DescribedAccess& access,
                                                   std::string_view verb);
  /// `name` has a dimension for each of `axes`.
  Value into_frame(std::string name, const std::vector<int>& axes, ScalarType type);
  /// Whether each of `axes` is before its end, where it may not be.
  std::vector<Value> inside(uint64_t axes);
  Value all_of(const std::vector<Value>& conditions);
  Value spread(const Value& value, uint64_t axes);
  Value define(const std::string& text, ScalarType type, uint64_t axes);

  KernelText& kernel_;
  const tile::Operation& operation_;
  std::vector<int> frame_;
  Shape blocks_;  // By axis.
  KnownBounds bounds_;
  Value result_;
  std::map<std::string, std::string> known_;  // Variables, by their text.
};

}  // namespace tuneyard::triton
