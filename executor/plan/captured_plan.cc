#include "executor/plan/captured_plan.h"

#include "support/fork.h"
#include "support/log.h"

namespace tuneyard::plan {
namespace {

struct SpareStreams {
  struct Stream {
    std::unique_ptr<gpu::Context> context;
    gpu::Handle handle;
  };

  std::mutex mutex;
  std::multimap<std::string, Stream> by_gpu;
};

/// LibTorch keeps cuBLAS's workspace by the stream that a graph was captured on. So each graph has
/// a stream to itself for as long as it lives, and none is ever destroyed.
std::shared_ptr<void> borrow_stream(const gpu::Gpu& gpu) {
  auto& spare = of_this_process<SpareStreams>();
  const std::lock_guard lock(spare.mutex);
  const auto stream = std::make_shared<SpareStreams::Stream>();
  if (auto found = spare.by_gpu.extract(gpu.serial)) {
    *stream = std::move(found.mapped());
  } else {
    stream->context = gpu.attach();
    const gpu::ContextScope scope(*stream->context, nullptr);
    stream->handle = stream->context->make_stream();
  }
  return {stream->handle.get(), [&spare, stream, serial = gpu.serial](void* /*handle*/) {
            const std::lock_guard again(spare.mutex);
            spare.by_gpu.emplace(serial, std::move(*stream));
          }};
}

}  // namespace

CapturedPlan::CapturedPlan(DeviceRuntime& runtime, const aten::LibTorch& library,
                           std::vector<int64_t> input_bytes, std::vector<int64_t> result_bytes,
                           const Enqueue& enqueue)
    : runtime_(runtime),
      input_bytes_(std::move(input_bytes)),
      result_bytes_(std::move(result_bytes)),
      context_(runtime.gpu()->attach()),
      capture_stream_(borrow_stream(*runtime.gpu())) {
  const std::function<void*(int64_t)> keep = [&](int64_t bytes) {
    return memory_.emplace_back(runtime.allocate(bytes)).data;
  };
  const auto body = [&] {
    for (const int64_t bytes : input_bytes_) keep(bytes);
    results_ = enqueue(std::vector(memory_), {capture_stream_.get(), &keep, false});
  };
  const std::shared_ptr<void> entered = runtime.enter_stream(capture_stream_.get());
  const gpu::ContextScope scope(*context_, capture_stream_.get());
  if (!context_->has_graphs()) throw Error("the driver of {} has no graphs", runtime.name());
  done_ = context_->make_event();
  if (runtime.has_library()) {
    replay_ = library.capture(body);
  } else {
    replay_ = [this, graph = context_->capture(body)] { context_->replay(graph); };
  }
}

CapturedPlan::~CapturedPlan() {
  try {
    const gpu::ContextScope scope(*context_, nullptr);
    results_.clear();
    memory_.clear();
    replay_ = nullptr;
    done_.reset();
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
}

std::vector<Memory> CapturedPlan::run(const std::vector<Memory>& inputs, const Call& call) {
  std::vector<Memory> results(results_.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = runtime_.allocate(result_bytes_[i], call);
  const std::lock_guard lock(turn_);
  const gpu::ContextScope scope(*context_, call.stream);
  const std::pair stream(call.stream, gpu::thread_of(call.stream));
  if (std::exchange(latest_stream_, stream).value_or(stream) != stream)
    context_->queue_behind(done_);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (input_bytes_[i] > 0) context_->copy(memory_[i].data, inputs[i].data, input_bytes_[i]);
  }
  replay_();
  for (size_t i = 0; i < results.size(); ++i) {
    if (result_bytes_[i] > 0) context_->copy(results[i].data, results_[i].data, result_bytes_[i]);
  }
  context_->record(done_);
  return results;
}

}  // namespace tuneyard::plan
