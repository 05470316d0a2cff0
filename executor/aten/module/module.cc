// The only code that includes LibTorch's headers. Tuneyard carries its text, and compiles it on the
// user's machine, so it stands alone and includes as little as it can.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <stdexcept>

#include "executor/aten/module/bridge.h"

namespace tuneyard::aten::bridge {
namespace {

using Kind = Argument::Kind;

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw std::runtime_error(c10::str(parts...));
}

/// Of the exception in flight.
std::string current_message() {
  try {
    throw;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown exception";
  }
}

const char* until_next_call(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

template <typename Action>
Failure attempt(const Action& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return until_next_call(current_message());
  }
}

at::Device device_of(int number) {
  return number == kCpu ? at::Device(at::kCPU)
                        : at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(number));
}

at::ScalarType type_named(const char* name) {
  const auto& types = c10::getStringToDtypeMap();
  const auto found = types.find(name);
  if (found == types.end()) fail("this LibTorch has no type '", name, "'");
  return found->second;
}

/// Hides what the calling thread has turned on: gradients, autocast, dispatch modes and streams.
class PlainCalls {
 public:
  explicit PlainCalls(at::Device device) {
    if (!device.is_cpu()) stream_.reset_stream(c10::Stream(c10::Stream::DEFAULT, device));
  }

 private:
  c10::InferenceMode inference_;
  c10::impl::ForceDispatchKeyGuard keys_{
      c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
      c10::autocast_dispatch_keyset | c10::autograd_dispatch_keyset};
  c10::OptionalStreamGuard stream_;
};

/// Makes a value's tensors without the dispatcher, which would cost more than a small operator.
struct Layout {
  Layout(const Value& value, at::Device place)
      : type(type_named(value.type)),
        shape(value.shape.begin(), value.shape.end()),
        strides(value.strides.begin(), value.strides.end()),
        base(value.base),
        offset(value.offset),
        device(place) {
    int64_t last = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
    if (std::ranges::count(shape, 0) == 0) bytes = (last + 1) * c10::elementSize(type);
  }

  at::Tensor over(c10::Storage storage) const {
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage),
        c10::DispatchKeySet(device.is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA),
        c10::scalarTypeToTypeMeta(type));
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(at::IntArrayRef(shape),
                                                        at::IntArrayRef(strides), offset);
    return tensor;
  }

  at::Tensor borrowing(void* data) const {
    return over(c10::Storage(c10::Storage::use_byte_size_t(), bytes, at::DataPtr(data, device)));
  }

  at::Tensor copy_of(const at::Tensor& tensor) const {
    return at::empty_strided(shape, strides, at::device(device).dtype(type)).copy_(tensor);
  }

  /// Whether the memory of a tensor of this shape has its elements where this says.
  bool describes(const at::Tensor& tensor) const {
    if (tensor.storage_offset() != 0 || tensor.is_conj() || tensor.is_neg() ||
        tensor._is_zerotensor())
      return false;
    const at::IntArrayRef actual = tensor.strides();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1 && actual[axis] != strides[axis]) return false;
    }
    return true;
  }

  at::ScalarType type;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int base;
  int64_t offset;
  at::Device device;
  size_t bytes = 0;
};

/// An argument, or an item of one: a constant, a value, or a list that has values.
struct Operand {
  c10::IValue constant;
  int value = -1;
  c10::TypePtr item_type;
  std::vector<Operand> items;

  bool is_constant() const { return value < 0 && items.empty(); }
};

at::Tensor wrapped_number(const Argument& given) {
  at::Tensor tensor =
      given.kind == Kind::Real
          ? at::scalar_tensor(given.real, at::kDouble)
          : at::scalar_tensor(given.integer, given.kind == Kind::Bool ? at::kBool : at::kLong);
  tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  return tensor;
}

c10::IValue number_of(const Argument& given, c10::TypeKind wanted) {
  const bool is_real = given.kind == Kind::Real;
  if (wanted == c10::TypeKind::TensorType) return wrapped_number(given);
  if (wanted == c10::TypeKind::FloatType)
    return is_real ? given.real : static_cast<double>(given.integer);
  if (is_real) return given.real;
  if (wanted == c10::TypeKind::BoolType ||
      (given.kind == Kind::Bool && wanted != c10::TypeKind::IntType))
    return given.integer != 0;
  return given.integer;
}

