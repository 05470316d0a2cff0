#include "ir/lexer.h"

#include <array>

#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr std::array<std::string_view, 28> kSymbolsLongestFirst{
    "<=>", "+=!", "*=!", "->", "+=", "*=", "==", "!=", "<=", ">=", "&&", "||", "(", ")",
    "{",   "}",   ",",   "?",  ":",  "+",  "-",  "*",  "/",  "%",  "<",  ">",  "=", "!"};
// Byte-order marks and no-break spaces arrive with text that is joined or pasted from the web.
constexpr std::array<std::string_view, 8> kSpaces{" ",  "\t", "\r",           "\n",
                                                  "\f", "\v", "\xEF\xBB\xBF", "\xC2\xA0"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_name_character(char c) { return is_letter(c) || is_digit(c); }

class Lexer {
 public:
  explicit Lexer(const Source& source) : source_(source), text_(source.text) {}

  Token next() {
    skip_space();
    const int begin = at_;
    const Token::Kind kind = scan();
    return {kind, text_.substr(begin, at_ - begin), {begin, at_}};
  }

 private:
  bool at_end() const { return at_ >= std::ssize(text_); }
  char peek(int ahead = 0) const {
    return at_ + ahead < std::ssize(text_) ? text_[at_ + ahead] : '\0';
  }

  template <typename Predicate>
  void skip_while(Predicate matches) {
    while (!at_end() && matches(peek())) ++at_;
  }

  template <size_t N>
  bool skip_one_of(const std::array<std::string_view, N>& choices) {
    for (const std::string_view choice : choices) {
      if (!text_.substr(at_).starts_with(choice)) continue;
      at_ += static_cast<int>(choice.size());
      return true;
    }
    return false;
  }

  void skip_space() {
    do {
      if (peek() == '#') skip_while([](char c) { return c != '\n' && c != '\r'; });
    } while (skip_one_of(kSpaces));
  }

  Token::Kind scan() {
    if (at_end()) return Token::Kind::End;
    if (is_letter(peek())) {
      skip_while(is_name_character);
      return Token::Kind::Name;
    }
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return scan_number();
    if (peek() == '/' && (peek(1) == '/' || peek(1) == '*')) {
      source_.fail({at_, at_ + 2}, "comments start with '#'");
    }
    if (!skip_one_of(kSymbolsLongestFirst)) refuse_character();
    return Token::Kind::Symbol;
  }

  Token::Kind scan_number() {
    const int begin = at_;
    skip_while(is_digit);
    const int whole_end = at_;
    if (peek() == '.') {
      ++at_;
      skip_while(is_digit);
    }
    const int sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_while(is_digit);
    }
    const bool whole = at_ == whole_end;
    if (!whole && peek() == 'f') ++at_;
    if (is_name_character(peek()) || peek() == '.') {
      skip_while([](char c) { return is_name_character(c) || c == '.'; });
      source_.fail({begin, at_}, "'{}' is not a number", text_.substr(begin, at_ - begin));
    }
    return whole ? Token::Kind::Integer : Token::Kind::Real;
  }

  [[noreturn]] void refuse_character() const {
    const char c = peek();
    const Span span{at_, at_ + 1};
    if (c == ';') source_.fail(span, "nothing ends a statement; remove the ';'");
    if (c == '[') source_.fail(span, "subscripts go in round brackets, as in A(i,j)");
    if (c == '^') source_.fail(span, "there is no '^' operator; write pow(x, y)");
    if (c > ' ' && c < 0x7f) source_.fail(span, "unexpected character '{}'", c);
    source_.fail(span, "unexpected byte 0x{:02X}; outside comments a kernel is plain ASCII text",
                 static_cast<unsigned char>(c));
  }

  const Source& source_;
  std::string_view text_;
  int at_ = 0;
};

}  // namespace

std::vector<Token> tokenize(const Source& source) {
  if (std::ssize(source.text) > kMaxSourceBytes) {
    throw InputError("{} is larger than the limit of {}", source.name,
                     format_bytes(kMaxSourceBytes));
  }
  Lexer lexer(source);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.next());
  } while (tokens.back().kind != Token::Kind::End);
  return tokens;
}

}  // namespace tuneyard
