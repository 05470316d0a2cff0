#include "ir/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/bounds.h"
#include "ir/functions.h"

namespace tuneyard {
namespace {

std::vector<Interpreter::Elements> elements_of(const std::vector<Tensor>& tensors) {
  std::vector<Interpreter::Elements> all;
  all.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    all.push_back({tensor.strides, [tensor, bytes = bytes_of(tensor.type)](int64_t offset) {
                     return load_scalar(tensor.data + offset * bytes, tensor.type);
                   }});
  }
  return all;
}

/// `narrow` says which tensors hold 16-bit floats, whatever their types.
bool is_16_bit(const ExprPtr& expr, const std::vector<bool>& narrow) {
  if (expr->op == Op::Read) return narrow[expr->id];
  if (expr->op == Op::Select)
    return is_16_bit(expr->args[1], narrow) || is_16_bit(expr->args[2], narrow);
  return expr->op == Op::RoundToFloat16 || expr->op == Op::RoundToBFloat16 ||
         is_call(*expr, "tf32");
}

/// What a guard leaves of a sum's term.
ExprPtr unguarded(const ExprPtr& term) {
  if (term->op != Op::Select) return term;
  return term->args[term->args[1]->op == Op::Constant ? 2 : 1];
}

/// The centre of a sum of squared deviations, if it comes of an earlier statement; else null.
ExprPtr centre_of(const Kernel& kernel, const Statement& statement) {
  const ExprPtr& term =
      statement.value->op == Op::Cast ? statement.value->args[0] : statement.value;
  if (statement.reduction != Op::Add || !is_float(term->type) || term->op != Op::Multiply ||
      term->args[0]->op != Op::Subtract || !same(term->args[0], term->args[1]))
    return nullptr;
  const auto is_computed = [&](const ExprPtr& read) { return read->id >= kernel.input_count; };
  for (const ExprPtr& side : term->args[0]->args) {
    if (side->indices >> kernel.tensors[statement.tensor].shape.size() == 0 &&
        std::ranges::any_of(reads_in(side), is_computed))
      return side;
  }
  return nullptr;
}

/// By statement, whether it sums products of 16-bit floats or of TF32, as matrix units do.
std::vector<bool> matrix_sums(const Kernel& kernel) {
  std::vector<bool> narrow;
  narrow.reserve(kernel.tensors.size());
  for (const TensorInfo& tensor : kernel.tensors) narrow.push_back(is_16_bit_float(tensor.type));
  const auto is_narrow = [&](const ExprPtr& expr) { return is_16_bit(expr, narrow); };
  std::vector<bool> found;
  for (const Statement& statement : kernel.statements) {
    const ExprPtr& value = statement.value;
    const ExprPtr term = unguarded(value);
    found.push_back(statement.reduction == Op::Add && term->op == Op::Multiply &&
                    std::ranges::all_of(term->args, is_narrow));
    if (!statement.reduction && is_narrow(value)) narrow[statement.tensor] = true;
  }
  return found;
}

}  // namespace

Interpreter::Interpreter(const Kernel& kernel, const std::vector<Tensor>& inputs)
    : Interpreter(kernel, elements_of(inputs), false) {}

Interpreter::Interpreter(const Kernel& kernel, std::vector<Elements> inputs, bool has_matrix_units)
    : kernel_(kernel),
      inputs_(std::move(inputs)),
      may_truncate_(has_matrix_units ? matrix_sums(kernel)
                                     : std::vector<bool>(kernel.statements.size())),
      written_(kernel.statements.size()) {
  for (const Statement& each : kernel.statements) centres_.push_back(centre_of(kernel, each));
  // Demand recurses through every statement. Where that could overflow the stack, go in order.
  constexpr int kSafeDepth = 4000;
  int depth = 0;
  for (const Statement& statement : kernel.statements) depth += statement.value->depth + 2;
  for (int i = 0; i < count_of(kernel.statements) && depth > kSafeDepth; ++i) {
    const Statement& statement = kernel.statements[i];
    const int64_t count = product(kernel.tensors[statement.tensor].shape);
    for (int64_t each = 0; each < count; ++each) element_before(i + 1, statement.tensor, each);
    depth -= statement.value->depth + 2;
  }
}

Estimate Interpreter::element(int tensor, int64_t element) {
  return element_before(count_of(kernel_.statements), tensor, element);
}

void Interpreter::take_as_known(int statement, Elements values, const Estimate& doubt) {
  known_[kernel_.statements[statement].tensor] = {statement, std::move(values), doubt};
}

std::vector<Tensor> Interpreter::outputs() {
  std::vector<Tensor> results;
  for (int id = kernel_.input_count; id < kernel_.argument_count(); ++id) {
    const Tensor& output = results.emplace_back(Tensor::allocate(kernel_.tensors[id]));
    Shape position(output.shape.size());
    int64_t number = 0;
    do {
      output.set(position, element(id, number++).value);
    } while (advance(position, output.shape));
  }
  return results;
}

