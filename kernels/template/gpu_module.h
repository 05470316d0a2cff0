#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/template/template.h"
#include "kernels/gpu/context.h"
#include "support/files.h"

namespace tuneyard::templates {

/// A template's compiled kernel, loaded onto a device. What it is made from must outlive it. Throws
/// as a context does, and Error if the binary does not suit the template.
class GpuModule {
 public:
  /// `interface` has the arguments' tensors.
  GpuModule(gpu::Context& context, const Path& binary, const Template& bound,
            const Kernel& interface);

  /// Sets the symbols, and returns what queues one call. `on_device` is by tensor, and `on_host`
  /// gives the value of a scalar, which must last.
  std::function<void()> bind(std::vector<void*> on_device,
                             const std::function<const std::byte*(int tensor)>& on_host);

 private:
  gpu::Context& context_;
  const Template& bound_;
  const Kernel& interface_;
  std::string image_;
  gpu::Handle module_;
  gpu::Geometry geometry_;
  void* kernel_ = nullptr;
  std::vector<std::pair<int, void*>> symbols_;  // A tensor, and its variable.
};

/// What `binary` calls the kernel `entry`, whose name C++ may have mangled. Throws Error if several
/// could be meant.
std::string symbol_of(const std::string& entry, std::string_view binary);

}  // namespace tuneyard::templates
