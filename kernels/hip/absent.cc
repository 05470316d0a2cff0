// Built in place of vendor/ where HIP's headers are missing.
#include "kernels/gpu/vendor.h"

namespace tuneyard::hip {

const gpu::Vendor& vendor() {
  throw Error("this build was made without HIP's headers; './dev build' fetches them");
}

}  // namespace tuneyard::hip
