// A workload's identity, as caches store it.
#include <bit>
#include <map>

#include "ir/analysis.h"
#include "ir/functions.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using syntax::Node;

// Spelled out, so that the hash does not depend on the order of an enumeration.
std::string word_for(Op op, int id) {
  switch (op) {
    case Op::Index: return fmt::format("i{}", id);
    case Op::Read: return fmt::format("t{}", id);
    case Op::Cast: return std::string(name_of(static_cast<ScalarType>(id)));
    case Op::Call: return std::string(functions()[id].name);
    case Op::Negate: return "neg";
    case Op::Not: return "!";
    case Op::Add: return "+";
    case Op::Subtract: return "-";
    case Op::Multiply: return "*";
    case Op::Divide: return "/";
    case Op::Modulo: return "%";
    case Op::Min: return "min";
    case Op::Max: return "max";
    case Op::Less: return "<";
    case Op::LessEqual: return "<=";
    case Op::Equal: return "==";
    case Op::NotEqual: return "!=";
    case Op::And: return "&&";
    case Op::Or: return "||";
    case Op::Select: return "?";
    default: bug("an operation that no source contains");
  }
}

// A digest per node keeps the work bounded where `where` names share their expressions.
class Hasher {
 public:
  const std::string& operator()(const syntax::NodePtr& node) {
    std::string& known = digests_[node.get()];
    if (known.empty()) {
      std::string text = head(*node);
      for (const syntax::NodePtr& arg : node->args) text += " " + (*this)(arg);
      known = digest(text);
    }
    return known;
  }

 private:
  static std::string head(const Node& node) {
    switch (node.kind) {
      case Node::Kind::Integer: return fmt::format("integer {}", node.integer);
      case Node::Kind::Real: return fmt::format("real {:x}", std::bit_cast<uint64_t>(node.real));
      case Node::Kind::Size: return fmt::format("size {} {}", node.id, node.integer);
      default: return word_for(node.op, node.id);
    }
  }

  std::map<const Node*, std::string> digests_;
};

}  // namespace

std::string structure_hash(const ResolvedDef& def) {
  Hasher hash;
  std::string text = fmt::format("kernel {} {}", def.input_count, def.output_count);
  for (int id = def.input_count; id < def.input_count + def.output_count; ++id) {
    const auto& type = def.tensors[id].type;
    text += fmt::format(" {}", type ? name_of(*type) : "inferred");
  }
  for (const BoundedSize& size : def.bounds)
    text += fmt::format("\nsize {} {} in {}:{}", size.input, size.axis, size.begin, size.end);
  for (const ResolvedStatement& statement : def.statements) {
    const auto& reduction = statement.assignment.reduction;
    const bool folds = reduction && !statement.assignment.resets && !statement.first_write;
    text += fmt::format("\nt{}/{} {}{} {}", statement.tensor, statement.rank,
                        reduction ? word_for(*reduction, 0) : "=", folds ? "fold" : "",
                        hash(statement.value));
    for (const ResolvedIndex& index : statement.indices) {
      text += index.begin ? fmt::format(" {}:{}", hash(index.begin), hash(index.end)) : " inferred";
    }
    for (const syntax::NodePtr& read : statement.exists) text += " exists " + hash(read);
  }
  return digest(text);
}

Signature signature_of(const Kernel& kernel) {
  std::vector<std::string> types;
  std::vector<std::string> shapes;
  std::vector<std::string> strides;
  std::vector<std::string> scalars;
  for (int id = 0; id < kernel.input_count; ++id) {
    const TensorInfo& input = kernel.tensors[id];
    types.emplace_back(name_of(input.type));
    shapes.push_back(fmt::format("({})", join(input.shape, ",")));
    if (input.strides != dense_strides(input.shape)) {
      strides.push_back(fmt::format("#{}=({})", id, join(input.strides, ",")));
    }
    if (input.fixed_value) scalars.push_back(fmt::format("#{}={}", id, *input.fixed_value));
  }
  return {join(types, " "), join(shapes, " "), join(strides, " "), join(scalars, " ")};
}

}  // namespace tuneyard
