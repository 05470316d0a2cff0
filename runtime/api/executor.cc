#include "runtime/api/executor.h"

#include <mutex>

#include "runtime/api/dlpack.h"
#include "runtime/api/errors.h"
#include "support/log.h"

namespace tuneyard::tc {
namespace {

/// A def's name, and the device and the shapes of its inputs.
using Case = std::pair<std::string, Shape>;

Case case_of(const std::string& entry, DLDevice place) {
  return {entry, {place.device_type, place.device_id}};
}

void add_shape(std::span<const int64_t> shape, Case& found) {
  found.second.push_back(count_of(shape));
  found.second.insert(found.second.end(), shape.begin(), shape.end());
}

std::vector<Argument> views_of(Tensors inputs, DLDevice place) {
  static const std::string name = "an input";
  std::vector<Argument> arguments;
  arguments.reserve(inputs.size());
  for (const DLTensor& input : inputs) arguments.push_back(view_of(input, name, place));
  return arguments;
}

/// The shapes are known to be right.
bool suits(const Kernel& kernel, const std::vector<Argument>& inputs, bool any_strides) {
  for (int id = 0; const Argument& given : inputs) {
    const TensorInfo& info = kernel.tensors[id++];
    if (given.shape.empty() && !given.is_on_gpu && given.data != nullptr) {
      if (info.fixed_value && converted(given, info).integer != *info.fixed_value) return false;
    } else if (given.type != info.type ||
               !(given.has_strides_of(info) ||
                 (any_strides && std::ranges::count(info.strides, 0) == 0))) {
      return false;
    }
  }
  return true;
}

/// For a kernel with bounds, and inputs of any shapes. Another layout is a new case, as it is
/// without bounds, but for the strides that the code is told of.
bool suits_within_bounds(const Kernel& kernel, std::vector<Argument> inputs, bool any_strides) {
  if (count_of(inputs) != kernel.input_count) return false;
  try {
    const auto instance = instance_for(kernel, inputs);
    std::vector<Shape> strides(inputs.size());
    for (int id = 0; id < kernel.input_count; ++id) {
      const TensorInfo& info = instance->kernel.tensors[id];
      if (!std::ranges::equal(inputs[id].shape, info.shape)) return false;
      const auto& varying = kernel.bounded->general().tensors[id].varying_strides;
      if (varying.empty()) continue;
      strides[id] = inputs[id].tensor().strides;
      for (const auto& each : varying) strides[id][each.first] = info.strides[each.first];
      inputs[id].strides = strides[id].data();
    }
    return suits(instance->kernel, inputs, any_strides);
  } catch (const InputError&) {
    return false;
  }
}

bool has_same_inputs(const Kernel& a, const Kernel& b) {
  const auto form = [](const TensorInfo& info) {
    return std::tie(info.type, info.shape, info.strides, info.fixed_value);
  };
  return std::ranges::equal(std::span(a.tensors).first(a.input_count),
                            std::span(b.tensors).first(b.input_count), {}, form, form);
}

}  // namespace

Executor::State::State(const Problem& problem, LocalDevice device, Compile builder, Codes codes)
    : kernel_(problem.analysis.kernel),
      place_(problem.place),
      outputs_(problem.outputs()),
      device_(std::move(device)),
      builder_(std::move(builder)),
      first_(compiled(std::move(codes))) {
  load_all(first_);
}

Executor::State::Version Executor::State::compiled(Codes codes) const {
  Version version;
  for (auto& [from, provenance] : codes) {
    Path binary = builder_(provenance.code);
    version[from] = {std::move(provenance), std::move(binary)};
  }
  return version;
}

void Executor::State::load_all(Version& version) const {
  for (auto& [from, code] : version) code.executor = load(kernel_, code.binary, device_, builder_);
}

const Executor::State::Code& Executor::State::code_for(int64_t size) const {
  return std::prev(current_.load()->upper_bound(size))->second;
}

const Provenance& Executor::State::provenance() const {
  return code_for(kernel_.bounded ? product(kernel_.bounded->typical_sizes()) : 0).provenance;
}

std::vector<SizeRange> Executor::State::ranges() const {
  std::vector<SizeRange> all;
  for (const auto& [from, code] : *current_.load()) all.push_back({from, code.provenance.options});
  return all;
}

void Executor::State::succeed(Codes codes) {
  successor_ = compiled(std::move(codes));
  is_swap_due_ = true;
}

// A caller loads it, since loading on another thread could spoil a graph that is being captured.
void Executor::State::swap_in_successor(void* stream) {
  if (first_.at(0).executor->is_capturing(stream) || !is_swap_due_.exchange(false)) return;
  try {
    load_all(successor_);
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
  const int64_t size = kernel_.bounded ? product(bounded_sizes_of(kernel_, arguments)) : 0;
  code_for(std::max<int64_t>(size, 0))
      .executor->call(arguments,
                      {stream.handle, stream.allocate ? &stream.allocate : nullptr, is_checked});
}

const std::vector<TensorSpec>& Executor::outputs() const { return state_->outputs(); }
bool Executor::has_bounds() const { return state_->kernel().bounded != nullptr; }

std::vector<TensorSpec> Executor::outputs(Tensors inputs) const {
  if (!has_bounds()) return outputs();
  return publicly([&] {
    const Kernel& kernel = state_->kernel();
    check_counts(kernel, inputs.size(), kernel.output_count);
    return outputs_of(instance_for(kernel, views_of(inputs, device()))->kernel);
  });
}

DLDevice Executor::device() const { return state_->place(); }
Provenance Executor::provenance() const { return state_->provenance(); }
std::vector<SizeRange> Executor::ranges() const { return state_->ranges(); }

void Executor::run(Tensors inputs, Tensors outputs, const Stream& stream) const {
  publicly([&] { state_->call(inputs, outputs, stream, true); });
}

void Executor::unchecked_run(Tensors inputs, Tensors outputs, const Stream& stream) const {
  publicly([&] { state_->call(inputs, outputs, stream, false); });
}

struct CompilationCache::State {
  std::mutex mutex;
  std::map<Case, std::vector<Executor>> executors;
};

CompilationCache::CompilationCache() : state_(std::make_shared<State>()) {}

void CompilationCache::add(const Executor& executor) {
  const Kernel& kernel = executor.state_->kernel();
  Case key = case_of(kernel.name, executor.device());
  for (int id = 0; id < kernel.input_count && !kernel.bounded; ++id)
    add_shape(kernel.tensors[id].shape, key);
  const std::lock_guard lock(state_->mutex);
  std::vector<Executor>& alike = state_->executors[key];
  std::erase_if(
      alike, [&](const Executor& each) { return has_same_inputs(each.state_->kernel(), kernel); });
  alike.push_back(executor);
}

std::optional<Executor> CompilationCache::find(const std::string& entry, Tensors inputs,
                                               bool any_strides) const {
  return publicly([&]() -> std::optional<Executor> {
    const DLDevice place = place_of(inputs);
    Case key = case_of(entry, place);
    const std::vector<Argument> arguments = views_of(inputs, place);
    for (const Argument& input : arguments) add_shape(input.shape, key);
    const std::lock_guard lock(state_->mutex);
    auto alike = state_->executors.find(key);
    // Those with bounds are filed under no shapes.
    if (alike == state_->executors.end()) alike = state_->executors.find(case_of(entry, place));
    if (alike == state_->executors.end()) return std::nullopt;
    for (const bool is_lenient : {false, any_strides}) {
      for (const Executor& each : alike->second) {
        const Kernel& kernel = each.state_->kernel();
        if (kernel.bounded
                ? suits_within_bounds(kernel, arguments, is_lenient)
                : kernel.input_count == count_of(arguments) && suits(kernel, arguments, is_lenient))
          return each;
      }
    }
    return std::nullopt;
  });
}

}  // namespace tuneyard::tc
