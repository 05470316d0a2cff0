#include "tools/bench/support/own_core.h"

#include <span>
#include <utility>

#include "support/processors.h"

namespace tuneyard::bench {
namespace {

void keep_to(std::span<const int64_t> processors) {
  cpu_set_t mask{};
  for (const int64_t processor : processors) CPU_SET(processor, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

}  // namespace

OwnCore::OwnCore()
    : processors_(allowed_processors()),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {
  if (processors_.size() > 1) keep_to(std::span(processors_).subspan(1));
}

OwnCore::~OwnCore() { keep_to(processors_); }

void OwnCore::run(const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  next_ = std::packaged_task<void()>(work);
  std::future<void> ended = next_.get_future();
  lock.unlock();
  arrived_.notify_one();
  ended.get();
}

void OwnCore::serve(const std::stop_token& stop) {
  keep_to(std::span(processors_).first(1));
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [&] { return next_.valid(); })) std::exchange(next_, {})();
}

}  // namespace tuneyard::bench
