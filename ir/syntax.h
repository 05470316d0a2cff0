// A def as it was written. The parser builds it; `resolve` then says what each name means.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/scalar.h"
#include "support/source.h"

namespace tuneyard::syntax {

struct Node;
using NodePtr = std::shared_ptr<const Node>;

struct Node {
  enum class Kind {
    Integer,
    Real,
    Operation,  ///< `op` on `args`; `id` is the index, tensor, function or type that it names
    Name,       ///< Unresolved: `x`
    Apply,      ///< Unresolved: `x(args)`
    Size,       ///< Resolved: dimension `integer` of input `id`
  };

  Kind kind = Kind::Operation;
  Op op = Op::Constant;
  Span span;
  std::vector<NodePtr> args;
  std::string name;
  int id = 0;
  int64_t integer = 0;
  double real = 0;
  int depth = 1;
  int64_t size = 1;
};

/// Fills in the depth and size, and throws SourceError past their limits.
NodePtr make_node(Node node, const Source& source);

struct Name {
  std::string text;
  Span span;
};

struct Dimension {
  Name name;  ///< Empty text for a literal.
  int64_t literal = 0;
};

struct Parameter {
  Name name;
  std::optional<ScalarType> type;
  std::vector<Dimension> dimensions;
};

struct Clause {
  enum class Kind { Range, Let, Exists };

  Kind kind = Kind::Range;
  Name name;
  NodePtr first;
  NodePtr second;  ///< The end of a range.
};

struct Assignment {
  std::optional<Op> reduction;  ///< Add, Multiply, Min or Max; nothing for `=`.
  bool resets = false;          ///< Written with `!`.
  Span span;
};

struct Statement {
  Name target;
  std::vector<Name> indices;
  Assignment assignment;
  NodePtr value;
  std::vector<Clause> clauses;
};

/// `name in begin:end`, after a def's outputs.
struct Bound {
  Name name;
  int64_t begin = 1;
  int64_t end = 2;
};

struct Def {
  Name name;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<Statement> statements;
  std::vector<Bound> bounds;
};

}  // namespace tuneyard::syntax
