#include "ir/typing.h"

#include <algorithm>
#include <map>

namespace tuneyard {
namespace {

using syntax::Node;
using syntax::NodePtr;

struct Typed {
  ExprPtr expr;
  /// The language's type, which for a 16-bit float is narrower than that of `expr`.
  ScalarType type = ScalarType::Int32;
  /// A float literal with all its digits, for use beside a float64.
  ExprPtr precise;
};

/// `value` as an operand of an operation in `type`, which does not round to 16 bits.
ExprPtr as(const Typed& value, ScalarType type) {
  if (type == ScalarType::Float64 && value.precise) return value.precise;
  return make_cast(value.expr, compute_type(type));
}

bool promotion_loses_values(const Typed& a, const Typed& b) {
  const ScalarType type = promote(a.type, b.type);
  return !is_float(type) && std::max(highest_of(a.type), highest_of(b.type)) > highest_of(type);
}

/// For a signed operand beside a uint64, where no one type holds both.
ExprPtr compare_across_signs(Op op, const Typed& a, const Typed& b) {
  const bool left_is_signed = is_signed_integer(a.type);
  const ExprPtr negative = make_operation(Op::Less, {as(left_is_signed ? a : b, ScalarType::Int64),
                                                     make_constant(ScalarType::Int64, {})});
  const ExprPtr by_bits =
      make_operation(op, {as(a, ScalarType::UInt64), as(b, ScalarType::UInt64)});
  const bool if_negative = op == Op::NotEqual || (op != Op::Equal && left_is_signed);
  const auto number = [](const ExprPtr& truth) { return make_cast(truth, ScalarType::Int32); };
  // Not || and &&, whose laziness would make the operands' reads look guarded.
  const ExprPtr decided = if_negative ? negative : make_operation(Op::Not, {negative});
  return make_cast(
      make_operation(if_negative ? Op::Max : Op::Min, {number(decided), number(by_bits)}),
      ScalarType::Bool);
}

Typed compare(Op op, const Typed& a, const Typed& b) {
  ScalarType type = promote(a.type, b.type);

  if (type == ScalarType::Bool) type = ScalarType::Int32;
  if (promotion_loses_values(a, b)) {
    if (a.type == ScalarType::UInt64 || b.type == ScalarType::UInt64) {
      return {compare_across_signs(op, a, b), ScalarType::Bool};
    }
    type = ScalarType::Int64;
  }
  return {make_operation(op, {as(a, type), as(b, type)}), ScalarType::Bool};
}

/// Min or Max where the promoted type cannot hold an unsigned operand.
Typed extreme_by_value(Op op, const Typed& a, const Typed& b) {
  const auto wide = [](const Typed& operand) {
    if (operand.type != ScalarType::UInt64) return as(operand, ScalarType::Int64);
    const ExprPtr limit = make_constant(ScalarType::UInt64, {INT64_MAX});
    return make_cast(make_operation(Op::Min, {operand.expr, limit}), ScalarType::Int64);
  };
  const ScalarType type = promote(a.type, b.type);
  return {make_cast(make_operation(op, {wide(a), wide(b)}), type), type};
}

Typed arithmetic(Op op, const std::vector<Typed>& args) {
  if ((op == Op::Min || op == Op::Max) && promotion_loses_values(args[0], args[1]))
    return extreme_by_value(op, args[0], args[1]);
  ScalarType type = promote(args.front().type, args.back().type);
  const ScalarType working = type == ScalarType::Bool ? ScalarType::Int32 : type;
  if (op == Op::Add || op == Op::Subtract || op == Op::Negate) type = working;
  std::vector<ExprPtr> operands;
  operands.reserve(args.size());
  for (const Typed& arg : args) operands.push_back(as(arg, working));
  Typed result{make_cast(make_operation(op, std::move(operands)), compute_type(type)), type};
  if (op == Op::Negate && args[0].precise) result.precise = make_operation(op, {args[0].precise});
  return result;
}

Typed select(const std::vector<Typed>& args) {
  const ScalarType type = promote(args[1].type, args[2].type);
  const auto in = [&](ScalarType arms) {
    return make_operation(Op::Select, {args[0].expr, as(args[1], arms), as(args[2], arms)});
  };
  return {in(type), type, args[1].precise && args[2].precise ? in(ScalarType::Float64) : nullptr};
}

Typed call(int function, const std::vector<Typed>& args) {
  Expr result{.op = Op::Call, .type = ScalarType::Float32, .id = function};
  for (const Typed& arg : args) result.type = promote(result.type, arg.type);
  for (const Typed& arg : args) result.args.push_back(as(arg, result.type));
  return {make_expr(result), result.type};
}

class Typer {
 public:
  Typer(const std::vector<TensorInfo>& tensors, const Source& source)
      : tensors_(tensors), source_(source) {}

