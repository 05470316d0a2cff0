// A program with emulated GPUs, streams and memory of its own, for tests of the C++ API.
#pragma once

#include <deque>

#include "kernels/local_device.h"
#include "support/dynamic_library.h"
#include "support/text.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/project.h"
#include "tuneyard/runtime.h"

namespace tuneyard::test {

using Floats = std::vector<float>;

/// The tensors are on the second GPU, while the first is the current one.
class GpuCaller : public OnEmulators, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    OnEmulators::SetUp();
    if (IsSkipped()) return;
    set("TUNEYARD_CACHE", cache_.path().c_str());
    set("TUNEYARD_COORDINATOR", nullptr);
    driver_.emplace(Path(emulators()) / (is_cuda() ? "cuda/libcuda.so.1" : "hip/libamdhip64.so"));
    const std::vector<LocalDevice> gpus = devices_of(GetParam());
    second_ = gpus[1].gpu->open();
    stream.handle = make_stream();
    first_ = gpus[0].gpu->open();
  }

  static bool is_cuda() { return std::string_view(GetParam()) == "cuda"; }

  /// On the current device.
  void* make_stream() const {
    void* made = nullptr;
    driver_->function<int(void**, unsigned)>(
        {is_cuda() ? "cuStreamCreate" : "hipStreamCreateWithFlags"})(&made, 0);
    return made;
  }

  void* current_device() const {
    void* found = nullptr;
    driver_->function<int(void**)>({is_cuda() ? "cuCtxGetCurrent" : "hipGetDevice"})(&found);
    return found;
  }

  void* allocate(int64_t bytes) {
    const gpu::ContextScope scope(*second_, nullptr);
    return memory_.emplace_back(second_->allocate(bytes)).get();
  }

  DLTensor on_gpu(const Floats& values, Shape shape, Shape strides = {}) {
    void* data = allocate(4 * std::ssize(values));
    write(data, values);
    const int rank = count_of(shape);
    return {data,
            {is_cuda() ? kDLCUDA : kDLROCM, 1},
            rank,
            {kDLFloat, 32, 1},
            shapes_.emplace_back(std::move(shape)).data(),
            strides.empty() ? nullptr : shapes_.emplace_back(std::move(strides)).data()};
  }

  void write(void* data, const Floats& values) {
    const gpu::ContextScope scope(*second_, nullptr);
    second_->upload(data, values.data(), 4 * std::ssize(values));
  }

  Floats read(void* data, int count) {
    Floats values(count);
    const gpu::ContextScope scope(*second_, nullptr);
    second_->download(values.data(), data, 4 * count);
    return values;
  }

  /// What `call` has the driver do.
  std::vector<std::string> queued_by(const std::function<void()>& call) const {
    control("queued");
    call();
    return split(read_value(control_file("queued")), '\n');
  }

  std::string on_stream(const std::string& what = "") const {
    return fmt::format("1 {} {}", reinterpret_cast<uintptr_t>(stream.handle), what);
  }

  /// Captures `call` as PyTorch does, so that it can neither allocate in the driver nor wait. The
  /// result replays it.
  std::function<void()> captured(const std::function<void()>& call) {
    const auto on_second = [this](const char* cuda, const char* hip, auto... arguments) {
      const gpu::ContextScope scope(*second_, nullptr);
      EXPECT_EQ(
          driver_->function<int(decltype(arguments)...)>({is_cuda() ? cuda : hip})(arguments...),
          0);
    };
    void* graph = nullptr;
    const auto end = [&] {
      on_second("cuStreamEndCapture", "hipStreamEndCapture", stream.handle, &graph);
    };
    on_second("cuStreamBeginCapture_v2", "hipStreamBeginCapture", stream.handle, 0);
    try {
      call();
    } catch (...) {
      end();
      throw;
    }
    end();
    on_second("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags", &graph, graph, 0ULL);
    return [=, this] { on_second("cuGraphLaunch", "hipGraphLaunch", graph, stream.handle); };
  }

  tc::Stream stream;

 private:
  TemporaryFolder cache_;
  std::optional<DynamicLibrary> driver_;
  std::unique_ptr<gpu::Context> first_;
  std::unique_ptr<gpu::Context> second_;
  std::vector<gpu::Handle> memory_;
  std::deque<Shape> shapes_;
};

}  // namespace tuneyard::test
