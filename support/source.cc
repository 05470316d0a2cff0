#include "support/source.h"

#include <algorithm>

#include "support/text.h"

namespace tuneyard {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

}  // namespace

std::string Source::diagnostic(Span span, std::string_view severity,
                               std::string_view message) const {
  constexpr size_t kContext = 120;
  const std::string_view all = text;
  const size_t begin = std::min<size_t>(span.begin, all.size());
  size_t line = 1;
  size_t line_start = all.starts_with("\xEF\xBB\xBF") ? std::min<size_t>(3, begin) : 0;
  for (size_t at = 0; at < begin; ++at) {
    if (all[at] != '\n' && (all[at] != '\r' || all.substr(at + 1).starts_with('\n'))) continue;
    ++line;
    line_start = at + 1;
  }
  const size_t column = count_characters(all.substr(line_start, begin - line_start)) + 1;

  // A very long line is shown only around the place, and cut between characters.
  size_t from = std::max(line_start, begin - std::min(begin, kContext));
  size_t to = std::min({all.find_first_of("\r\n", begin), all.size(), begin + kContext});
  while (from < begin && !starts_character(all[from])) ++from;
  while (to > begin && to < all.size() && !starts_character(all[to])) --to;
  std::string underline;
  for (const char byte : all.substr(from, begin - from)) {
    if (starts_character(byte)) underline += byte == '\t' ? '\t' : ' ';
  }
  const size_t end = std::clamp<size_t>(span.end, begin, to);
  const size_t width = std::max<size_t>(1, count_characters(all.substr(begin, end - begin)));
  return fmt::format("{}:{}:{}: {}: {}\n  {}\n  {}^{}", name, line, column, severity, message,
                     printable(all.substr(from, to - from)), underline,
                     std::string(width - 1, '~'));
}

}  // namespace tuneyard