Operand operand_of(const Argument& given, c10::TypePtr type, int length, at::Device device);

/// One number stands for all `length` of them.
Operand list_of(const Argument& given, const c10::TypePtr& item_type, int length,
                at::Device device) {
  const Items<Argument> items = given.kind == Kind::List ? given.items : Items<Argument>{&given, 1};
  Operand list{.item_type = item_type};
  list.items.reserve(items.count);
  for (const Argument& item : items) list.items.push_back(operand_of(item, item_type, 0, device));
  if (items.count == 1 && length > 1) list.items.resize(length, Operand(list.items[0]));
  if (!std::ranges::all_of(list.items, &Operand::is_constant)) return list;
  c10::impl::GenericList constants(item_type);
  constants.reserve(list.items.size());
  for (const Operand& item : list.items) constants.push_back(item.constant);
  return {constants};
}

Operand operand_of(const Argument& given, c10::TypePtr type, int length, at::Device device) {
  const bool is_optional = type->kind() == c10::TypeKind::OptionalType;
  if (is_optional) type = type->containedType(0);
  const c10::TypeKind wanted = type->kind();
  if (wanted == c10::TypeKind::DeviceObjType) return {device};
  if (given.kind == Kind::None && is_optional) return {};
  if (given.kind == Kind::None && wanted == c10::TypeKind::TensorType) return {at::Tensor()};
  if (wanted == c10::TypeKind::ListType)
    return list_of(given, type->containedType(0), length, device);
  if (given.kind == Kind::Tensor && wanted == c10::TypeKind::TensorType)
    return {.value = static_cast<int>(given.integer)};
  if (given.kind == Kind::Text && wanted == c10::TypeKind::StringType) return {given.text};
  if (given.kind == Kind::Type && wanted == c10::TypeKind::IntType) return {type_named(given.text)};
  if (given.kind == Kind::Bool || given.kind == Kind::Integer || given.kind == Kind::Real)
    return {number_of(given, wanted)};
  fail("it has no ", type->str(), " for '", given.name, "'");
}

struct Step {
  std::string name;
  c10::OperatorHandle handle;
  std::vector<Operand> operands;
  std::vector<int> outputs;
  std::vector<int> last_uses;
};

c10::OperatorHandle find_operator(const std::string& op) {
  const size_t point = std::min(op.find('.'), op.size());
  const auto found = c10::Dispatcher::singleton().findSchema(
      {op.substr(0, point), op.substr(std::min(point + 1, op.size()))});
  if (!found) fail("this LibTorch has no such operator; load the library that defines it");
  return *found;
}

