#include <mutex>

#include "runtime/api/dlpack.h"
#include "runtime/api/errors.h"
#include "runtime/api/executor.h"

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

bool has_same_inputs(const Kernel& a, const Kernel& b) {
  const auto form = [](const TensorInfo& info) {
    return std::tie(info.type, info.strides, info.fixed_value);
  };
  return std::ranges::equal(std::span(a.tensors).first(a.input_count),
                            std::span(b.tensors).first(b.input_count), {}, form, form);
}

}  // namespace

struct CompilationCache::State {
  std::mutex mutex;
  std::map<Case, std::vector<Executor>> executors;
};

CompilationCache::CompilationCache() : state_(std::make_shared<State>()) {}

void CompilationCache::add(const Executor& executor) {
  const Kernel& kernel = executor.state_->kernel();
  Case key = case_of(kernel.name, executor.device());
  for (int id = 0; id < kernel.input_count; ++id) add_shape(kernel.tensors[id].shape, key);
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
    std::vector<Argument> arguments;
    arguments.reserve(inputs.size());
    static const std::string name = "an input";
    for (const DLTensor& input : inputs)
      add_shape(arguments.emplace_back(view_of(input, name, place)).shape, key);
    const std::lock_guard lock(state_->mutex);
    const auto alike = state_->executors.find(key);
    if (alike == state_->executors.end()) return std::nullopt;
    for (const bool is_lenient : {false, any_strides}) {
      for (const Executor& each : alike->second) {
        if (suits(each.state_->kernel(), arguments, is_lenient)) return each;
      }
    }
    return std::nullopt;
  });
}

}  // namespace tuneyard::tc
