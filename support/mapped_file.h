// Memory that is a mapping of a file, which need not be resident while nothing reads it. Nothing
// here discards a page of another's mapping, so no write to one can be lost.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "support/files.h"

namespace tuneyard {

using MappedBytes = std::shared_ptr<std::byte>;

/// A stretch of a mapping, with its file held open. Safe from several threads.
class FileRange {
 public:
  /// For each of `all`, nothing unless it lies in a mapping of a regular file that can be opened.
  static std::vector<std::optional<FileRange>> find(const std::vector<std::span<std::byte>>& all);

  /// The same bytes of the file in a read-only mapping of their own, whose pages leave the process
  /// with it. Null if that cannot be made. Throws Error if the file has been cut short.
  MappedBytes view() const;
  /// Whether `view` has the bytes that the memory has, which a write to a private mapping ends.
  bool matches(const std::byte* view) const;
  /// A view if that matches. Otherwise the memory itself, which is paged out when this is dropped.
  MappedBytes borrow() const;
  /// Asks Linux to reclaim its pages, and those that a fault may have mapped beside them.
  void page_out() const;

 private:
  std::span<std::byte> memory_;
  std::span<std::byte> mapping_;
  std::shared_ptr<const Descriptor> file_;
  int64_t offset_ = 0;
};

/// A private mapping of a whole file, which may be written to. `FileRange` finds its file even
/// after that has been replaced. Throws Error.
MappedBytes map_privately(const Descriptor& file, int64_t bytes);

/// Makes the pages resident, and waits for that.
void load_pages(std::span<const std::byte> memory);

}  // namespace tuneyard
