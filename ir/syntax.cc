#include "ir/syntax.h"

#include <algorithm>

#include "ir/limits.h"

namespace tuneyard::syntax {

NodePtr make_node(Node node, const Source& source) {
  node.depth = 1;
  node.size = 1;
  for (const NodePtr& arg : node.args) {
    node.depth = std::max(node.depth, arg->depth + 1);
    node.size += arg->size;
  }
  if (node.depth > kMaxNesting) {
    source.fail(node.span, "the expression is nested deeper than the limit of {}", kMaxNesting);
  }
  if (node.size > kMaxStatementSize) {
    source.fail(node.span,
                "the expression is larger than the limit of {} operations; put a part "
                "of it in a temporary tensor",
                kMaxStatementSize);
  }
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace tuneyard::syntax
