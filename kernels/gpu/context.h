// The part of a vendor's driver that running and timing kernels takes.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support/error.h"

namespace tuneyard::gpu {

/// Device memory, a module, a stream, an event or a graph, which is released with the last copy.
/// The address of memory is `get()`, and means nothing on the host.
using Handle = std::shared_ptr<void>;

struct Geometry {
  std::array<int64_t, 3> grid{1, 1, 1};
  std::array<int64_t, 3> block{1, 1, 1};
  int64_t shared_bytes = 0;
};

/// How a tensor is cut into boxes for the copy engine of sm_90 and later, which NVIDIA calls TMA.
struct TensorMapLayout {
  static constexpr int kMostAxes = 5;

  struct Axis {
    int64_t extent = 1;
    int64_t stride = 1;  ///< In elements.
    int64_t box = 1;
  };

  int64_t element_type = 0;  ///< A CUtensorMapDataType.
  int64_t element_bytes = 1;
  int64_t swizzle = 0;     ///< A CUtensorMapSwizzle.
  std::vector<Axis> axes;  ///< The last is contiguous.
};

/// The driver's encoding of a layout and an address, which a kernel takes by value.
struct alignas(128) TensorMap {
  std::array<uint64_t, 16> words{};
};

/// One device, with one stream on which everything happens in order. It must outlive its handles.
/// Throws DriverError, and std::bad_alloc if the device's memory runs out.
class Context {
 public:
  virtual ~Context() = default;

  /// Before a thread makes calls. The device stays that thread's current one.
  virtual void activate() = 0;
  /// Instead of that, in a program that has devices and streams of its own: until `leave`, launches
  /// go to its `stream`, and afterwards the thread has the current device that it had before.
  virtual void enter(void* stream) = 0;
  virtual void leave() noexcept = 0;
  /// The one in use.
  virtual void* stream() const = 0;
  /// It keeps no order with the default stream.
  virtual Handle make_stream() = 0;
  /// Whether what is queued now goes into a graph. Nothing may be waited for or allocated then.
  virtual bool is_capturing() = 0;

  virtual Handle allocate(int64_t bytes) = 0;
  /// These two wait for the stream.
  virtual void upload(void* to, const void* from, int64_t bytes) = 0;
  virtual void download(void* to, void* from, int64_t bytes) = 0;
  /// These three are queued as a launch is.
  virtual void copy(void* to, void* from, int64_t bytes) = 0;
  virtual void fill(void* to, uint8_t value, int64_t bytes) = 0;
  virtual void set_word(void* to, uint32_t value) = 0;

  /// `binary` must outlive the module.
  virtual Handle load(const std::string& binary) = 0;
  /// The address and the size of a variable.
  virtual std::pair<void*, int64_t> variable(const Handle& module, const std::string& name) = 0;
  virtual void* kernel(const Handle& module, const std::string& name, int64_t shared_bytes) = 0;
  /// Returns at once. Every argument has the size of a pointer.
  virtual void launch(void* kernel, int64_t blocks, int64_t threads, int64_t shared_bytes,
                      std::span<void*> arguments) = 0;
  /// The same, with the address of each argument's value.
  virtual void launch(void* kernel, const Geometry& geometry, void** places) = 0;
  /// What is read outside the tensor is zero. It does not touch the device.
  virtual TensorMap encode_tensor_map(const TensorMapLayout& layout, void* address) = 0;
  virtual void synchronize() = 0;
  /// Waits for every stream of this process on the device.
  virtual void synchronize_device() = 0;

  virtual bool has_graphs() const = 0;
  /// Makes a graph of what `enqueue` queues, which does not run until it is replayed. `enqueue` may
  /// allocate. The stream must not be the default one.
  virtual Handle capture(const std::function<void()>& enqueue) = 0;
  virtual void replay(const Handle& graph) = 0;

  virtual Handle make_event() = 0;
  virtual void record(const Handle& event) = 0;
  /// What is queued from now on waits for it, and the host does not.
  virtual void queue_behind(const Handle& event) = 0;
  virtual bool has_happened(const Handle& event) = 0;
  /// Both must have happened.
  virtual double seconds_between(const Handle& start, const Handle& end) = 0;
};

/// One handle names another stream in each thread, for both vendors. For that one it is the calling
/// thread, and otherwise none.
inline std::thread::id thread_of(void* stream) {
  constexpr uintptr_t kPerThreadStream = 2;
  return reinterpret_cast<uintptr_t>(stream) == kPerThreadStream ? std::this_thread::get_id()
                                                                 : std::thread::id();
}

/// Enters a context for as long as it lives.
class ContextScope {
 public:
  ContextScope(Context& context, void* stream) : context_(context) { context.enter(stream); }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() { context_.leave(); }

 private:
  Context& context_;
};

}  // namespace tuneyard::gpu
