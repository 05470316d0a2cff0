// The conversation between a worker and its sandbox: a request, then a Measurement in reply.
#pragma once

#include <optional>
#include <string>

#include "tunable/builder.h"

namespace tuneyard {

/// A call of the `Runner`'s function that the step names, with those arguments that it takes.
struct SandboxRequest {
  enum class Step : uint8_t {
    Prepare,
    Load,
    Poison,
    Run,
    Verify,
    Trust,
    Sample,
    Release,
    Roofline
  };

  Step step = Step::Prepare;
  Runner::Setup setup;
  Executable executable;
  InputKind inputs = InputKind::Real;
  SamplingPlan plan;
  Timing timing = Timing::Warm;
};

/// How a sandbox ends when a candidate has run it out of memory.
inline constexpr int kOutOfMemoryStatus = 86;

/// Text is JSON, for a `SandboxSetup::program`. A request has `step`, `seed`, `backend`, `ordinal`,
/// `options`, `files`, `inputs`, `count`, `seconds` and `timing`. A reply may have `failure`,
/// `detail`, `samples` and `rough`.
enum class Encoding : uint8_t { Binary, Text };

bool send_request(int fd, const SandboxRequest& request, Encoding encoding);
bool send_reply(int fd, const Measurement& reply);

/// Nothing if the other side has gone.
std::optional<SandboxRequest> receive_request(int fd);
/// Nothing if the other side has gone or talks nonsense, or at `deadline`.
std::optional<Measurement> receive_reply(int fd, double deadline, Encoding encoding);

}  // namespace tuneyard
