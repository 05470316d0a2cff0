#include "ir/template/formula_parser.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "support/error.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

using Kind = Term::Kind;

constexpr int kDeepest = 200;

struct Infix {
  std::string_view symbol;
  Operator op;
  int level;  // A higher one binds more tightly.
};

constexpr std::array kInfixes{
    Infix{"<", Operator::Less, 0},        Infix{"<=", Operator::LessEqual, 0},
    Infix{">", Operator::Greater, 0},     Infix{">=", Operator::GreaterEqual, 0},
    Infix{"==", Operator::Equal, 0},      Infix{"!=", Operator::NotEqual, 0},
    Infix{"in", Operator::In, 0},         Infix{"not", Operator::NotIn, 0},
    Infix{"|", Operator::BitOr, 1},       Infix{"^", Operator::BitXor, 2},
    Infix{"&", Operator::BitAnd, 3},      Infix{"<<", Operator::ShiftLeft, 4},
    Infix{">>", Operator::ShiftRight, 4}, Infix{"+", Operator::Add, 5},
    Infix{"-", Operator::Subtract, 5},    Infix{"*", Operator::Multiply, 6},
    Infix{"/", Operator::Divide, 6},      Infix{"//", Operator::FloorDivide, 6},
    Infix{"%", Operator::Modulo, 6}};
constexpr int kTightest = 6;

constexpr std::array<std::string_view, 10> kPairs{
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
constexpr std::array<std::string_view, 10> kKeywords{"and", "else",   "for",  "if",  "in",
                                                     "is",  "lambda", "None", "not", "or"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_quote(char c) { return c == '"' || c == '\''; }

/// A name takes its dots with it, so that `np.arange` can be refused as a whole.
size_t length_of_token(std::string_view text) {
  if (is_quote(text[0])) {
    const size_t end = text.find(text[0], 1);
    if (end == std::string_view::npos) throw InputError("a quotation mark is not closed");
    return end + 1;
  }
  const bool is_number = is_digit(text[0]) || text[0] == '.';
  size_t length = 0;
  const auto continues = [&](char c) {
    const bool follows_exponent = length > 0 && is_number && !text.starts_with("0x") &&
                                  (text[length - 1] == 'e' || text[length - 1] == 'E');
    return is_in_word(c) || c == '.' || (c & 0x80) != 0 ||
           (follows_exponent && (c == '-' || c == '+'));
  };
  while (length < text.size() && continues(text[length])) ++length;
  if (length > 0) return length;
  return std::ranges::count(kPairs, text.substr(0, 2)) > 0 ? 2 : 1;
}

Value number_in(std::string_view token) {
  const std::string text = replace_all(std::string(token), "_", "");
  if (text.starts_with("0x")) {
    int64_t value = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + 2, end, value, 16) == std::from_chars_result{end})
      return {value};
  } else if (text.find_first_of(".eE") == std::string::npos) {
    if (const auto value = parse_integer(text)) return {*value};
  } else if (const auto value = parse_real(text)) {
    return {*value};
  }
  throw InputError("'{}' is not supported", token);
}

TermPtr make(Term term) {
  for (const TermPtr& part : term.parts) term.height = std::max(term.height, part->height + 1);
  if (term.height > kDeepest) throw InputError("it is nested too deeply");
  return std::make_shared<const Term>(std::move(term));
}

TermPtr constant(Value value) { return make({.value = std::move(value)}); }

TermPtr operation(Operator op, const TermPtr& a, const TermPtr& b) {
  return make({.kind = Kind::Operation, .parts = {a, b}, .op = op});
}

class Parser {
 public:
  Parser(std::string_view text, std::vector<std::string>& names) : names_(names) {
    for (text = trim(text); !text.empty(); text = trim(text.substr(tokens_.back().size())))
      tokens_.push_back(text.substr(0, length_of_token(text)));
    tokens_.emplace_back();
  }

  TermPtr whole() {
    TermPtr term = choice();
    if (!next().empty()) refuse();
    return term;
  }

 private:
  std::string_view next() const { return tokens_[at_]; }

