#include "kernels/triton/evaluator.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/functions.h"
#include "kernels/triton/schedule.h"
#include "support/text.h"

namespace tuneyard::triton {
namespace {

bool is_positive_zero(const ExprPtr& expr) {
  return expr->op == Op::Constant && same(expr, make_constant(expr->type, {}));
}

}  // namespace

void KernelText::line(const std::string& content) {
  text.append(4 * static_cast<size_t>(depth), ' ').append(content).append("\n");
}

std::string KernelText::let(const std::string& value) {
  std::string name = fmt::format("v{}", variables++);
  line(name + " = " + value);
  return name;
}

std::string KernelText::number(int input) {
  numbers.insert(input);
  return fmt::format("n{}", input);
}

std::string KernelText::in_call(const std::optional<gpu::Pieces>& pieces, int64_t otherwise) {
  if (!pieces) return std::to_string(otherwise);
  const std::string extent = number(program.varying.at(pieces->extent)) + ".to(tl.int32)";
  return pieces->length == 1 ? extent : fmt::format("(({} - 1) // {} + 1)", extent, pieces->length);
}

void KernelText::loop(const std::string& head, const std::function<void()>& body) {
  const auto outside = std::tuple(origins, whole, locals);
  line(head);
  ++depth;
  body();
  --depth;
  std::tie(origins, whole, locals) = outside;
}

Evaluator::Evaluator(KernelText& kernel, const tile::Operation& operation, std::vector<int> frame)
    : kernel_(kernel), operation_(operation), frame_(std::move(frame)) {
  for (int axis = 0; axis < operation.stage.axis_count(); ++axis) {
    blocks_.push_back(block_of(kernel.launch, operation, axis));
    bounds_.ranges.push_back({0, operation.stage.extents[axis]});
  }
}

Shape Evaluator::shape() const {
  Shape sides;
  for (const int axis : frame_) sides.push_back(blocks_[axis]);
  return sides;
}

Value Evaluator::define(const std::string& text, ScalarType type, uint64_t axes) {
  const auto [known, is_new] = known_.try_emplace(text);
  if (is_new) known->second = kernel_.let(text);
  return {known->second, type, axes};
}

Value Evaluator::as(const Value& value, ScalarType type) {
  if (value.type == type) return value;
  if (is_16_bit_float(value.type) && type != ScalarType::Float32)
    return as(as(value, ScalarType::Float32), type);
  const bool has_several = std::ranges::any_of(
      frame_, [&](int axis) { return (value.axes >> axis & 1) != 0 && blocks_[axis] > 1; });
  Value result =
      define(kernel_.arithmetic.cast(value.name, value.type, type, has_several), type, value.axes);
  result.is_padded = value.is_padded;
  return result;
}

Value Evaluator::spread(const Value& value, uint64_t axes) {
  if ((axes & ~value.axes) == 0) return value;
  Shape sides;
  for (const int axis : frame_)
    sides.push_back(((axes | value.axes) >> axis & 1) != 0 ? blocks_[axis] : 1);
  return define(fmt::format("tl.broadcast_to({}, [{}])", value.name, join(sides)), value.type,
                axes | value.axes);
}

Value Evaluator::broadcast(const Value& value) {
  uint64_t axes = 0;
  for (const int axis : frame_) axes |= uint64_t{1} << axis;
  return spread(value, axes);
}

std::vector<Value> Evaluator::inside(uint64_t axes) {
  std::vector<Value> tests;
  for (const int axis : frame_) {
    const int64_t extent = operation_.stage.extents[axis];
    const auto varying = gpu::axis_in_call(kernel_.program, operation_, axis);
    if ((axes >> axis & 1) == 0 || (!varying && extent % blocks_[axis] == 0) ||
        kernel_.whole.contains(operation_.dims[axis]))
      continue;
    const Value at = index(axis);
    tests.push_back(define(fmt::format("{} < {}", at.name, kernel_.in_call(varying, extent)),
                           ScalarType::Bool, at.axes));
  }
  return tests;
}

Value Evaluator::all_of(const std::vector<Value>& conditions) {
  Value all = conditions[0];
  for (size_t i = 1; i < conditions.size(); ++i)
    all = define(all.name + " & " + conditions[i].name, all.type, all.axes | conditions[i].axes);
  return all;
}

Value Evaluator::pad(const Value& value, uint64_t axes, Scalar filler) {
  if (value.is_padded && filler.integer == 0 && filler.real == 0) axes &= ~value.axes;
  const std::vector<Value> tests = inside(axes);
  if (tests.empty()) return value;
  const Value test = all_of(tests);
  return define(
      fmt::format("tl.where({}, {}, {})", test.name, value.name, constant_text(value.type, filler)),
      value.type, value.axes | test.axes);
}

Value Evaluator::into_frame(std::string name, const std::vector<int>& axes, ScalarType type) {
  Shape order;
  std::vector<std::string> subscripts;
  uint64_t mask = 0;
  for (const int axis : frame_) {
    const auto place = std::ranges::find(axes, axis);
    subscripts.emplace_back(place == axes.end() ? "None" : ":");
    if (place == axes.end()) continue;
    order.push_back(place - axes.begin());
    mask |= uint64_t{1} << axis;
  }
  if (!std::ranges::is_sorted(order))
    name = define(fmt::format("tl.permute({}, [{}])", name, join(order)), type, mask).name;
  if (axes.empty() || axes.size() == frame_.size()) return {name, type, mask};
  return define(fmt::format("{}[{}]", name, join(subscripts)), type, mask);
}

Value Evaluator::index(int axis) {
  const auto origin = operation_.stage.extents[axis] == 1
                          ? kernel_.origins.end()
                          : kernel_.origins.find(operation_.dims[axis]);
  const bool has_origin = origin != kernel_.origins.end();
  if (blocks_[axis] == 1) return has_origin ? Value{origin->second} : evaluate(make_int32(0));
  const std::string range = fmt::format("tl.arange(0, {})", blocks_[axis]);
  const Value line =
      define(has_origin ? origin->second + " + " + range : range, ScalarType::Int32, 0);
  return into_frame(line.name, {axis}, ScalarType::Int32);
}

Value Evaluator::evaluate(const ExprPtr& expr, const Value* guard) {
  if (!expr->may_fault) guard = nullptr;
  switch (expr->op) {
    case Op::Constant: return define(constant_text(expr->type, expr->value), expr->type, 0);
    case Op::Index: return index(expr->id);
    case Op::Read: return expr->id == kReductionResult ? result_ : read(expr, guard);
    case Op::Cast: return as(evaluate(expr->args[0], guard), expr->type);
    case Op::RoundToFloat16: return as(evaluate(expr->args[0], guard), ScalarType::Float16);
    case Op::RoundToBFloat16: return as(evaluate(expr->args[0], guard), ScalarType::BFloat16);
    case Op::Call: return call(expr, guard);
    default: return is_lazy(expr->op) ? choose(expr, guard) : compute(expr, guard);
  }
}

Value Evaluator::compute(const ExprPtr& expr, const Value* guard) {
  const ScalarType type = expr->args[0]->type;
  std::vector<std::string> args;
  uint64_t axes = 0;
  for (const ExprPtr& arg : expr->args) {
    const Value value = as(evaluate(arg, guard), type);
    args.push_back(value.name);
    axes |= value.axes;
  }
  const bool divides = expr->op == Op::Divide || expr->op == Op::Modulo;
  if (divides && is_integer(type) && expr->args[1]->op == Op::Constant &&
      expr->args[1]->value.integer > 0 && bounds_.interval(expr->args[0]).low >= 0)
    return define(join(args, expr->op == Op::Divide ? " // " : " % "), type, axes);
  return define(kernel_.arithmetic.operate(expr->op, type, args), expr->type, axes);
}

Value Evaluator::call(const ExprPtr& expr, const Value* guard) {
  if (is_call(*expr, "tf32")) return evaluate(expr->args[0], guard);
  if (expr->is_weight) {
    const Value power = evaluate(expr->args[0], guard);
    return define(kernel_.arithmetic.weight(power.name), expr->type, power.axes);
  }
  std::vector<Value> values;
  uint64_t axes = 0;
  for (const ExprPtr& arg : expr->args)
    axes |= values.emplace_back(as(evaluate(arg, guard), expr->type)).axes;
  std::vector<std::string> args;
  args.reserve(values.size());
  for (const Value& value : values) args.push_back(spread(value, axes).name);
  return define(kernel_.arithmetic.call(functions()[expr->id].name, expr->type, args), expr->type,
                axes);
}

Value Evaluator::choose(const ExprPtr& expr, const Value* guard) {
  const Value condition = evaluate(expr->args[0], guard);
  const auto under = [&](const ExprPtr& arg, bool outcome) {
    if (!arg->may_fault) return evaluate(arg, nullptr);
    Value own = outcome ? condition : define("~" + condition.name, condition.type, condition.axes);
    if (guard != nullptr) own = all_of({*guard, own});
    return evaluate(arg, &own);
  };
  Value a = under(expr->args[1], expr->op != Op::Or);
  if (expr->op != Op::Select) {
    return define(kernel_.arithmetic.operate(expr->op, expr->type, {condition.name, a.name}),
                  expr->type, condition.axes | a.axes);
  }
  const bool pads = is_positive_zero(expr->args[2]);
  ExprPtr taken = expr->args[1];
  if (is_call(*taken, "tf32")) taken = ExprPtr(taken->args[0]);
  // A load gives 0 where its mask is off.
  if (pads && taken->op == Op::Read && taken->may_fault && !kernel_.locals.contains(taken->id))
    return a;
  Value b = pads ? define(constant_text(a.type, {}), a.type, 0) : under(expr->args[2], false);
  if (a.type != b.type) {
    a = as(a, expr->type);
    b = as(b, expr->type);
  }
  return define(fmt::format("tl.where({}, {}, {})", condition.name, a.name, b.name), a.type,
                condition.axes | a.axes | b.axes);
}

}  // namespace tuneyard::triton
