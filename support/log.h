// Logging to stderr through spdlog, without its headers. Safe from any thread.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace tuneyard {

enum class LogLevel { Debug, Info, Warning, Error };

/// Hides what is below `lowest`. Services date their lines; commands do not.
void configure_logging(LogLevel lowest, bool dated);

void write_log(LogLevel level, std::string_view message);

template <typename... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  write_log(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tuneyard
