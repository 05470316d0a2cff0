#include "ir/parser.h"

#include <algorithm>
#include <array>
#include <set>

#include "ir/lexer.h"
#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using syntax::Node;
using syntax::NodePtr;

struct BinaryOperator {
  std::string_view symbol;
  int level;
  Op op;
  bool swapped = false;
};

constexpr std::array<BinaryOperator, 13> kBinaryOperators{{
    {"||", 0, Op::Or},
    {"&&", 1, Op::And},
    {"<", 2, Op::Less},
    {"<=", 2, Op::LessEqual},
    {">", 2, Op::Less, true},
    {">=", 2, Op::LessEqual, true},
    {"==", 2, Op::Equal},
    {"!=", 2, Op::NotEqual},
    {"+", 3, Op::Add},
    {"-", 3, Op::Subtract},
    {"*", 4, Op::Multiply},
    {"/", 4, Op::Divide},
    {"%", 4, Op::Modulo},
}};

class Parser {
 public:
  explicit Parser(const Source& source) : source_(source), tokens_(tokenize(source)) {}

  std::vector<syntax::Def> file() {
    std::vector<syntax::Def> defs;
    std::set<std::string> names;
    while (peek().kind != Token::Kind::End) {
      const syntax::Name& name = defs.emplace_back(def()).name;
      if (!names.insert(name.text).second) {
        source_.fail(name.span, "there is already a def called '{}'", name.text);
      }
    }
    return defs;
  }

