// What passes between Tuneyard and the module that is compiled against LibTorch. Another compiler
// may have built the module, so it is all plain data, and no exception crosses.
#pragma once

#include <cstdint>

namespace tuneyard::aten::bridge {

template <typename Item>
struct Items {
  const Item* data;
  int64_t count;

  const Item* begin() const { return data; }
  const Item* end() const { return data + count; }
};

/// As graph::Value. Values are numbered by their place in a Program.
struct Value {
  const char* type;
  Items<int64_t> shape;
  Items<int64_t> strides;
  int base;  ///< Negative for a root.
  int64_t offset;
};

/// As graph::Argument.
struct Argument {
  enum class Kind : uint8_t { None, Bool, Integer, Real, Text, Tensor, Type, Device, List };

  Kind kind;
  const char* name;
  int64_t integer;
  double real;
  const char* text;
  Items<Argument> items;
};

/// As graph::Node.
struct Node {
  const char* id;
  const char* op;
  Items<Argument> arguments;
  Items<int> outputs;
};

struct Program {
  Items<Value> values;
  Items<Node> nodes;
  Items<int> inputs;
  Items<int> outputs;
};

/// A device is a GPU's number, or this.
inline constexpr int kCpu = -1;

struct Block {
  void* data;
  void* owner;  ///< A c10::StorageImpl, for `release`.
};

/// Null on success, and else a message that lasts until the thread's next call.
using Failure = const char*;

struct Functions {
  Failure (*prepare)(const Program* program, int device, void** sequence);
  Failure (*run)(const void* sequence, void* const* inputs, Block* outputs);
  void (*discard)(void* sequence);
  Failure (*allocate)(int64_t bytes, int device, Block* block);
  void (*release)(void* owner);
  Failure (*copy)(const Value* from, void* from_data, int from_device, const Value* to,
                  void* to_data, int to_device);
  /// A stream is a cudaStream_t or a hipStream_t. All the above use the thread's current ones.
  Failure (*current_stream)(int device, void** stream);
  Failure (*enter_stream)(int device, void* stream, void** guard);
  void (*leave_stream)(void* guard);
  /// These too work on the current stream.
  Failure (*begin_capture)(void** graph);
  Failure (*end_capture)(void* graph);
  Failure (*replay)(void* graph);
  void (*discard_graph)(void* graph);
  Failure (*seed)(uint64_t seed);
  void (*adopt_threads)();
  /// The text lasts until the thread's next call.
  Failure (*precision)(const char** text);
  Failure (*set_precision)(const char* text);
};

/// The module's one symbol, a function that returns `const Functions*`.
inline constexpr const char* kEntry = "tuneyard_aten_functions";

}  // namespace tuneyard::aten::bridge
