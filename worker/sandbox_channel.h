// The conversation between a worker and its sandbox: a request, then a Measurement in reply. The
// steps are small so that the worker can give each a deadline of its own.
#pragma once

#include <optional>
#include <string>

#include "kernels/gpu/vendor.h"
#include "protocol/trial.h"
#include "worker/fixture.h"
#include "worker/sampler.h"

namespace tuneyard {

struct SandboxRequest {
  enum class Step : uint8_t {
    Prepare,  ///< Make the inputs and the reference for `workload`, from `seed`.
    Load,     ///< Make `library` the candidate.
    Poison,   ///< Fill its scratch memory and the outputs of `inputs` with patterns.
    Run,      ///< Call it once on `inputs`; the reply has the time.
    Verify,   ///< Compare the outputs of `inputs` with the reference.
    Sample,   ///< Time it as `plan` and `timing` say.
    Trust,    ///< Take the outputs of `inputs` for the reference of a template.
  };

  Step step = Step::Prepare;
  Workload workload;
  Timing timing = Timing::Warm;
  uint64_t seed = 0;
  std::string library;
  InputKind inputs = InputKind::Real;
  SamplingPlan plan;
  /// The device to prepare. For a GPU, `library` is then the binary of its instruments.
  std::string backend = "cpu";
  int ordinal = 0;
};

/// The one that a `Prepare` names. Throws gpu::DriverError.
gpu::Gpu leased_gpu(const SandboxRequest& request);
/// The reply to a request that has thrown it.
Measurement failure_of(const gpu::DriverError& error);

/// How a sandbox ends when a candidate has run it out of memory.
inline constexpr int kOutOfMemoryStatus = 86;

bool send_request(int fd, const SandboxRequest& request);
bool send_reply(int fd, const Measurement& reply);

/// Nothing if the other side has gone.
std::optional<SandboxRequest> receive_request(int fd);
/// Nothing if the other side has gone or talks nonsense, or at `deadline`.
std::optional<Measurement> receive_reply(int fd, double deadline);

}  // namespace tuneyard
