#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "support/error.h"

namespace tuneyard {

/// Byte offsets into a source's text; half-open.
struct Span {
  int begin = 0;
  int end = 0;
};

/// A text in the kernel language.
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
