#include "runtime/recorded_file.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr int64_t kLongestFile = int64_t{1} << 30;

using Cells = std::vector<std::string>;

Cells cells_of(const std::string& line, char separator) {
  Cells cells(1);
  bool is_quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') {
      if (!is_quoted && i > 0 && line[i - 1] == '"') cells.back() += '"';
      is_quoted = !is_quoted;
    } else if (line[i] == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[i];
    }
  }
  if (is_quoted) throw InputError("a quotation mark is not closed");
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

class Reader {
 public:
  void add(const std::string& line) {
    if (header_.empty()) separator_ = line[std::min(line.find_first_of(",;\t"), line.size())];
    Cells cells = cells_of(line, separator_);
    if (std::ranges::all_of(cells, &std::string::empty)) return;
    if (header_.empty()) {
      take_header(std::move(cells));
      return;
    }
    if (cells.size() != header_.size())
      throw InputError("it has {} cells, but the header has {}", cells.size(), header_.size());
    RecordedSpace::Row& row = rows_.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) {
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
    for (size_t i = 0; i < names_.size(); ++i) {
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

  static std::optional<double> seconds_in(const std::string& cell) {
    if (cell.empty()) return std::nullopt;
    const std::optional<double> milliseconds = parse_real(cell);
    if (!milliseconds || !std::isfinite(*milliseconds) || *milliseconds <= 0)
      throw InputError("'{}' is not a time in milliseconds; leave it empty for a failure", cell);
    return *milliseconds / 1e3;
  }

  void take_header(Cells cells) {
    header_ = std::move(cells);
    for (std::string& name : header_) {
      if (lowercase(name) == "time_ms" || lowercase(name) == "status") name = lowercase(name);
    }
    if (std::ranges::count(header_, "time_ms") == 0)
      throw InputError("the header has no column 'time_ms'");
    for (const std::string& name : header_) {
      if (name.empty())
        throw InputError("a column has no name; leave out row numbers and empty columns");
      if (std::ranges::count(header_, name) > 1)
        throw InputError("two columns are called '{}'", name);
      if (name != "time_ms" && name != "status") names_.push_back(name);
    }
  }

  char separator_ = ',';
  Cells header_;
  Cells names_;
  std::vector<RecordedSpace::Row> rows_;
};

}  // namespace

std::unique_ptr<RecordedSpace> read_recorded_space(const Path& file) {
  const std::string text = with_plain_line_ends(read_text_file(file, kLongestFile));
  Reader reader;
  std::string place;
  try {
    for (int number = 1; const std::string& line : split(text, '\n')) {
      place = fmt::format(", line {}", number++);
      reader.add(line);
    }
    place.clear();
    return reader.finish();
  } catch (const InputError& error) {
    throw InputError("{}{}: {}", file.string(), place, error.what());
  }
}

}  // namespace tuneyard
