// A region's operators, run through the dispatcher.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include "executor/aten/module/operands.h"

namespace tuneyard::aten::bridge {

/// Hides what the calling thread has turned on: gradients, autocast and dispatch modes.
class PlainCalls {
 public:
  explicit PlainCalls(at::Device device) {
    if (!device.is_cpu()) device_.reset_device(device);
  }

 private:
  c10::InferenceMode inference_;
  c10::impl::ForceDispatchKeyGuard keys_{
      c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
      c10::autocast_dispatch_keyset | c10::autograd_dispatch_keyset};
  c10::OptionalDeviceGuard device_;
};

struct Step {
  std::string name;
  c10::OperatorHandle handle;
  std::vector<Operand> operands;
  std::vector<int> outputs;
  std::vector<int> last_uses;
};

inline c10::OperatorHandle find_operator(const std::string& op) {
  const size_t point = std::min(op.find('.'), op.size());
  const auto found = c10::Dispatcher::singleton().findSchema(
      {op.substr(0, point), op.substr(std::min(point + 1, op.size()))});
  if (!found) fail("this LibTorch has no such operator; load the library that defines it");
  return *found;
}

inline Block block_of(const at::Tensor& tensor) {
  return {tensor.storage().mutable_data(),
          c10::Storage(tensor.storage()).unsafeReleaseStorageImpl()};
}

class Sequence {
 public:
  Sequence(const Program& program, at::Device device)
      : device_(device),
        inputs_(program.inputs.begin(), program.inputs.end()),
        outputs_(program.outputs.begin(), program.outputs.end()),
        needs_(program.values.count, Need::Elements) {
    layouts_.reserve(program.values.count);
    for (const Value& value : program.values) {
      layouts_.emplace_back(value, device);
      if (value.base >= 0) needs_[value.base] = Need::Strides;
    }
    for (const int output : outputs_) needs_[output] = Need::OwnMemory;

    std::vector<int> last_steps(layouts_.size(), -1);
    steps_.reserve(program.nodes.count);
    for (const Node& node : program.nodes) {
      const std::string name = c10::str(node.id, " (", node.op, ")");
      try {
        steps_.push_back(step_of(node, name, last_steps));
      } catch (...) {
        fail(name, ": ", current_message());
      }
    }
    for (size_t value = 0; value < layouts_.size(); ++value) {
      if (last_steps[value] >= 0 && needs_[value] != Need::OwnMemory)
        steps_[last_steps[value]].last_uses.push_back(static_cast<int>(value));
    }
  }

  void run(void* const* inputs, Block* outputs) const {
    const PlainCalls plain(device_);
    Roots roots(layouts_.size());
    for (size_t i = 0; i < inputs_.size(); ++i)
      roots[inputs_[i]] = layouts_[inputs_[i]].borrowing(inputs[i]);
    c10::Stack stack;
    stack.reserve(kUsualArguments);
    for (const Step& step : steps_) {
      try {
        for (const Operand& operand : step.operands) stack.push_back(evaluate(operand, roots));
        step.handle.callBoxed(stack);
        take_outputs(step, stack, roots);
      } catch (...) {
        fail(step.name, ": ", current_message());
      }
      stack.clear();
      for (const int value : step.last_uses) roots[value].reset();
    }
    for (size_t i = 0; i < outputs_.size(); ++i) outputs[i] = block_of(roots[outputs_[i]]);
  }

 private:
  using Roots = std::vector<at::Tensor>;
  /// Of a root, each with those before it. A temporary with no views may keep LibTorch's strides.
  enum class Need : uint8_t { Elements, Strides, OwnMemory };
  static constexpr size_t kUsualArguments = 16;

  /// Notes in `last_steps` that the next step uses the roots of `operands`. False if there is none.
  bool note_uses(const std::vector<Operand>& operands, std::vector<int>& last_steps) const {
    bool has_any = false;
    for (const Operand& operand : operands) {
      has_any |= note_uses(operand.items, last_steps);
      if (operand.value < 0) continue;
      const int base = layouts_[operand.value].base;
      last_steps[base < 0 ? operand.value : base] = static_cast<int>(steps_.size());
      has_any = true;
    }
    return has_any;
  }