 private:
  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[at_++]; }
  Span since(Span first) const { return {first.begin, tokens_[at_ - 1].span.end}; }
  bool touches_previous() const { return peek().span.begin == tokens_[at_ - 1].span.end; }

  bool accept(std::string_view text) {
    if (peek().text != text) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (peek().kind == Token::Kind::End) {
      const int end = at_ > 0 ? tokens_[at_ - 1].span.end : 0;
      source_.fail({end, end}, "expected {}, but the text ends here", what);
    }
    source_.fail(peek().span, "expected {}, found '{}'", what, peek().text);
  }

  void expect(std::string_view text) {
    if (!accept(text)) expected(fmt::format("'{}'", text));
  }

  syntax::Name name(std::string_view what) {
    if (peek().kind != Token::Kind::Name || peek().text == "def" || peek().text == "where") {
      expected(what);
    }
    const Token& token = take();
    return {std::string(token.text), token.span};
  }

  template <typename Item>
  std::vector<Item> bracketed(Item (Parser::*item)(), int limit, std::string_view what) {
    std::vector<Item> items;
    expect("(");
    if (accept(")")) return items;
    do {
      if (count_of(items) == limit)
        source_.fail(peek().span, "more than the limit of {} {}", limit, what);
      items.push_back((this->*item)());
    } while (accept(","));
    if (!accept(")")) expected("',' or ')'");
    return items;
  }

  syntax::Def def() {
    syntax::Def result;
    expect("def");
    result.name = name("the def's name");
    result.inputs = bracketed(&Parser::parameter, kMaxStatements, "inputs");
    expect("->");
    result.outputs = bracketed(&Parser::parameter, kMaxStatements, "outputs");
    if (result.outputs.empty()) source_.fail(tokens_[at_ - 1].span, "a def needs an output");
    for (bool more = accept("where"); more; more = accept(",")) {
      if (count_of(result.bounds) == kMaxBoundedSizes)
        source_.fail(peek().span, "more than the limit of {} sizes with bounds", kMaxBoundedSizes);
      result.bounds.push_back(bound());
    }
    expect("{");
    while (!accept("}")) {
      if (count_of(result.statements) == kMaxStatements) {
        source_.fail(peek().span, "more than the limit of {} statements", kMaxStatements);
      }
      result.statements.push_back(statement());
    }
    return result;
  }

  syntax::Bound bound() {
    const auto end_of_range = [&] {
      const auto number = parse_integer(std::string(peek().text));
      if (!number || *number < 1 || *number > kMaxExtent)
        expected(fmt::format("a whole number from 1 to {}", kMaxExtent));
      take();
      return *number;
    };
    syntax::Bound result{name("a size")};
    expect("in");
    result.begin = end_of_range();
    expect(":");
    result.end = end_of_range();
    if (result.end <= result.begin) {
      source_.fail(since(result.name.span), "the range of '{}' is empty: {}:{}", result.name.text,
                   result.begin, result.end);
    }
    return result;
  }

  syntax::Parameter parameter() {
    syntax::Parameter result;
    if (peek().kind == Token::Kind::Name &&
        (peek(1).text == "(" || peek(1).kind == Token::Kind::Name)) {
      const Token& type = take();
      result.type = scalar_type_named(type.text);
      if (!result.type) {
        source_.fail(type.span,
                     "'{}' is not a type; there are bool, int8 to int64, uint8 to "
                     "uint64, float16, bfloat16, float32 and float64",
                     type.text);
      }
      if (peek().text == "(")
        result.dimensions = bracketed(&Parser::dimension, kMaxRank, "dimensions");
    }
    result.name = name("a parameter's name");
    return result;
  }

  syntax::Dimension dimension() {
    if (peek().kind != Token::Kind::Integer)
      return {.name = name("a size's name or a whole number")};
    const NodePtr literal = primary();
    if (literal->integer < 1 || literal->integer > kMaxExtent) {
      source_.fail(literal->span, "a size must be from 1 to {}", kMaxExtent);
    }
    return {.name = {.span = literal->span}, .literal = literal->integer};
  }

  syntax::Name left_index() {
    if (peek().kind != Token::Kind::Name || (peek(1).text != "," && peek(1).text != ")")) {
      source_.fail(peek().span, "a subscript on the left must be a bare index");
    }
    return name("an index");
  }

  syntax::Statement statement() {
    syntax::Statement result;
    result.target = name("a statement or '}'");
    if (peek().text == "(") result.indices = bracketed(&Parser::left_index, kMaxRank, "dimensions");
    result.assignment = assignment();
    result.value = expression();
    if (accept("<=>")) {
      name("a name");
      bracketed(&Parser::expression, kMaxStatements, "arguments");
    }
    if (accept("where")) {
      do {
        result.clauses.push_back(clause());
      } while (accept(","));
    }
    return result;
  }

  syntax::Assignment assignment() {
    const Token& first = peek();
    syntax::Assignment result;
    if (accept("+=") || accept("+=!") || accept("*=") || accept("*=!")) {
      result.reduction = first.text[0] == '+' ? Op::Add : Op::Multiply;
      result.resets = first.text.ends_with('!');
    } else if (accept("min") || accept("max")) {
      if (!touches_previous() || !accept("="))
        expected(fmt::format("'{}=', with no space", first.text));
      result.reduction = first.text == "min" ? Op::Min : Op::Max;
      result.resets = touches_previous() && accept("!");
    } else if (!accept("=")) {
      expected("one of =, +=, *=, min= and max=");
    }
    result.span = since(first.span);
    return result;
  }

  syntax::Clause clause() {
    using Kind = syntax::Clause::Kind;
    if (peek(1).text != "=" && accept("exists"))
      return {.kind = Kind::Exists, .first = expression()};
    syntax::Clause result{.name = name("'k in a:b', 'x = e' or 'exists e'")};
    if (accept("=")) {
      result.kind = Kind::Let;
      result.first = expression();
      return result;
    }
    if (!accept("in")) expected("'in' or '='");
    result.first = expression();
    expect(":");
    result.second = expression();
    return result;
  }

  NodePtr operation(Op op, Span first, std::vector<NodePtr> args) const {
    return syntax::make_node({.op = op, .span = since(first), .args = std::move(args)}, source_);
  }

  // Every cycle of the grammar passes through here, which bounds the use of the stack.
  NodePtr nested(NodePtr (Parser::*rule)()) {
    if (++nesting_ > kMaxNesting) {
      source_.fail(peek().span, "the expression is nested deeper than the limit of {}",
                   kMaxNesting);
    }
    NodePtr result = (this->*rule)();
    --nesting_;
    return result;
  }

  NodePtr expression() { return nested(&Parser::conditional); }

  NodePtr conditional() {
    const Span first = peek().span;
    NodePtr condition = binary(0);
    if (!accept("?")) return condition;
    NodePtr taken = expression();
    expect(":");
    return operation(Op::Select, first, {condition, taken, expression()});
  }

  NodePtr binary(int lowest_level) {
    const Span first = peek().span;
    NodePtr left = unary();
    while (true) {
      const auto* found = std::ranges::find(kBinaryOperators, peek().text, &BinaryOperator::symbol);
      if (found == kBinaryOperators.end() || found->level < lowest_level) return left;
      take();
      NodePtr right = binary(found->level + 1);
      if (found->swapped) std::swap(left, right);
      left = operation(found->op, first, {left, right});
    }
  }

  NodePtr unary() {
    const Span first = peek().span;
    if (accept("-")) return operation(Op::Negate, first, {nested(&Parser::unary)});
    if (accept("!")) return operation(Op::Not, first, {nested(&Parser::unary)});
    return primary();
  }

  NodePtr primary() {
    if (accept("(")) {
      NodePtr inner = expression();
      expect(")");
      return inner;
    }
    const Token& token = peek();
    Node node;
    if (token.kind == Token::Kind::Integer) {
      const auto value = parse_integer(take().text);
      if (!value) source_.fail(token.span, "the number does not fit in int64");
      node = {.kind = Node::Kind::Integer, .integer = *value};
    } else if (token.kind == Token::Kind::Real) {
      const auto value = parse_real(take().text.substr(0, token.text.find('f')));
      if (!value) source_.fail(token.span, "the number does not fit in float64");
      node = {.kind = Node::Kind::Real, .real = *value};
    } else {
      node = {.kind = Node::Kind::Name, .name = name("an expression").text};
      if (peek().text == "(") {
        node.kind = Node::Kind::Apply;
        node.args = bracketed(&Parser::expression, kMaxRank, "subscripts");
      }
    }
    node.span = since(token.span);
    return syntax::make_node(std::move(node), source_);
  }

  const Source& source_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace

std::vector<syntax::Def> parse(const Source& source) { return Parser(source).file(); }

syntax::Def parse_entry(const Source& source, std::string_view entry) {
  std::vector<syntax::Def> defs = parse(source);
  if (defs.empty()) throw InputError("{} has no def", source.name);
  std::vector<std::string> names;
  for (syntax::Def& def : defs) {
    if (def.name.text == entry || (entry.empty() && defs.size() == 1)) return std::move(def);
    names.push_back(def.name.text);
  }
  if (entry.empty()) {
    throw InputError("{} has several defs; choose one with --entry, or a manifest's 'entry': {}",
                     source.name, join(names));
  }
  throw InputError("{} has no def called '{}', only {}{}", source.name, entry, join(names),
                   suggest(entry, names));
}

}  // namespace tuneyard
