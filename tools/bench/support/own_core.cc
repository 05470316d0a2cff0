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
  std::packaged_task<void()> task(work);
  std::future<void> ended = task.get_future();
  next_ = &task;
  ended.get();
}

void OwnCore::serve(const std::stop_token& stop) {
  keep_to(std::span(processors_).first(1));
  while (!stop.stop_requested()) {
    if (auto* task = next_.exchange(nullptr)) {
      std::exchange(*task, {})();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace tuneyard::bench
