// A tile program: launches of tasks, each of which loops over blocks and computes small tensors,
// called tiles. It says what is computed when, and where each value lives. How one operation is
// spread over vectors, threads or matrix units is left to a back end, or to Triton.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ir/affine.h"
#include "kernels/fusion.h"

namespace tuneyard::tile {

inline constexpr int kNoDim = -1;
inline constexpr int kNoSchedule = -1;

/// An index of a launch, which is cut into blocks. The last block may be short.
struct Dim {
  int64_t extent = 1;
  int64_t block = extent;
  int64_t span = extent;  ///< One task's share, in whole blocks or else all of it.

  int64_t blocks() const { return ceil_div(extent, block); }
  int64_t parts() const { return ceil_div(extent, span); }
};

/// Computes one tile: a stage over the current block of each of its dims. With a reduction it is a
/// reduce or a dot, and without one it is elementwise. Reads are its loads, and the conditions
/// around them their masks.
struct Operation {
  Stage stage;
  std::vector<int> dims;       ///< By axis; kNoDim to cover all of it.
  int schedule = kNoSchedule;  ///< The number of its options, if it has any.
  /// If set, its buffer has a further, last dimension for the task's part of this dim.
  int part = kNoDim;
  /// If set, its last axis is over the parts of this dim of the launch before.
  std::optional<Dim> combined;

  /// Whether it reads the element that it writes, as a loop-carried value does.
  bool updates() const;
  /// The different reads of its value and its epilogue, apart from the reduction's result.
  std::vector<ExprPtr> reads() const;
};

struct Statement;
using Block = std::vector<Statement>;

/// Over the blocks of `dims` in the task's share, the last one fastest.
struct Loop {
  std::vector<int> dims;
  Block body;
  /// If set, the numbers of its one dim's first block and of the one after its last. Index i is the
  /// number of dim i's block, or for the loop's own dim, of the task's part. A read is of a local.
  ExprPtr begin;
  ExprPtr end;
  bool has_whole_blocks = false;  ///< It stops before a short one.
};

struct Statement {
  std::variant<Operation, Loop> what;
};

/// A buffer of which each task holds only the current tile.
struct Local {
  std::vector<int> dims;  ///< By dimension, as an operation's.
  int fastest = -1;       ///< A dimension to lay out innermost, instead of the last.
};

/// One digit of a task's number. It adds `weight` times itself to the task's part of `dim`.
struct Digit {
  int dim = 0;
  int64_t count = 1;
  int64_t weight = 1;
  bool counts_down = false;
};

/// What is known of a launch's loop over dependent reductions, for the passes that change it.
struct Sweep {
  int number = 0;  ///< Of its options.
  int dim = 0;     ///< That it loops over. Those before it are its rows.
  /// Affine in the dims' indices. Where one is negative, the loop's terms are masked.
  std::vector<Affine> unmasked;
  /// If set, masked terms do count unless this operation, after all the others, gives 0.
  std::optional<Operation> masked_terms_count;

  /// How to combine a carried value from several tasks.
  struct Merge {
    Operation operation;  ///< Its last axis is over the tasks, and is yet to be given its extent.
    int parts = 0;        ///< The buffer that it reads them from.
  };
  std::vector<Merge> merges;
};

/// Tasks that may run at once and in any order. Each launch sees all that earlier ones wrote.
struct Launch {
  std::vector<Dim> dims;
  Block body;
  std::map<int, Local> locals;  ///< By buffer.
  std::vector<Digit> grid;      ///< The slowest first.
  int64_t workers = 0;          ///< If set, so many take the tasks in turns.
  std::optional<Sweep> sweep;

  int64_t tasks() const;
  /// Whether it is one operation, whose dims are its axes.
  bool is_lone() const;
  Operation& first();
  const Operation& first() const;
};

struct Program {
  /// As a pipeline's, and then those that passes add.
  std::vector<TensorInfo> buffers;
  std::vector<int> tensors;
  /// For each buffer that is another's memory, as rows of whole vectors: that other one.
  std::map<int, int> views;
  int input_count = 0;
  int argument_count = 0;
  std::vector<Launch> launches;
  VaryingExtents varying;  ///< Of dims, of operations' axes and of buffers.
  /// A call has only the tasks that its own extents need, as on a GPU.
  bool has_tasks_by_call = false;

  /// A dense temporary.
  int add_buffer(const std::string& name, ScalarType type, const Shape& shape);
};

/// One operation, in one task.
Launch lone_launch(Stage stage, int schedule = kNoSchedule);
/// The stages of `run`, with a task for each of the `tiles` that they share.
Launch joined_launch(const Fusion& fusion, const Fused& fused, const Run& run, const Shape& tiles);
/// With no launches yet.
Program empty_program(const Pipeline& pipeline);
/// A launch for each run of stages. `shared_tiles` is by group.
Program make_program(const Fusion& fusion, const std::vector<FusionChoice>& choices,
                     const std::vector<Shape>& shared_tiles);

/// In order, and inside loops too.
std::vector<Operation*> operations_in(Block& block);
std::vector<const Operation*> operations_in(const Block& block);
std::vector<const Operation*> operations_in(const Statement& statement);
/// By axis, the most of it that the operation covers at once.
Shape tile_of(const Launch& launch, const Operation& operation);
/// The shape and the strides of one tile of a local.
TensorInfo tile_of(const Program& program, const Launch& launch, int buffer);
/// The numbers of the first block of a loop over one dim, and of the one after its last.
struct Blocks {
  ExprPtr begin;
  ExprPtr end;
};
/// Those of the task's share, as a loop's bounds are written.
Blocks share_of(const Launch& launch, int dim);
Blocks blocks_of(const Launch& launch, const Loop& loop);
/// Where a sweep's first loop is in its body.
Block::iterator sweep_loop(Launch& launch);

/// For people, and for the tests of passes.
std::string to_string(const Program& program);

}  // namespace tuneyard::tile
