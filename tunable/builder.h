// A kind's part of a trial. Its `Builder` compiles candidates in the worker, and its `Runner`
// checks and times them in a sandbox, which is a child process that may crash or hang.
#pragma once

#include <cmath>
#include <memory>
#include <stop_token>

#include "support/clock.h"
#include "support/confinement.h"
#include "tunable/hardware.h"
#include "tunable/trial.h"

namespace tuneyard {

inline constexpr double kCompileSeconds = 120;

/// Paths, by names of a kind's own. A confined sandbox gets copies.
using Files = std::map<std::string, std::string>;

/// A candidate that is ready to run.
struct Executable {
  Candidate candidate;
  Files files;
};

struct BuildContext {
  WorkerDevice device;  ///< When it compiles for another worker, only that one's class.
  std::string program;  ///< The tuneyard executable.
  Path binaries;        ///< A folder for what is worth keeping, which the worker trims.
  double seconds = kCompileSeconds;          ///< For one compile.
  const Confinement* confinement = nullptr;  ///< For the workload's compilers and its sandbox.
};

struct BuildResult {
  Measurement outcome;  ///< A failure, if it has failed.
  Files files;
  std::string fingerprint;    ///< If set, a search times only the first that has it.
  int64_t spilled_bytes = 0;  ///< If more than its yardstick's, it is not timed.
  std::string binary;         ///< For `Builder::adopt` on another worker.
};

inline constexpr std::string_view kNoReference = "the trusted configuration gives no reference: ";

/// What a workload's sandbox needs.
struct SandboxSetup {
  Measurement outcome;                   ///< A failure, if it cannot be had.
  Files files;                           ///< For `Runner::prepare`.
  std::vector<std::string> environment;  ///< NAME=VALUE.
  int64_t memory_limit = 0;              ///< In bytes; 0 for none.
  std::optional<Executable> trusted;     ///< A candidate whose outputs are to be the reference.
  /// Instead, candidates that are run to see which agree. The first of the largest group is
  /// trusted.
  std::vector<Candidate> voters;
  /// If set, the sandbox is this command. It takes the `Runner`'s steps in JSON, as
  /// worker/sandbox_channel.h has them, and may write in its TMPDIR. It is kept after reporting a
  /// wrong result or a crash, so it must end instead if that has damaged its references.
  std::vector<std::string> program;
};

/// For one workload on one device. By itself it compiles nothing. Its functions may throw Error.
class Builder {
 public:
  explicit Builder(BuildContext context) : context_(std::move(context)) {}
  virtual ~Builder() = default;

  const BuildContext& context() const { return context_; }

  /// Called from several threads at once.
  virtual BuildResult build(const Candidate& /*candidate*/, const std::stop_token& /*stop*/) const {
    return {};
  }
  /// Takes another worker's `BuildResult::binary`, so that `build` need not compile.
  virtual void adopt(const Candidate& /*candidate*/, const std::string& /*binary*/) const {}
  virtual SandboxSetup sandbox(const std::stop_token& /*stop*/) const { return {}; }
  /// Adds what its sandbox must read. `home` is the folder in which that may write.
  virtual void allow(Confinement& /*confinement*/, const Path& /*home*/,
                     const std::stop_token& /*stop*/) const {}
  /// The workload's own limit on one call.
  virtual double call_seconds() const { return HUGE_VAL; }
  /// Whether its sandbox answers `Runner::roofline`.
  virtual bool has_roofline() const { return false; }
  /// Whether its sandbox obeys `SamplingPlan::rotates_outputs`, and that can change a time.
  virtual bool can_rotate_outputs() const { return false; }

  /// A digest of the installed files that its builds include; empty for none.
  virtual std::string headers() const { return ""; }
  /// Looks at those again, while no build is under way. True if later builds may differ.
  virtual bool refresh() { return false; }

 private:
  BuildContext context_;
};

enum class InputKind : uint8_t {
  /// Floats of both signs with all their digits, on cache lines. Timing uses these.
  Real,
  /// Floats are 1, 2 or 3, so sums and products are exact in any order, and a single term that is
  /// dropped from a million shows. Each tensor ends right at a page that cannot be touched.
  Whole,
};

struct SamplingPlan {
  int count = 1;
  /// It gives up on reaching `count` after this long, though not before a few attempts.
  double seconds = 0;
  /// A call writes elsewhere than the last ones did, as it does for a caller who allocates.
  bool rotates_outputs = false;

  /// Whether to make attempt number `attempt`, having `taken` samples.
  bool goes_on(size_t taken, int attempt, double deadline) const {
    constexpr int kFewestAttempts = 3;
    return static_cast<int>(taken) < count &&
           (attempt < kFewestAttempts || monotonic_seconds() < deadline);
  }
};

/// Its steps are small so that the worker can give each a deadline of its own. One that throws
/// Error fails as a bad workload in `prepare`, as a compile error in `load`, and else as a crash.
class Runner {
 public:
  struct Setup {
    Workload workload;
    uint64_t seed = 0;  ///< For the inputs.
    std::string backend = "cpu";
    int ordinal = 0;  ///< Of the GPU.
  };

  virtual ~Runner() = default;

  /// Makes the inputs and the reference. `files` are those of the `SandboxSetup`.
  virtual Measurement prepare(const Setup& setup, const Files& files) = 0;
  /// Makes it the candidate of the steps below.
  virtual void load(const Executable& executable) = 0;
  /// Fills its outputs and its scratch memory with patterns, so that stale results cannot pass.
  virtual void poison(InputKind /*inputs*/) {}
  /// Calls it once. The one sample is the time.
  virtual Measurement run(InputKind inputs) = 0;
  /// Compares the outputs of the last call with the reference.
  virtual Measurement verify(InputKind inputs) = 0;
  /// Takes them for the reference instead. See `SandboxSetup::trusted`.
  virtual Measurement trust(InputKind /*inputs*/) { return {}; }
  /// Times it on `InputKind::Real`.
  virtual Measurement sample(const SamplingPlan& plan, Timing timing) = 0;
  /// The one sample, if there is one, is the least time that the device allows for any candidate.
  virtual Measurement roofline(const SamplingPlan& /*plan*/, Timing /*timing*/) { return {}; }
};

/// For `Kind::make_runner`.
template <typename Derived>
std::unique_ptr<Runner> make_runner_as() {
  return std::make_unique<Derived>();
}

}  // namespace tuneyard
