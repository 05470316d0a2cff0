#include "runtime/formats/recorded_file.h"

#include <csv.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using Cells = std::vector<std::string>;

struct RowSink {
  const std::function<void(Cells)>& visit;
  Cells cells;
  std::exception_ptr error;  // It must not pass through the library's frames.

  static void on_cell(void* bytes, size_t size, void* sink) {
    static_cast<RowSink*>(sink)->cells.emplace_back(trim({static_cast<const char*>(bytes), size}));
  }

  static void on_row(int /*line_end*/, void* data) {
    RowSink& sink = *static_cast<RowSink*>(data);
    Cells cells = std::exchange(sink.cells, {});
    try {
      if (!sink.error) sink.visit(std::move(cells));
    } catch (const std::exception&) {
      sink.error = std::current_exception();
    }
  }
};

/// Gives `visit` each row with its cells trimmed, empty rows too. Lines must end in "\n". Throws
/// InputError for a stray quotation mark, and whatever `visit` throws.
void read_csv(std::string_view text, char separator, const std::function<void(Cells)>& visit) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> cleanup(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  RowSink sink{visit};
  const bool is_sound = csv_parse(&parser, text.data(), text.size(), RowSink::on_cell,
                                  RowSink::on_row, &sink) == text.size() &&
                        csv_fini(&parser, RowSink::on_cell, RowSink::on_row, &sink) == 0;
  if (sink.error) std::rethrow_exception(sink.error);
  if (!is_sound) throw InputError("a quotation mark is not closed, or is out of place");
}

constexpr int64_t kLongestFile = int64_t{1} << 30;

bool is_time_column(const std::string& name) { return lowercase(name) == "time_ms"; }

/// The line that names the columns. What is above it is a title.
struct HeaderLine {
  size_t offset = 0;
  int number = 1;
  char separator = ',';
};

HeaderLine find_header(std::string_view text) {
  constexpr int kLongestTitle = 100;
  for (HeaderLine line; line.offset < text.size() && line.number <= kLongestTitle; ++line.number) {
    const std::string_view row =
        text.substr(line.offset, text.find('\n', line.offset) - line.offset);
    for (const char separator : {',', ';', '\t'}) {
      line.separator = separator;
      const Cells names = split(replace_all(std::string(row), "\"", ""), separator);
      if (names.size() > 1 && std::ranges::any_of(names, is_time_column)) return line;
    }
    line.offset += row.size() + 1;
  }
  return {};
}

/// As "1,500" could be.
bool could_group_thousands(std::string_view number) {
  const size_t comma = number.find(',');
  return comma <= 3 && number[0] != '0' && number.size() == comma + 4;
}

class Reader {
 public:
  explicit Reader(char separator) : is_comma_decimal_(separator == ';') {}

  void add(Cells cells) {
    if (std::ranges::all_of(cells, &std::string::empty)) return;
    if (header_.empty()) {
      take_header(std::move(cells));
      return;
    }
    if (cells.size() < header_.size())
      throw InputError("it has {} cells, but the header has {}", cells.size(), header_.size());
    RecordedSpace::Row& row = rows_.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) {
      if (i >= header_.size() || header_[i].empty()) {
        if (cells[i].empty()) continue;
        throw InputError(
            "a column has no name, but has '{}'; leave out row numbers, and put a "
            "cell that holds the separator in quotation marks",
            cells[i]);
      }
      if (header_[i] == "time_ms") {
        row.seconds = seconds_in(cells[i]);
      } else if (header_[i] == "status") {
        continue;
      } else if (cells[i].empty()) {
        throw InputError("it has no value for '{}'", header_[i]);
      } else {
        row.values.emplace_back(std::move(cells[i]));
      }
    }
  }

  std::unique_ptr<RecordedSpace> finish() {
    if (!with_comma_.empty() && !is_comma_decimal_) {
      throw InputError(
          "the comma in '{}' could mark decimals or thousands; save the times with a "
          "decimal point, and no other mark",
          with_comma_);
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      for (RecordedSpace::Row& row : rows_) {
        auto& text = std::get<std::string>(row.values[i]);
        const std::string number = replace_all(text, ",", ".");
        if (!with_comma_.empty() && parse_real(number)) text = number;
      }
      const auto number_in = [i](const RecordedSpace::Row& row) {
        return whole(std::get<std::string>(row.values[i]));
      };
      if (!std::ranges::all_of(rows_, [&](const auto& row) { return number_in(row).has_value(); }))
        continue;
      for (RecordedSpace::Row& row : rows_) row.values[i] = number_in(row).value_or(0);
    }
    return std::make_unique<RecordedSpace>(names_, rows_);
  }

 private:
  /// Tables that have been through a data frame often have 16.0 for 16.
  static std::optional<int64_t> whole(std::string_view text) {
    return parse_integer(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text);
  }

  std::optional<double> seconds_in(const std::string& cell) {
    if (cell.empty()) return std::nullopt;
    if (cell.find('.') != std::string::npos) with_point_ = cell;
    if (cell.find(',') != std::string::npos) {
      with_comma_ = cell;
      is_comma_decimal_ = is_comma_decimal_ || !could_group_thousands(cell);
    }
    if (!with_point_.empty() && !with_comma_.empty()) {
      throw InputError(
          "the times have both a point, in '{}', and a comma, in '{}'; save them with "
          "no mark between thousands",
          with_point_, with_comma_);
    }
    const std::optional<double> milliseconds = parse_real(replace_all(cell, ",", "."));
    if (!milliseconds || !std::isfinite(*milliseconds) || *milliseconds <= 0)
      throw InputError("'{}' is not a time in milliseconds; leave it empty for a failure", cell);
    return *milliseconds / 1e3;
  }

  void take_header(Cells cells) {
    header_ = std::move(cells);
    while (header_.back().empty()) header_.pop_back();
    for (std::string& name : header_) {
      if (is_time_column(name) || lowercase(name) == "status") name = lowercase(name);
    }
    if (std::ranges::count(header_, "time_ms") == 0)
      throw InputError("the header has no column 'time_ms'");
    for (const std::string& name : header_) {
      if (name.empty()) continue;
      if (std::ranges::count(header_, name) > 1)
        throw InputError("two columns are called '{}'", name);
      if (name != "time_ms" && name != "status") names_.push_back(name);
    }
  }

  Cells header_;
  Cells names_;
  std::vector<RecordedSpace::Row> rows_;
  // The latest time that has had each mark.
  std::string with_point_;
  std::string with_comma_;
  bool is_comma_decimal_;
};

}  // namespace

std::unique_ptr<RecordedSpace> read_recorded_space(const Path& file) {
  const std::string text = with_plain_line_ends(read_text_file(file, kLongestFile));
  const HeaderLine header = find_header(text);
  Reader reader(header.separator);
  int64_t line = header.number;
  try {
    read_csv(std::string_view(text).substr(header.offset), header.separator, [&](Cells cells) {
      int64_t lines = 1;
      for (const std::string& cell : cells) lines += std::ranges::count(cell, '\n');
      reader.add(std::move(cells));
      line += lines;
    });
    line = 0;
    return reader.finish();
  } catch (const InputError& error) {
    throw InputError("{}{}: {}", file.string(), line > 0 ? fmt::format(", line {}", line) : "",
                     error.what());
  }
}

}  // namespace tuneyard
