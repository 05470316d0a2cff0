// From the text of a formula to its tree.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/template/value.h"

namespace tuneyard::templates {

struct Term;
using TermPtr = std::shared_ptr<const Term>;

struct Term {
  enum class Kind : uint8_t {
    Constant,
    Name,   ///< `index` is its place among the formula's names.
    Local,  ///< The variable of the comprehension that is `index` deep.
    Operation,
    Call,  ///< Of the builtin at `index`.
    Not,
    And,
    Or,
    Choice,  ///< A condition, and the results if it holds and if not.
    List,
    Comprehension,  ///< A list, a condition and a result, with the local at `index`.
  };

  Kind kind = Kind::Constant;
  std::vector<TermPtr> parts;
  int index = 0;
  Operator op = Operator::Add;
  Value value;
  int height = 1;
};

/// Adds the names that it uses to `names`. Throws InputError, naming what is not supported.
TermPtr parse_formula(std::string_view text, std::vector<std::string>& names);

bool is_identifier(std::string_view text);

}  // namespace tuneyard::templates