Block block_of(const at::Tensor& tensor) {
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

/// A setting that trades precision for speed. Its states are numbered, and the first is the
/// default.
struct Switch {
  std::string_view name;
  std::array<std::string_view, 3> states;
  int (*get)(const at::Context& context);
  void (*set)(at::Context& context, int state);
};

using Backend = at::Float32Backend;
using Op = at::Float32Op;
using Precision = at::Float32Precision;

template <Op Which>
constexpr Switch onednn_switch(std::string_view name) {
  return {name,
          {"ieee", "tf32", "bf16"},
          [](const at::Context& context) {
            const Precision precision = context.float32Precision(Backend::MKLDNN, Which);
            return precision == Precision::BF16 ? 2 : int{precision == Precision::TF32};
          },
          [](at::Context& context, int state) {
            constexpr std::array kStates{Precision::IEEE, Precision::TF32, Precision::BF16};
            context.setFloat32Precision(Backend::MKLDNN, Which, kStates[state]);
          }};
}

// The older getters throw once a program has used the newer setters, so they are avoided.
constexpr std::array<Switch, 7> kSwitches{{
    {"cudnn_tf32",
     {"1", "0"},
     [](const at::Context& context) {
       return int{context.float32Precision(Backend::CUDA, Op::CONV) != Precision::TF32};
     },
     [](at::Context& context, int state) { context.setAllowTF32CuDNN(state == 0); }},
    {"matmul",
     {"highest", "high"},
     [](const at::Context& context) {
       return int{context.float32Precision(Backend::CUDA, Op::MATMUL) == Precision::TF32};
     },
     [](at::Context& context, int state) { context.setAllowTF32CuBLAS(state == 1); }},
    onednn_switch<Op::MATMUL>("onednn_matmul"),
    onednn_switch<Op::CONV>("onednn_conv"),
    {"fp16_reduction",
     {"1", "0", "unsplit"},
     [](const at::Context& context) {
       return static_cast<int>(context.allowFP16ReductionCuBLAS());
     },
     [](at::Context& context, int state) {
       context.setAllowFP16ReductionCuBLAS(state == 0, state < 2);
     }},
    {"bf16_reduction",
     {"1", "0", "unsplit"},
     [](const at::Context& context) {
       return static_cast<int>(context.allowBF16ReductionCuBLAS());
     },
     [](at::Context& context, int state) {
       context.setAllowBF16ReductionCuBLAS(state == 0, state < 2);
     }},
    {"fp16_accumulation",
     {"0", "1"},
     [](const at::Context& context) { return int{context.allowFP16AccumulationCuBLAS()}; },
     [](at::Context& context, int state) { context.setAllowFP16AccumulationCuBLAS(state == 1); }},
}};

std::string precision() {
  std::string text;
  for (const Switch& setting : kSwitches) {
    const int state = setting.get(at::globalContext());
    if (state == 0) continue;
    text.append(text.empty() ? "" : " ").append(setting.name).append("=");
    text.append(setting.states.at(state));
  }
  return text;
}

void set_precision(const char* text) {
  std::array<int, kSwitches.size()> states{};
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t sign = word.find('=');
    const auto* setting = std::ranges::find(kSwitches, word.substr(0, sign), &Switch::name);
    if (setting == kSwitches.end()) fail("'", word, "' is not a setting of precision");
    const auto* state = std::ranges::find(setting->states, word.substr(sign + 1));
    if (state == setting->states.end() || state->empty())
      fail("'", word, "' is not a setting of precision");
    states[setting - kSwitches.begin()] = static_cast<int>(state - setting->states.begin());
  }
  for (size_t i = 0; i < kSwitches.size(); ++i) {
    if (kSwitches[i].get(at::globalContext()) != states[i])
      kSwitches[i].set(at::globalContext(), states[i]);
  }
}

constexpr Functions kFunctions{
    .prepare =
        [](const Program* program, int device, void** sequence) {
          return attempt([&] {
            const PlainCalls plain(at::kCPU);
            *sequence = new Sequence(*program, device_of(device));
          });
        },
    .run =
        [](const void* sequence, void* const* inputs, Block* outputs) {
          return attempt([&] { static_cast<const Sequence*>(sequence)->run(inputs, outputs); });
        },
    .discard = [](void* sequence) { delete static_cast<Sequence*>(sequence); },
    .allocate =
        [](int64_t bytes, int device, Block* block) {
          return attempt([&] {
            const PlainCalls plain(device_of(device));
            *block = block_of(
                at::empty_strided({bytes}, {1}, at::device(device_of(device)).dtype(at::kByte)));
          });
        },
    .release =
        [](void* owner) { c10::raw::intrusive_ptr::decref(static_cast<c10::StorageImpl*>(owner)); },
    .copy =
        [](const Value* from, void* from_data, int from_device, const Value* to, void* to_data,
           int to_device) {
          return attempt([&] {
            const PlainCalls at_source(device_of(from_device));
            const PlainCalls at_target(device_of(to_device));
            Layout(*to, device_of(to_device))
                .borrowing(to_data)
                .copy_(Layout(*from, device_of(from_device)).borrowing(from_data));
          });
        },
    .seed = [](uint64_t seed) { return attempt([&] { at::manual_seed(seed); }); },
    .adopt_threads = [] { at::get_num_threads(); },
    .precision =
        [](const char** text) { return attempt([&] { *text = until_next_call(precision()); }); },
    .set_precision = [](const char* text) { return attempt([&] { set_precision(text); }); },
};

}  // namespace

extern "C" __attribute__((visibility("default"))) const Functions* tuneyard_aten_functions() {
  return &kFunctions;
}

}  // namespace tuneyard::aten::bridge
