#include "runtime/formats/csv.h"

#include <csv.h>

#include <exception>
#include <memory>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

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

}  // namespace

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

}  // namespace tuneyard
