#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "executor/aten/libtorch.h"
#include "executor/launcher.h"
#include "kernels/local_device.h"

namespace tuneyard::plan {

using aten::Memory;

/// The memory and the streams of one of this machine's devices, by way of LibTorch if that runs
/// there, and else of the driver. Safe from several threads; its functions throw Error.
class DeviceRuntime : public std::enable_shared_from_this<DeviceRuntime> {
 public:
  DeviceRuntime(LocalDevice device, const aten::LibTorch& library);
  DeviceRuntime(const DeviceRuntime&) = delete;
  DeviceRuntime& operator=(const DeviceRuntime&) = delete;
  ~DeviceRuntime();

  const std::string& name() const { return name_; }
  const std::optional<gpu::Gpu>& gpu() const { return device_.gpu; }
  bool has_library() const { return has_library_; }

  /// LibTorch's for this thread, else the default one.
  void* current_stream() const;
  /// Makes `stream` LibTorch's current one, until the result is dropped.
  std::shared_ptr<void> enter_stream(void* stream) const;
  bool is_capturing(void* stream);

  Memory allocate(int64_t bytes);
  /// For work on the stream of `call`, which must be LibTorch's current one. Neither this nor
  /// dropping it waits for the device.
  Memory allocate(int64_t bytes, const Call& call);

  void fill(std::byte* to, uint8_t value, int64_t bytes, void* stream);

  /// These wait for the stream.
  void upload(std::byte* to, const std::byte* from, int64_t bytes, void* stream);
  void download(std::byte* to, std::byte* from, int64_t bytes, void* stream);
  void synchronize(void* stream);
  void synchronize_device();

  /// On the host, these two give `memory` itself.
  Memory from_host(const Memory& memory, int64_t bytes);
  Memory to_host(const Memory& memory, int64_t bytes);

 private:
  /// A stream, the thread if the handle names one for each, and a size.
  using BlockKind = std::tuple<void*, std::thread::id, int64_t>;

  template <typename Body>
  void with_context(void* stream, const Body& body);
  gpu::Handle allocate_in_driver(int64_t bytes);
  Memory reuse(int64_t bytes, void* stream);

  LocalDevice device_;
  std::string name_;
  const aten::LibTorch& library_;
  bool has_library_;
  std::mutex turn_;
  std::unique_ptr<gpu::Context> context_;
  // Of the driver's memory: what calls are done with, and what a graph may use at any time.
  std::multimap<BlockKind, gpu::Handle> spare_;
  std::vector<gpu::Handle> captured_;
};

}  // namespace tuneyard::plan
