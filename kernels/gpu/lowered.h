// A kernel made ready for one GPU: what all its schedules have in common.
#pragma once

#include <optional>
#include <vector>

#include "kernels/gpu/target.h"
#include "kernels/tile/contraction.h"
#include "kernels/tile/online.h"

namespace tuneyard::gpu {

using tile::Contraction;
using tile::has_checks;
using tile::narrowest_type;

struct Lowered {
  Lowered(const Kernel& kernel, Target gpu);
  Lowered(const Lowered&) = delete;
  Lowered& operator=(const Lowered&) = delete;

  Target target;
  Fusion fusion;
  tile::OnlineLaunches online;
  std::vector<Stage> stages;  ///< Those that have options.
  /// The pipeline's and the sweeps', but a temporary whose values are 16-bit floats is stored so.
  std::vector<TensorInfo> buffers;
  /// By stage, if the target has matrix units for it.
  std::vector<std::optional<Contraction>> contractions;
};

}  // namespace tuneyard::gpu
