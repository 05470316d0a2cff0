// CUDA's driver API and HIP's module API differ in little but their names, so one Context serves
// both.
#pragma once

#include <bit>
#include <new>
#include <optional>
#include <vector>

#include "kernels/gpu/context.h"

namespace tuneyard::gpu {

/// Throws as a Context does, unless `result` is success. `what` completes "cannot ...".
template <typename Api>
void check(const Api& api, typename Api::Result result, std::string_view what) {
  if (result == Api::kOutOfMemory) throw std::bad_alloc();
  if (result != Api::kSuccess) throw DriverError("cannot {}: {}", what, api.describe(result));
}

/// `Api` has the vendor's types and functions under the names that are used here. `Api::Binding`
/// ties threads to a device.
template <typename Api>
class ApiContext final : public Context {
 public:
  ApiContext(const Api& api, int ordinal) : api_(api), binding_(api, ordinal) {}
  ApiContext(const ApiContext&) = delete;
  ApiContext& operator=(const ApiContext&) = delete;
  ~ApiContext() override {
    if (own_stream_) static_cast<void>(api_.stream_destroy(*own_stream_));
  }

  void activate() override {
    check(binding_.activate(), "use the GPU");
    if (!own_stream_) {
      check(api_.stream_create(&stream_, Api::kNonBlocking), "make a stream");
      own_stream_ = stream_;
    }
    stream_ = *own_stream_;
  }

  void enter(void* stream) override {
    check(binding_.remember(), "find the current GPU");
    check(binding_.activate(), "use the GPU");
    stream_ = as<typename Api::Stream>(stream);
  }

  void leave() noexcept override { static_cast<void>(binding_.restore()); }

  void* stream() const override { return stream_; }

  Handle make_stream() override {
    typename Api::Stream made{};
    check(api_.stream_create(&made, Api::kNonBlocking), "make a stream");
    return own(made, api_.stream_destroy);
  }

  bool is_capturing() override {
    typename Api::CaptureStatus status{};
    check(api_.stream_is_capturing(stream_, &status), "ask about the stream");
    return status != typename Api::CaptureStatus{};
  }

  Handle allocate(int64_t bytes) override {
    Pointer pointer{};
    check(api_.allocate(&pointer, bytes), "allocate memory");
    return own(pointer, api_.free);
  }

  void upload(void* to, const void* from, int64_t bytes) override {
    check(api_.upload(as<Pointer>(to), const_cast<void*>(from), bytes, stream_), "copy to the GPU");
    synchronize();
  }

  void download(void* to, void* from, int64_t bytes) override {
    check(api_.download(to, as<Pointer>(from), bytes, stream_), "copy from the GPU");
    synchronize();
  }

  void copy(void* to, void* from, int64_t bytes) override {
    check(api_.copy(as<Pointer>(to), as<Pointer>(from), bytes, stream_), "copy within the GPU");
  }

  void fill(void* to, uint8_t value, int64_t bytes) override {
    check(api_.fill(as<Pointer>(to), value, bytes, stream_), "fill memory");
  }

  void set_word(void* to, uint32_t value) override {
    check(api_.set_words(as<Pointer>(to), value, 1, stream_), "set a word");
  }

  Handle load(const std::string& binary) override {
    Module module{};
    check(api_.module_load(&module, binary.data()), "load a compiled kernel");
    return own(module, api_.module_unload);
  }

  std::pair<void*, int64_t> variable(const Handle& module, const std::string& name) override {
    Pointer pointer{};
    size_t bytes = 0;
    check(api_.module_variable(&pointer, &bytes, as<Module>(module.get()), name.c_str()),
          "find " + name);
    return {as<void*>(pointer), bytes};
  }

  void* kernel(const Handle& module, const std::string& name, int64_t shared_bytes) override {
    Function function{};
    check(api_.module_function(&function, as<Module>(module.get()), name.c_str()), "find " + name);
    check(api_.allow_shared_memory(function, shared_bytes), "reserve shared memory");
    return function;
  }

