#include "runtime/api/executor.h"

#include "runtime/api/dlpack.h"
#include "runtime/api/errors.h"
#include "support/log.h"

namespace tuneyard::tc {

Executor::State::State(const Problem& problem, LocalDevice device, Compile builder,
                       Provenance provenance)
    : kernel_(problem.analysis.kernel),
      place_(problem.place),
      outputs_(problem.outputs()),
      device_(std::move(device)),
      builder_(std::move(builder)),
      first_{std::move(provenance)} {
  first_.executor = load(kernel_, builder_(first_.provenance.code), device_, builder_);
}

void Executor::State::succeed(Provenance provenance) {
  successor_ = {std::move(provenance)};
  successor_.binary = builder_(successor_.provenance.code);
  is_swap_due_ = true;
}

// A caller loads it, since loading on another thread could spoil a graph that is being captured.
void Executor::State::swap_in_successor(void* stream) {
  if (first_.executor->is_capturing(stream) || !is_swap_due_.exchange(false)) return;
  try {
    successor_.executor = load(kernel_, successor_.binary, device_, builder_);
    current_ = &successor_;
  } catch (const Error& error) {
    log(LogLevel::Warning, "{} goes on without its winner: {}", kernel_.name, error.what());
  }
}

void Executor::State::call(Tensors inputs, Tensors outputs, const Stream& stream, bool is_checked) {
  check_counts(kernel_, inputs.size(), outputs.size());
  std::vector<Argument> arguments(kernel_.argument_count());
  std::vector<int64_t> scalars;
  for (size_t id = 0; id < arguments.size(); ++id) {
    const TensorInfo& info = kernel_.tensors[id];
    const bool is_input = id < inputs.size();
    Argument& given = arguments[id];
    given = view_of(is_input ? inputs[id] : outputs[id - inputs.size()], info.name, place_);
    if (!is_input && device_.gpu && !given.is_on_gpu)
      throw InputError("'{}' is on cpu, but must be on {}", info.name, describe(place_));
    if (is_input && given.type != info.type && given.shape.empty() && !given.is_on_gpu &&
        given.data != nullptr) {
      scalars.resize(inputs.size());
      store_scalar(&scalars[id], info.type, converted(given, info));
      given = {.type = info.type, .data = reinterpret_cast<std::byte*>(&scalars[id])};
    }
  }
  if (is_swap_due_) swap_in_successor(stream.handle);
  current_.load()->executor->call(
      arguments, {stream.handle, stream.allocate ? &stream.allocate : nullptr, is_checked});
}

const std::vector<TensorSpec>& Executor::outputs() const { return state_->outputs(); }
DLDevice Executor::device() const { return state_->place(); }
Provenance Executor::provenance() const { return state_->provenance(); }

void Executor::run(Tensors inputs, Tensors outputs, const Stream& stream) const {
  publicly([&] { state_->call(inputs, outputs, stream, true); });
}

void Executor::unchecked_run(Tensors inputs, Tensors outputs, const Stream& stream) const {
  publicly([&] { state_->call(inputs, outputs, stream, false); });
}

}  // namespace tuneyard::tc
