// Reading and writing the small values that people type and read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tuneyard {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
/// The trimmed pieces between separators.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator = ", ");
std::string join(const std::vector<int64_t>& numbers, std::string_view separator = ", ");
std::string replace_all(std::string text, std::string_view from, std::string_view to);
/// With "\n" for "\r\n" and for "\r".
std::string with_plain_line_ends(std::string text);
/// `text` with control characters other than tabs and line ends shown as '?', for a terminal.
std::string printable(std::string_view text);

/// These take the whole of `text` or nothing.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);
/// Seconds, from "500ms", "30s", "2m", "1.5h", "90d" or a bare number. Throws InputError.
double parse_duration(std::string_view text);

/// With three digits and a fitting unit: "12.3 us", "1.50 GiB".
std::string format_seconds(double seconds);
std::string format_bytes(int64_t bytes);
/// As in "2026-03-01T02:30:00Z".
std::string format_date(int64_t unix_milliseconds);
/// As in "1 trial" and "2 trials".
std::string counted(int64_t count, std::string_view noun);

/// "; did you mean 'x'?" if one of `names` is close to `typed`, else nothing.
std::string suggest(std::string_view typed, const std::vector<std::string>& names);

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

}  // namespace tuneyard