  bool takes(std::string_view token) {
    if (next() != token) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void refuse() const {
    if (next().empty()) throw InputError("it ends too soon");
    throw InputError("'{}' is not supported{}", next(),
                     next() == "?"   ? "; write A if CONDITION else B"
                     : next() == "=" ? "; compare with =="
                                     : " there");
  }

  void expect(std::string_view token) {
    if (!takes(token)) refuse();
  }

  /// Every way back to a looser rule goes through this.
  TermPtr nested(TermPtr (Parser::*rule)()) {
    if (++depth_ > kDeepest) throw InputError("it is nested too deeply");
    TermPtr term = (this->*rule)();
    --depth_;
    return term;
  }

  TermPtr choice() {
    TermPtr term = disjunction();
    if (!takes("if")) return term;
    const TermPtr condition = disjunction();
    expect("else");
    return make({Kind::Choice, {condition, term, nested(&Parser::choice)}});
  }

  TermPtr disjunction() {
    TermPtr term = conjunction();
    while (takes("or") || takes("||")) term = make({Kind::Or, {term, conjunction()}});
    return term;
  }

  TermPtr conjunction() {
    TermPtr term = negation();
    while (takes("and") || takes("&&")) term = make({Kind::And, {term, negation()}});
    return term;
  }

  TermPtr negation() {
    return takes("not") ? make({Kind::Not, {nested(&Parser::negation)}}) : comparison();
  }

  std::optional<Operator> take_infix(int level) {
    const auto* infix = std::ranges::find(kInfixes, next(), &Infix::symbol);
    if (infix == kInfixes.end() || infix->level != level) return std::nullopt;
    ++at_;
    if (infix->op == Operator::NotIn) expect("in");
    return infix->op;
  }

  TermPtr comparison() {
    TermPtr left = arithmetic(1);
    TermPtr chain;
    while (const auto op = take_infix(0)) {
      const TermPtr right = arithmetic(1);
      const TermPtr link = operation(*op, std::exchange(left, right), right);
      chain = chain ? make({Kind::And, {chain, link}}) : link;
    }
    return chain ? chain : left;
  }

  TermPtr arithmetic(int level) {
    if (level > kTightest) return unary();
    TermPtr term = arithmetic(level + 1);
    while (const auto op = take_infix(level)) term = operation(*op, term, arithmetic(level + 1));
    return term;
  }

  TermPtr unary() {
    if (takes("-")) return operation(Operator::Subtract, constant({}), nested(&Parser::unary));
    if (takes("+")) return operation(Operator::Add, constant({}), nested(&Parser::unary));
    if (takes("~"))
      return operation(Operator::BitXor, constant({int64_t{-1}}), nested(&Parser::unary));
    if (takes("!")) return make({Kind::Not, {nested(&Parser::unary)}});
    TermPtr term = nested(&Parser::atom);
    for (; takes("["); expect("]"))
      term = operation(Operator::Subscript, term, nested(&Parser::choice));
    return takes("**") ? operation(Operator::Power, term, nested(&Parser::unary)) : term;
  }

  TermPtr atom() {
    if (takes("[")) return make(bracketed("]"));
    if (takes("(")) {
      Term term = bracketed(")");
      const bool is_grouping = term.parts.size() == 1 && tokens_[at_ - 2] != ",";
      return is_grouping ? term.parts[0] : make(std::move(term));
    }
    const std::string_view token = next();
    if (token.empty() || std::ranges::count(kKeywords, token) > 0 ||
        (!is_in_word(token[0]) && !is_quote(token[0]) && token[0] != '.'))
      refuse();
    ++at_;
    if (is_quote(token[0])) return constant({std::string(token.substr(1, token.size() - 2))});
    if (is_digit(token[0]) || token[0] == '.') return constant(number_in(token));
    if (token == "True" || token == "true") return constant({true});
    if (token == "False" || token == "false") return constant({false});
    return takes("(") ? call(token) : name(token);
  }

  TermPtr name(std::string_view token) {
    if (!is_identifier(token)) throw InputError("'{}' is not supported", token);
    for (int depth = count_of(locals_) - 1; depth >= 0; --depth) {
      if (locals_[depth] == token) return make({.kind = Kind::Local, .index = depth});
    }
    const auto index = static_cast<int>(std::ranges::find(names_, token) - names_.begin());
    if (index == count_of(names_)) names_.emplace_back(token);
    return make({.kind = Kind::Name, .index = index});
  }

  TermPtr call(std::string_view token) {
    const auto builtin = std::ranges::find(
        builtins(), token.starts_with("math.") ? token.substr(token.find('.') + 1) : token,
        &Builtin::name);
    if (builtin == builtins().end()) {
      std::vector<std::string> known;
      for (const Builtin& each : builtins()) known.emplace_back(each.name);
      throw InputError("the function '{}' is not supported; there are {}", token, join(known));
    }
    Term inside = bracketed(")");
    std::vector<TermPtr> arguments =
        inside.kind == Kind::List ? std::move(inside.parts) : std::vector{make(std::move(inside))};
    if (count_of(arguments) < builtin->fewest || count_of(arguments) > builtin->most)
      throw InputError("'{}' cannot take {}", token, counted(count_of(arguments), "argument"));
    return make({Kind::Call, std::move(arguments), static_cast<int>(builtin - builtins().begin())});
  }

  /// The variable of the comprehension that starts here, if one does.
  std::optional<std::string_view> variable_ahead() const {
    int depth = 0;
    for (size_t i = at_; !tokens_[i].empty() && depth >= 0; ++i) {
      if (tokens_[i] == "for" && depth == 0) return tokens_[i + 1];
      if (tokens_[i] == "(" || tokens_[i] == "[") ++depth;
      if (tokens_[i] == ")" || tokens_[i] == "]") --depth;
    }
    return std::nullopt;
  }

  Term bracketed(std::string_view closer) {
    if (const auto variable = variable_ahead()) return comprehension(*variable, closer);
    Term list{Kind::List};
    while (!takes(closer)) {
      list.parts.push_back(choice());
      if (!takes(",") && next() != closer) refuse();
    }
    return list;
  }

  Term comprehension(std::string_view variable, std::string_view closer) {
    locals_.push_back(variable);
    const TermPtr result = choice();
    locals_.pop_back();
    expect("for");
    if (!is_identifier(variable)) refuse();
    ++at_;
    expect("in");
    const TermPtr list = disjunction();
    locals_.push_back(variable);
    const TermPtr condition = takes("if") ? disjunction() : constant({true});
    locals_.pop_back();
    expect(closer);
    return {Kind::Comprehension, {list, condition, result}, count_of(locals_)};
  }

  std::vector<std::string>& names_;
  std::vector<std::string_view> tokens_;  // The last is empty.
  std::vector<std::string_view> locals_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

TermPtr parse_formula(std::string_view text, std::vector<std::string>& names) {
  return Parser(text, names).whole();
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_in_word);
}

}  // namespace tuneyard::templates
