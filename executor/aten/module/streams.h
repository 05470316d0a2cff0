// LibTorch's streams and graphs, without the GPU vendors' headers, which a machine need not have.
#pragma once

#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>

#include <array>

#include "executor/aten/module/failures.h"

namespace tuneyard::aten::bridge {

inline c10::Stream current_stream(at::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

/// LibTorch numbers a stream that it has not made by its handle, and the default one 0.
inline c10::Stream stream_with(void* handle, at::Device device) {
  const c10::Stream current = current_stream(device);
  if (current.native_handle() == handle) return current;
  constexpr c10::StreamId kLegacyHandle = 1;
  const auto id = reinterpret_cast<c10::StreamId>(handle);
  return c10::Stream(c10::Stream::UNSAFE, device, id == kLegacyHandle ? 0 : id);
}

/// An at::cuda::CUDAGraph, which alone can give a capture a pool of LibTorch's memory for itself.
/// Its header needs the vendor's, so its members are found by their linker names.
class Graph {
 public:
  /// It starts to capture.
  Graph() {
    const c10::InferenceMode ordinary(false);  // It keeps tensors with the random generator.
    member<bool>("C1Eb")(object_.data(), false);
    try {
      constexpr int kThreadLocal = 1;
      using Pool = std::pair<unsigned long long, unsigned long long>;
      member<Pool, int>(is_for_amd() ? "13capture_beginESt4pairIyyE20hipStreamCaptureMode"
                                     : "13capture_beginESt4pairIyyE21cudaStreamCaptureMode")(
          object_.data(), {}, kThreadLocal);
    } catch (...) {
      destroy_(object_.data());
      throw;
    }
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { destroy_(object_.data()); }

  void end_capture() {
    end_capture_(object_.data());
    has_ended_ = true;
  }
  /// Until then, LibTorch's allocator has a pointer to it.
  bool has_ended() const { return has_ended_; }
  void replay() { replay_(object_.data()); }

 private:
  template <typename... Arguments>
  using Member = void (*)(void*, Arguments...);

  static bool is_for_amd() { return dlopen("libtorch_hip.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

  template <typename... Arguments>
  static Member<Arguments...> member(const std::string& name) {
    void* library =
        dlopen(is_for_amd() ? "libtorch_hip.so" : "libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    void* found =
        library != nullptr ? dlsym(library, ("_ZN2at4cuda9CUDAGraph" + name).c_str()) : nullptr;
    if (found == nullptr) fail("this LibTorch has graphs of another kind");
    return reinterpret_cast<Member<Arguments...>>(found);
  }

  Member<> destroy_ = member("D1Ev");
  Member<> end_capture_ = member("11capture_endEv");
  Member<> replay_ = member("6replayEv");
  bool has_ended_ = false;
  alignas(64) std::array<std::byte, 16384> object_{};  // It takes a few hundred bytes.
};

}  // namespace tuneyard::aten::bridge
