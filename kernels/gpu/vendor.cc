#include "kernels/gpu/vendor.h"

#include "kernels/cuda/dialect.h"
#include "kernels/gpu/clock_lock.h"
#include "kernels/hip/dialect.h"
#include "support/text.h"

namespace tuneyard::gpu {

HardwareClass Gpu::hardware() const {
  HardwareClass result = target.hardware();
  result.speed.merge(monitor->settings());
  if (auto label = environment("TUNEYARD_GPU_CLOCKS")) {
    result.speed["stated_clocks"] = std::move(*label);
  } else if (const auto megahertz = locked_megahertz(*this)) {
    result.speed["locked_clock"] = fmt::format("{} MHz", *megahertz);
  }
  return result;
}

std::unique_ptr<Context> Gpu::open() const {
  std::unique_ptr<Context> context = attach();
  context->activate();
  return context;
}

std::unique_ptr<Context> Gpu::attach() const { return vendor_of(target.backend()).open(ordinal); }

const Vendor& vendor_of(const std::string& backend) {
  return backend == "cuda" ? cuda::vendor() : hip::vendor();
}

const Dialect& dialect_of(const Target& target) {
  return target.is_nvidia() ? cuda::dialect() : hip::dialect();
}

}  // namespace tuneyard::gpu