  const Typed& operator()(const NodePtr& node) {
    Typed& known = typed_[node.get()];
    if (!known.expr) known = type_node(*node);
    return known;
  }

  ExprPtr integer(const NodePtr& node, std::string_view role) {
    const Typed& value = (*this)(node);
    if (!is_integer(value.type)) {
      source_.fail(node->span, "a {} must be an integer, but this is {}; cast it with int32(...)",
                   role, name_of(value.type));
    }
    return value.expr;
  }

 private:
  void require_condition(const NodePtr& node) {
    const ScalarType type = (*this)(node).type;
    if (type == ScalarType::Bool) return;
    source_.fail(node->span, "a condition must be bool, but this is {}; compare it with != 0",
                 name_of(type));
  }

  Typed type_node(const Node& node) {
    if (node.kind == Node::Kind::Real) {
      const ExprPtr precise = make_constant(ScalarType::Float64, {.real = node.real});
      return {make_cast(precise, ScalarType::Float32), ScalarType::Float32, precise};
    }
    if (node.kind == Node::Kind::Size) return {make_int32(tensors_[node.id].shape[node.integer])};
    if (node.kind == Node::Kind::Integer) {
      const ScalarType type = node.integer > INT32_MAX ? ScalarType::Int64 : ScalarType::Int32;
      return {make_constant(type, {node.integer}), type};
    }
    if (node.op == Op::Read) return read(node);
    std::vector<Typed> args;
    args.reserve(node.args.size());
    for (const NodePtr& arg : node.args) args.push_back((*this)(arg));
    switch (node.op) {
      case Op::Index: return {make_index(node.id)};
      case Op::Call: return call(node.id, args);
      case Op::Cast: {
        const auto type = static_cast<ScalarType>(node.id);
        return {make_cast(as(args[0], type), type), type};
      }
      case Op::Select: require_condition(node.args[0]); return select(args);
      case Op::Not:
      case Op::And:
      case Op::Or:
        for (const NodePtr& arg : node.args) require_condition(arg);
        if (node.op == Op::Not) return {make_operation(node.op, {args[0].expr}), ScalarType::Bool};
        return {make_operation(node.op, {args[0].expr, args[1].expr}), ScalarType::Bool};
      default:
        return is_comparison(node.op) ? compare(node.op, args[0], args[1])
                                      : arithmetic(node.op, args);
    }
  }

  Typed read(const Node& node) {
    const ScalarType type = tensors_[node.id].type;
    Expr result{.op = Op::Read, .type = compute_type(type), .id = node.id, .span = node.span};
    for (const NodePtr& arg : node.args) result.args.push_back(integer(arg, "subscript"));
    return {make_expr(std::move(result)), type};
  }

  const std::vector<TensorInfo>& tensors_;
  const Source& source_;
  std::map<const Node*, Typed> typed_;
};

}  // namespace

TypedStatement type_statement(const ResolvedDef& def, const ResolvedStatement& statement,
                              std::vector<TensorInfo>& tensors, const Source& source,
                              std::vector<std::string>& warnings) {
  Typer typer(tensors, source);
  const Typed value = typer(statement.value);
  const auto& reduction = statement.assignment.reduction;
  const ScalarType given =
      reduction == Op::Add && value.type == ScalarType::Bool ? ScalarType::Int32 : value.type;
  TensorInfo& target = tensors[statement.tensor];
  if (statement.first_write) {
    target.type = def.tensors[statement.tensor].type.value_or(given);
    if (promote(target.type, given) != target.type) {
      source.fail(statement.span,
                  "'{0}' is declared as {1}, which cannot hold this {2}; a declared "
                  "type may only widen, so cast with {1}(...)",
                  target.name, name_of(target.type), name_of(given));
    }
  } else if (!is_float(target.type) && is_float(given)) {
    warnings.push_back(source.diagnostic(
        statement.span, "warning",
        fmt::format("'{}' is {} from its first statement, so this {} loses its fraction",
                    target.name, name_of(target.type), name_of(given))));
  }

  if (statement.value->op == Op::Multiply && is_integer(given) && bytes_of(given) < 4 &&
      bytes_of(target.type) > bytes_of(given)) {
    warnings.push_back(source.diagnostic(
        statement.value->span, "warning",
        fmt::format(
            "this product wraps around in {0} before it is widened; cast a factor with {1}(...)",
            name_of(given), name_of(target.type))));
  }

  TypedStatement result{as(value, target.type)};
  if (reduction && target.type == ScalarType::Bool)
    result.value = make_cast(result.value, ScalarType::Int32);
  for (const NodePtr& node : statement.exists) result.exists.push_back(typer(node).expr);
  for (const ResolvedIndex& index : statement.indices) {
    TypedIndex& typed = result.indices.emplace_back();
    if (index.begin)
      typed = {typer.integer(index.begin, "bound"), typer.integer(index.end, "bound")};
  }
  return result;
}

}  // namespace tuneyard
