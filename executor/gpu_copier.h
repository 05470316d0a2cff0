#pragma once

#include "executor/launcher.h"

namespace tuneyard {

/// Copies between tensors in a GPU's memory, whatever their strides and alignment.
class GpuCopier {
 public:
  /// `context` must outlive it. Throws as that does.
  GpuCopier(gpu::Context& context, const Compile& builder);

  /// What it asks its builder for.
  static std::string source();

  /// They have one type and shape.
  void enqueue(const Argument& from, const Argument& to);

 private:
  gpu::Context& context_;
  std::string image_;
  gpu::Handle module_;
  void* kernel_;
};

}  // namespace tuneyard
