// Built in place of vendor/ where CUDA's headers are missing.
#include "kernels/gpu/vendor.h"

namespace tuneyard::cuda {

const gpu::Vendor& vendor() {
  throw Error("this build was made without CUDA's headers; './dev build' fetches them");
}

}  // namespace tuneyard::cuda
