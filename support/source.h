#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "support/error.h"

namespace tuneyard {

inline constexpr int64_t kMaxSourceBytes = int64_t{1} << 20;

/// Byte offsets into a source's text; half-open.
struct Span {
  int begin = 0;
  int end = 0;
};

/// A user's text, which messages can point into.
struct Source {
  std::string name;  ///< What messages call it: usually the file's path.
  std::string text;

  /// "name:line:column: severity: message", then the line with `span` underlined.
  std::string diagnostic(Span span, std::string_view severity, std::string_view message) const;

  template <typename... Args>
  [[noreturn]] void fail(Span span, fmt::format_string<Args...> format, Args&&... args) const;

  bool operator==(const Source&) const = default;
};

/// An InputError whose message is a whole diagnostic.
class SourceError : public InputError {
 public:
  using InputError::InputError;
};

template <typename... Args>
void Source::fail(Span span, fmt::format_string<Args...> format, Args&&... args) const {
  throw SourceError("{}",
                    diagnostic(span, "error", fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace tuneyard
