// Gives a resolved def's expressions and tensors their types.
#pragma once

#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/resolve.h"

namespace tuneyard {

struct TypedIndex {
  ExprPtr begin;  ///< Both null unless a `where` gives the range.
  ExprPtr end;
};

struct TypedStatement {
  ExprPtr value;  ///< In the accumulator's type.
  std::vector<ExprPtr> exists;
  std::vector<TypedIndex> indices;
};

/// `tensors` has the shapes of the inputs and the types of all that was written so far. A first
/// write sets its tensor's type. Throws SourceError.
TypedStatement type_statement(const ResolvedDef& def, const ResolvedStatement& statement,
                              std::vector<TensorInfo>& tensors, const Source& source,
                              std::vector<std::string>& warnings);

}  // namespace tuneyard
