// The compilers that all the devices of a worker share.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <semaphore>
#include <stop_token>
#include <thread>
#include <vector>

#include "kernels/binary_cache.h"

namespace tuneyard {

/// Safe from several threads.
class CompilePool {
 public:
  /// It runs at most `width` compilers at a time.
  CompilePool(const Path& folder, int width) : binaries_(folder), width_(width), free_(width) {}

  int width() const { return width_; }
  const BinaryCache& binaries() const { return binaries_; }

  /// Starts the jobs in order. The threads that it returns end when all are done, and whatever
  /// processes the jobs start must end before they do.
  std::vector<std::jthread> start(std::vector<std::packaged_task<CachedBinary()>> jobs,
                                  const std::stop_token& stop);

 private:
  BinaryCache binaries_;
  int width_;
  std::counting_semaphore<> free_;
};

}  // namespace tuneyard