Estimate Interpreter::element_before(int statement, int tensor, int64_t element) {
  while (--statement >= 0) {
    const Statement& writer = kernel_.statements[statement];
    if (writer.tensor != tensor) continue;
    if (const auto known = written_[statement].find(element); known != written_[statement].end()) {
      return known->second;
    }
    Shape position = position_of(element, kernel_.tensors[tensor].shape);
    bool covered = true;
    for (size_t axis = 0; axis < position.size(); ++axis) {
      covered = covered && position[axis] >= writer.ranges[axis].begin &&
                position[axis] < writer.ranges[axis].end;
    }
    if (!covered) continue;
    const Estimate result = execute(statement, element, std::move(position));
    // Forgetting costs only time, and keeps a sum over a huge temporary within memory.
    constexpr size_t kMostRemembered = size_t{1} << 21;
    if (written_[statement].size() == kMostRemembered) written_[statement].clear();
    written_[statement].emplace(element, result);
    return result;
  }
  return {};
}

Estimate Interpreter::execute(int statement, int64_t element, Shape indices) {
  const Statement& writer = kernel_.statements[statement];
  const Expr& value = *writer.value;
  const ScalarType stored = kernel_.tensors[writer.tensor].type;
  if (!writer.reduction) return convert(evaluate(value, statement, indices), value.type, stored);

  Reduction reduction(*writer.reduction, value.type, may_truncate_[statement]);
  if (writer.folds)
    reduction.add(convert(element_before(statement, writer.tensor, element), stored, value.type));
  const int rank = count_of(indices);
  for (size_t axis = rank; axis < writer.ranges.size(); ++axis)
    indices.push_back(writer.ranges[axis].begin);
  // Deviations may be taken from the means of blocks, which are rounded even if the centre is not.
  const ExprPtr& centre = centres_[statement];
  const double roundoff = centre && centre->type == ScalarType::Float64 ? 0x1p-53 : 0x1p-24;
  const double drift =
      centre ? 4 * roundoff * std::fabs(evaluate(*centre, statement, indices).value.real) : 0;
  int axis = 0;
  do {
    Estimate term = evaluate(value, statement, indices);
    if (centre && std::isfinite(term.value.real))
      term.error +=
          drift * (drift + 2 * std::sqrt(term.value.real)) + 4 * roundoff * term.value.real;
    reduction.add(term);
    for (axis = count_of(indices) - 1; axis >= rank && ++indices[axis] == writer.ranges[axis].end;
         --axis) {
      indices[axis] = writer.ranges[axis].begin;
    }
  } while (axis >= rank);
  return convert(reduction.result(), value.type, stored);
}

Estimate Interpreter::evaluate(const Expr& expr, int statement, const Shape& indices) {
  ++steps_;
  if (expr.op == Op::Constant) return {expr.value};
  if (expr.op == Op::Index) return {{indices[expr.id]}};
  if (expr.op == Op::Read) return read(expr, statement, indices);
  if (is_lazy(expr.op)) return choose(expr, statement, indices);
  std::array<Estimate, 4> args;
  for (size_t i = 0; i < expr.args.size(); ++i)
    args[i] = evaluate(*expr.args[i], statement, indices);
  return evaluate_operation(expr, std::span(args).first(expr.args.size()));
}

Estimate Interpreter::choose(const Expr& expr, int statement, const Shape& indices) {
  const Estimate condition = evaluate(*expr.args[0], statement, indices);
  const bool holds = condition.value.integer != 0;
  if (expr.op == (holds ? Op::Or : Op::And)) return condition;
  Estimate result =
      evaluate(*expr.args[expr.op == Op::Select && !holds ? 2 : 1], statement, indices);
  if (!condition.fragile) return result;
  if (is_float(expr.type) && !expr.args[holds ? 2 : 1]->may_fault) {
    return either(result, evaluate(*expr.args[holds ? 2 : 1], statement, indices));
  }
  result.fragile = true;
  return result;
}

Estimate Interpreter::read(const Expr& expr, int statement, const Shape& indices) {
  const TensorInfo& tensor = kernel_.tensors[expr.id];
  const bool is_input = expr.id < kernel_.input_count;
  const Shape& strides = is_input ? inputs_[expr.id].strides : tensor.strides;
  int64_t offset = 0;
  bool fragile = false;
  for (size_t axis = 0; axis < expr.args.size(); ++axis) {
    const Estimate subscript = evaluate(*expr.args[axis], statement, indices);
    if (subscript.value.integer < 0 || subscript.value.integer >= tensor.shape[axis])
      throw read_out_of_range(tensor);
    offset += subscript.value.integer * strides[axis];
    fragile = fragile || subscript.fragile;
  }
  Estimate result;
  if (is_input) {
    result.value = inputs_[expr.id].at(offset);
  } else if (const auto known = known_.find(expr.id);
             known != known_.end() && known->second.statement < statement) {
    result = known->second.doubt;
    result.value = known->second.values.at(offset);
  } else {
    result = element_before(statement, expr.id, offset);
  }
  result.fragile = result.fragile || fragile;
  return result;
}

}  // namespace tuneyard
