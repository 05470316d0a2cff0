#pragma once

#include <string_view>
#include <vector>

#include "support/source.h"

namespace tuneyard {

struct Token {
  enum class Kind { Name, Integer, Real, Symbol, End };

  Kind kind = Kind::End;
  std::string_view text;  ///< Points into the source.
  Span span;
};

/// The last token is `End`. `min=` and `max=` come as a name and a symbol, since only the parser
/// can tell them from a name that is being bound. Throws SourceError.
std::vector<Token> tokenize(const Source& source);

}  // namespace tuneyard
