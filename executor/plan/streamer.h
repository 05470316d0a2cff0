// Runs the prefetches of one call. On the host, a thread maps a weight's pages while the caller's
// thread computes. For a GPU, the caller's thread uploads on a second stream while the kernels that
// it has queued run.
#pragma once

#include <future>
#include <map>
#include <memory>
#include <vector>

#include "executor/plan/constants.h"

namespace tuneyard::plan {

/// Its functions throw Error.
class Streamer {
 public:
  /// All of these must outlive it. `memory` is by buffer, and has the call's arenas already.
  Streamer(const Program& program, const DeviceRuntimes& runtimes, const MappedWeights& mapped,
           const std::vector<Call>& calls, std::vector<Memory>& memory);
  Streamer(const Streamer&) = delete;
  Streamer& operator=(const Streamer&) = delete;
  ~Streamer();

  void prefetch(const Step& step);
  /// Waits for the files that the step reads. Gives those prefetches, each with the time it ended.
  std::vector<std::pair<int, double>> await_reads(const Step& step);
  /// After the step at `index` has been queued.
  void note_queued(int index);

 private:
  struct CopyStream {
    std::unique_ptr<gpu::Context> context;
    gpu::Handle stream;
    std::map<int, gpu::Handle> events;  ///< By the step that they follow, for those awaited.
  };

  void record(int place, int index);

  const Program& program_;
  const MappedWeights& mapped_;
  const std::vector<Call>& calls_;
  std::vector<Memory>& memory_;
  std::map<int, CopyStream> copies_;          // By place.
  std::map<int, std::future<double>> reads_;  // By buffer.
};

}  // namespace tuneyard::plan