  void launch(void* kernel, int64_t blocks, int64_t threads, int64_t shared_bytes,
              std::span<void*> arguments) override {
    places_.clear();
    for (void*& argument : arguments) places_.push_back(static_cast<void*>(&argument));
    launch(kernel, {{blocks, 1, 1}, {threads, 1, 1}, shared_bytes}, places_.data());
  }

  void launch(void* kernel, const Geometry& geometry, void** places) override {
    const auto& [grid, block, shared_bytes] = geometry;
    check(api_.launch(as<Function>(kernel), grid[0], grid[1], grid[2], block[0], block[1], block[2],
                      shared_bytes, stream_, places, nullptr),
          "launch a kernel");
  }

  TensorMap encode_tensor_map(const TensorMapLayout& layout, void* address) override {
    TensorMap map;
    check(api_.encode_tensor_map(map, layout, address), "encode a tensor map");
    return map;
  }

  void synchronize() override { check(api_.stream_synchronize(stream_), "finish a kernel"); }

  void synchronize_device() override { check(api_.device_synchronize(), "finish a kernel"); }

  bool has_graphs() const override { return api_.has_graphs(); }

  Handle capture(const std::function<void()>& enqueue) override {
    if (!has_graphs()) throw DriverError("this driver cannot capture kernels in a graph");
    const auto captured = stream_;
    typename Api::Graph graph{};
    check(api_.capture_begin(captured, Api::kRelaxedCapture), "capture a graph");
    try {
      enqueue();
    } catch (...) {
      if (api_.capture_end(captured, &graph) == Api::kSuccess) own(graph, api_.graph_destroy);
      throw;
    }
    check(api_.capture_end(captured, &graph), "capture a graph");
    const Handle outline = own(graph, api_.graph_destroy);
    typename Api::GraphExec ready{};
    check(api_.graph_instantiate(&ready, graph, 0), "instantiate a graph");
    return own(ready, api_.graph_exec_destroy);
  }

  void replay(const Handle& graph) override {
    check(api_.graph_launch(as<typename Api::GraphExec>(graph.get()), stream_), "replay a graph");
  }

  Handle make_event() override {
    Event event{};
    check(api_.event_create(&event, 0), "make an event");
    return own(event, api_.event_destroy);
  }

  void record(const Handle& event) override {
    check(api_.event_record(as<Event>(event.get()), stream_), "record an event");
  }

  void queue_behind(const Handle& event) override {
    check(api_.stream_wait(stream_, as<Event>(event.get()), 0), "wait for an event");
  }

  bool has_happened(const Handle& event) override {
    const auto result = api_.event_query(as<Event>(event.get()));
    if (result != Api::kNotReady) check(result, "finish a kernel");
    return result == Api::kSuccess;
  }

  double seconds_between(const Handle& start, const Handle& end) override {
    float milliseconds = 0;
    check(api_.event_elapsed(&milliseconds, as<Event>(start.get()), as<Event>(end.get())),
          "read events");
    return milliseconds * 1e-3;
  }

 private:
  using Pointer = Api::Pointer;
  using Module = Api::Module;
  using Function = Api::Function;
  using Event = Api::Event;

  template <typename T, typename From>
  static T as(From handle) {
    // NOLINTNEXTLINE(bugprone-bitwise-pointer-cast): one vendor's pointer is the other's integer.
    return std::bit_cast<T>(handle);
  }

  // After a fault, releasing fails too, and there is nothing to be done about it.
  template <typename T, typename Release>
  static Handle own(T object, Release release) {
    return {as<void*>(object), [release](void* held) { static_cast<void>(release(as<T>(held))); }};
  }

  void check(Api::Result result, std::string_view what) const { gpu::check(api_, result, what); }

  const Api& api_;
  Api::Binding binding_;
  std::optional<typename Api::Stream> own_stream_;
  Api::Stream stream_{};
  std::vector<void*> places_;
};

}  // namespace tuneyard::gpu
