// A scheduled kernel as data: loops and branches over typed registers. Schedulers make it through
// NestBuilder, and printers turn it into source text without making any choice of their own.
#pragma once

#include <compare>
#include <cstdint>
#include <variant>
#include <vector>

#include "ir/affine.h"

namespace tuneyard::nest {

/// A position in `Nest::registers`. Addresses and loop bounds are affine in registers of the
/// nest's `index_type`.
using Register = int;
inline constexpr Register kNone = -1;

struct RegisterType {
  ScalarType type = ScalarType::Int64;  ///< Never a 16-bit float.
  int lanes = 1;

  auto operator<=>(const RegisterType&) const = default;
};

enum class Code : uint8_t {
  Constant,   ///< The scalar whose bits are `number`; a float has those of a double.
  Address,    ///< The value of `address`.
  Operate,    ///< `op` on `args`, lane by lane and never lazily. `id` names a called function,
              ///< and `number` is 1 if that call `is_weight`.
  Fma,        ///< args[0] * args[1] + args[2], rounded once or twice.
  Broadcast,  ///< A scalar in every lane.
  Ramp,       ///< 0, 1, 2 and so on.
  Assemble,   ///< A scalar for each of the first lanes; the rest are 0.
  Lane,       ///< Lane `number` of a vector.
  Shuffle,    ///< The lanes `picks` of args[0] followed by args[1].
  Any,        ///< Whether some lane is true.
  Load,       ///< `number` elements of buffer `id` from `address`; further lanes are 0. With a
              ///< mask in `args`, only its true lanes are touched.
  Check,      ///< args[0] if it is in [0, number); otherwise 0, and the call fails for tensor `id`.
  LoadWords,  ///< The bits of `number` elements of buffer `id`. On a GPU, `address` is aligned.
  /// On a CPU, args[2] plus the products of the two bfloat16 in each word of args[0] and args[1].
  DotPairs,

  // Only on GPUs, where a vector is a few 32-bit words in one thread.
  Quotient,   ///< `address`, which is not negative, over `number`.
  Remainder,  ///< What that leaves.
  /// Where 16-byte piece number `address` lies in a tile with `number` pieces to a row, so that
  /// the same piece of eight rows is in eight different banks.
  Swizzle,
  Unpack,    ///< Element `number` of words that hold the ScalarType `id`.
  Pack,      ///< Words that hold `args` as the ScalarType `id`.
  Exchange,  ///< args[0] of the thread in this warp whose number differs in the bits of `number`.
  /// Four 8x8 matrices of 16-bit elements, spread over the warp. Each thread gives the `address` of
  /// one row in buffer `id`. They are transposed if `number` is 1.
  LoadMatrices,
  /// The warp's matrix instruction for the ScalarType `id`: fragments, then the accumulator.
  MultiplyMatrices,
};

constexpr bool is_load(Code code) {
  return code == Code::Load || code == Code::LoadWords || code == Code::LoadMatrices;
}

struct Operation {
  Code code = Code::Constant;
  RegisterType type;
  std::vector<Register> args;
  Op op = Op::Constant;
  int id = 0;
  int64_t number = 0;
  Affine address;
  std::vector<int> picks;

  auto operator<=>(const Operation&) const = default;
};

struct Statement;
using Block = std::vector<Statement>;

/// Gives a register its only value.
struct Define {
  Register result;
  Operation operation;
};

/// Sets a register that changes, such as an accumulator.
struct Assign {
  Register variable;
  Register value;
  bool declares = false;
};

/// The first `count` lanes, converted to the buffer's type. On a GPU, more than one element comes
/// as words.
struct Store {
  int buffer;
  Affine address;
  Register value;
  int count;
  Register fewer = kNone;  ///< On a CPU, a count from 1 up that takes the place of that one.
};

struct Loop {
  Register counter;
  Affine begin;
  Affine end;
  int64_t step = 1;
  int64_t unroll = 1;
  Block body;
};

struct Branch {
  Register condition;
  Block taken;
  Block otherwise;
};

/// Starts to copy `count` elements to a GPU's shared memory, or zeros where `condition` fails.
struct Copy {
  int buffer;
  Affine address;
  int source;
  Affine from;
  int count;
  Register condition = kNone;
};

/// Has a CPU fetch the line that is `ahead` bytes after an element. It never faults.
struct Prefetch {
  enum class Use : uint8_t {
    Once,      ///< It passes by the outer caches.
    Repeated,  ///< It waits in the level-2 cache.
    Write,     ///< Other cores give it up.
  };
  int buffer;
  Affine address;
  int64_t ahead;
  Use use;
};

struct Barrier {
  enum class Kind : uint8_t {
    Threads,  ///< A GPU's block waits for all its threads, which then see each other's stores.
    Commit,   ///< Closes a group of this thread's copies.
    Await,    ///< Waits for all its groups but the last `pending`.
  };
  Kind kind = Kind::Threads;
  int64_t pending = 0;
};

struct Statement {
  std::variant<Define, Assign, Store, Copy, Prefetch, Loop, Branch, Barrier> what;
};

enum class Storage : uint8_t {
  Input,
  Output,
  Scratch,  ///< Seen by every task.
  Private,  ///< One copy for each thread, and valid only within a task.
  Shared,   ///< In the shared memory of a GPU's block.
};

struct Buffer {
  ScalarType type = ScalarType::Float32;
  Storage storage = Storage::Scratch;
  int64_t bytes = 0;
  int64_t offset = 0;  ///< Of a shared one, in the block's memory.
  /// A CPU writes its whole, aligned vectors straight to memory, without first reading their lines.
  bool has_streaming_stores = false;
};

/// Tasks that may run at once and in any order. Each phase sees all that earlier ones wrote. On a
/// GPU a phase is a launch, and a task is a block of `threads` threads that all run the body.
struct Phase {
  int64_t tasks = 1;
  int threads = 1;
  Register task = kNone;
  Block body;
  std::vector<int> buffers;  ///< Those that it touches.

  // Only on GPUs.
  Register thread = kNone;
  std::vector<int> read_only;  ///< Buffers that it reads through the read-only cache.
  int min_blocks = 1;          ///< That must fit on a multiprocessor at once.
};

struct Nest {
  /// The kernel's inputs and outputs come first, under their own numbers.
  std::vector<Buffer> buffers;
  std::vector<RegisterType> registers;
  std::vector<Phase> phases;
  ScalarType index_type = ScalarType::Int64;
};

}  // namespace tuneyard::nest
