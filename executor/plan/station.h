#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "executor/aten/libtorch.h"
#include "kernels/local_device.h"

namespace tuneyard::plan {

using aten::Memory;

/// The memory of one of this machine's devices. All that happens on a GPU is in the order of its
/// default stream. Safe from several threads; its functions throw Error.
class Station : public std::enable_shared_from_this<Station> {
 public:
  Station(LocalDevice device, const aten::LibTorch& library, bool has_library);

  const std::string& name() const { return name_; }

  /// From LibTorch if that runs here, since it keeps what is freed for the next call.
  Memory allocate(int64_t bytes);
  void upload(std::byte* to, const std::byte* from, int64_t bytes);
  void download(std::byte* to, std::byte* from, int64_t bytes);
  void synchronize();

  /// On the host, these two give `memory` itself.
  Memory from_host(const Memory& memory, int64_t bytes);
  Memory to_host(const Memory& memory, int64_t bytes);

 private:
  template <typename Body>
  void with_context(const Body& body);

  LocalDevice device_;
  std::string name_;
  const aten::LibTorch& library_;
  bool has_library_;
  std::mutex turn_;
  std::unique_ptr<gpu::Context> context_;
};

}  // namespace tuneyard::plan
