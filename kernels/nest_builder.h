// Builds a loop nest. An operation is made once and at the outermost place where its operands are
// known, so a scheduler can ask for each value wherever it is used, and still get the reuse that
// makes a register tile pay.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "ir/kernel.h"
#include "kernels/nest.h"

namespace tuneyard::nest {

/// Where the elements of a buffer that expressions name are, at some place in a nest.
struct BufferLayout {
  int buffer = 0;  ///< Of the nest.
  int tensor = 0;  ///< What a failed check names.
  Shape shape;     ///< What checked subscripts must stay within.
  /// An element is at `offset` plus each subscript times its stride.
  Shape strides;
  Affine offset;
  bool has_whole_vectors = false;  ///< An aligned vector around an element is inside the buffer.
  std::map<int, VaryingStride> varying_strides;  ///< These take the place of `strides`.
};

/// Nothing moves out of a branch, or out of a loop that may not run. A load does not move above a
/// store to its buffer that was built before it; one that a later store should feed on a loop's
/// next turn has to be only inside a branch, or in a loop that `carries_memory`.
class NestBuilder {
 public:
  using Body = std::function<void()>;

  explicit NestBuilder(ScalarType index_type = ScalarType::Int64, VaryingExtents varying = {})
      : varying_(std::move(varying)) {
    nest_.index_type = index_type;
  }

  ScalarType index_type() const { return nest_.index_type; }
  int add_buffer(Buffer buffer);
  Buffer& buffer(int id) { return nest_.buffers[id]; }
  RegisterType type_of(Register value) const { return nest_.registers[value]; }

  /// Everything else is built inside the `body` of a phase, which gets the task's number.
  void phase(int64_t tasks, int threads, const std::function<void(const Affine&)>& body);
  struct LaunchShape {
    int64_t blocks = 1;
    int threads = 1;
    int min_blocks = 1;
    bool read_only = false;  ///< What it does not write goes through the read-only cache.
  };
  /// A phase on a GPU, whose `body` gets the numbers of the block and the thread.
  void launch(const LaunchShape& shape,
              const std::function<void(const Affine&, const Affine&)>& body);
  struct LoopShape {
    Affine begin;
    Affine end;
    int64_t step = 1;
    int64_t unroll = 1;
    bool may_be_empty = false;
    /// A turn may load what the one before it stored, so no load from outside it serves inside.
    bool carries_memory = false;
  };
  void loop(const LoopShape& shape, const std::function<void(const Affine&)>& body);
  void branch(Register condition, const Body& taken, const Body& otherwise = {});
  /// Takes the first way if each of `conditions` is at least 0.
  void branch(const std::vector<Affine>& conditions, const Body& taken, const Body& otherwise = {});

  Register define(Operation operation);
  /// Whether each of `conditions` is at least 0; kNone if that is plain to see.
  Register all_hold(const std::vector<Affine>& conditions);
  Register constant(ScalarType type, Scalar value);
  Register address(const Affine& value);
  /// Scalar operands are broadcast beside vectors. Not for casts and calls.
  Register operate(Op op, std::vector<Register> args);
  /// For an `operation` that needs its type and its operands' lanes settled, as in `operate`.
  Register lanewise(Operation operation, ScalarType result);
  Register cast(Register value, ScalarType type);
  Register broadcast(Register value, int lanes);
  Register lane(Register vector, int number);
  Register shuffle(Register a, Register b, std::vector<int> picks);
  Register load(int buffer, const Affine& address, int lanes, int count, Register mask = kNone);
  /// An operation on addresses that is not affine.
  Affine combine(Op op, const Affine& a, const Affine& b);

  /// An int32 expression of `indices` as an address. `read` loads a scalar.
  Affine evaluate(const ExprPtr& expr, const std::vector<Affine>& indices,
                  const std::function<Register(int buffer)>& read);

  bool varies(int64_t extent) const { return varying_.contains(extent); }
  /// What a stage's or a buffer's `extent` is in a call.
  Affine extent_in_call(int64_t extent);
  /// `subscript` times the stride of an axis of `layout`.
  Affine distance(const BufferLayout& layout, int axis, const Affine& subscript);
  /// The int64 `subscript` if it is within that axis. Otherwise 0, and the call fails.
  Register checked(const BufferLayout& layout, int axis, Register subscript);

  Register variable(Register initial);
  void assign(Register variable, Register value);
  void store(int buffer, const Affine& address, Register value, int count, Register fewer = kNone);
  void copy(const Copy& copy);
  void prefetch(const Prefetch& prefetch);
  void barrier(Barrier barrier = {});

  Nest finish() { return std::move(nest_); }

 private:
  struct Scope {
    bool is_barrier = false;
    Block block;
    std::map<Operation, Register> known;
    std::set<int> written;
  };

  static constexpr int kChanges = -1;

  int depth() const { return count_of(scopes_) - 1; }
  Register add_register(RegisterType type, int depth);
  Affine scalar(int buffer);
  void note_write(int buffer);
  Block in_scope(bool is_barrier, const Body& body);

  Nest nest_;
  VaryingExtents varying_;
  std::vector<Scope> scopes_;
  std::vector<int> depths_;  // Where each register is defined, or kChanges.
  std::set<int> touched_;    // By this phase.
  std::set<int> loaded_;     // Since their last store.
};

}  // namespace tuneyard::nest