  Step step_of(const Node& node, const std::string& name, std::vector<int>& last_steps) const {
    Step step{name, find_operator(node.op), {}, {node.outputs.begin(), node.outputs.end()}};
    const std::vector<c10::Argument>& formals = step.handle.schema().arguments();
    if (node.arguments.count > std::ssize(formals))
      fail("this LibTorch takes only ", formals.size(), " arguments");
    step.operands.resize(formals.size());
    for (int64_t i = 0; i < std::ssize(formals); ++i) {
      const c10::Argument& formal = formals[i];
      if (i < node.arguments.count) {
        step.operands[i] =
            operand_of(node.arguments.data[i], formal.type(), formal.N().value_or(0), device_);
      } else if (formal.default_value()) {  // The graph is from a release that lacked it.
        step.operands[i].constant = *formal.default_value();
      } else {
        fail("it has no '", formal.name(), "'");
      }
    }
    const bool is_factory = !note_uses(step.operands, last_steps);
    // This process's default type need not be that of the one which captured the graph.
    const std::optional<int> type = step.handle.schema().argumentIndexWithName("dtype");
    if (is_factory && type && step.outputs.size() == 1 && step.outputs[0] >= 0)
      step.operands[*type].constant = layouts_[step.outputs[0]].type;
    for (const int output : step.outputs) {
      if (output >= 0) last_steps[output] = static_cast<int>(steps_.size());
    }
    return step;
  }

  c10::IValue evaluate(const Operand& operand, const Roots& roots) const {
    if (operand.is_constant()) return operand.constant;
    if (operand.value >= 0) {
      const Layout& layout = layouts_[operand.value];
      return layout.base < 0 ? roots[operand.value] : layout.over(roots[layout.base].storage());
    }
    c10::impl::GenericList list(operand.item_type);
    list.reserve(operand.items.size());
    for (const Operand& item : operand.items) list.push_back(evaluate(item, roots));
    return list;
  }

  void take_outputs(const Step& step, c10::Stack& stack, Roots& roots) const {
    size_t count = 0;
    const auto take = [&](c10::IValue returned) {
      const int value = count < step.outputs.size() ? step.outputs[count] : -1;
      ++count;
      if (value >= 0) roots[value] = conformed(std::move(returned), value);
    };
    for (c10::IValue& returned : stack) {
      if (returned.isList()) {
        const c10::impl::GenericList list = returned.toList();
        for (size_t i = 0; i < list.size(); ++i) take(list.extract(i));
      } else {
        take(std::move(returned));
      }
    }
    for (size_t i = count; i < step.outputs.size(); ++i) {
      if (step.outputs[i] >= 0) fail("it gave ", count, " outputs, not ", step.outputs.size());
    }
  }

  at::Tensor conformed(c10::IValue returned, int value) const {
    const Layout& layout = layouts_[value];
    at::Tensor tensor = returned.isTensor() ? std::move(returned).toTensor() : at::Tensor();
    if (!tensor.defined() || tensor.layout() != at::kStrided || tensor.is_nested())
      fail("it gave no plain, strided tensor");
    if (tensor.scalar_type() != layout.type || tensor.sizes() != at::IntArrayRef(layout.shape)) {
      fail("it gave ", tensor.scalar_type(), tensor.sizes(), " where the graph has ", layout.type,
           at::IntArrayRef(layout.shape));
    }
    const Need need = needs_[value];
    // The step's inputs are still held, so whatever aliases one of them has a second owner.
    const bool will_do =
        tensor.device() == device_ && (need < Need::Strides || layout.describes(tensor)) &&
        (need < Need::OwnMemory || (tensor.use_count() == 1 && tensor.storage().use_count() == 1));
    return will_do ? std::move(tensor) : layout.copy_of(tensor);
  }

  at::Device device_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<Need> needs_;
  std::vector<Layout> layouts_;
  std::vector<Step> steps_;
};

}  // namespace tuneyard::aten::bridge
