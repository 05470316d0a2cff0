// Says what each name of a def means. Needs no sizes, and leaves no name inside an expression, so
// that everything later is free of names.
#pragma once

#include <string>
#include <vector>

#include "ir/syntax.h"

namespace tuneyard {

struct ResolvedIndex {
  syntax::Name name;
  syntax::NodePtr begin;  ///< Both null unless a `where` gives the range.
  syntax::NodePtr end;
};

struct ResolvedStatement {
  int tensor = 0;
  int rank = 0;
  bool first_write = false;
  Span span;  ///< Of the target.
  syntax::Assignment assignment;
  /// Those on the left, then the reduced ones in order of appearance.
  std::vector<ResolvedIndex> indices;
  syntax::NodePtr value;
  std::vector<syntax::NodePtr> exists;
};

/// A size that may differ from call to call.
struct BoundedSize : syntax::Bound {
  int input = 0;  ///< With `axis`, the first place that has it.
  int axis = 0;
};

struct ResolvedDef {
  std::string name;
  /// The inputs, then the outputs, then the temporaries.
  std::vector<syntax::Parameter> tensors;
  int input_count = 0;
  int output_count = 0;
  std::vector<ResolvedStatement> statements;
  std::vector<BoundedSize> bounds;  ///< In the order of their places.
};

/// Throws SourceError.
ResolvedDef resolve(const syntax::Def& def, const Source& source);

}  // namespace tuneyard
