#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.h"
#include "support/watchdog.h"

namespace tuneyard {

using Path = std::filesystem::path;

/// Throws InputError if the file cannot be read or has more than `limit` bytes.
std::string read_file(const Path& path, int64_t limit);

/// As `read_file`, in UTF-8 with no byte-order mark. UTF-16 that has a mark is converted.
std::string read_text_file(const Path& path, int64_t limit);

/// For files that may be absent, such as those of /proc and /sys.
std::optional<std::string> try_read_file(const Path& path);

/// The trimmed text of such a file, or "".
std::string read_value(const Path& path);

/// The entries of `folder` whose names match a shell pattern, in the order of version numbers.
std::vector<Path> files_matching(const Path& folder, const std::string& pattern);

/// A file that takes the place of `path` once it is whole, or else is removed. Calls throw Error.
class DraftFile {
 public:
  explicit DraftFile(Path path);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  /// Where it is meanwhile.
  const Path& draft() const { return draft_; }
  void write(std::string_view bytes);
  /// So that a power cut after `commit` leaves the old file or the whole new one.
  void sync();
  void commit();

 private:
  void require(bool has_worked) const;

  Path path_;
  Path draft_;
  Descriptor file_;
};

/// Writes the parts so that readers see the old file or the whole new one. Throws Error.
void replace_file(const Path& path, std::initializer_list<std::string_view> parts);

/// Waits until a file, or the names in a folder, would survive a power cut. Throws Error.
void sync_to_disk(const Path& path);

/// With its parents. Throws Error.
void make_folder(const Path& path);

/// A private folder, removed with its contents when this object goes or this process ends.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
  std::optional<Watchdog> watchdog_;
};

/// An advisory lock between processes, and between objects of one process. The system releases
/// it when its holder dies.
class FileLock {
 public:
  enum class Mode { Shared, Exclusive };

  /// Opens or makes the file, unlocked. Throws Error.
  explicit FileLock(const Path& path);
  FileLock(FileLock&&) = default;
  ~FileLock() { unlock(); }

  bool try_lock(Mode mode);
  /// False at `deadline` (monotonic seconds) or on a stop.
  bool lock(Mode mode, double deadline, const std::stop_token& stop = {});
  void unlock();

 private:
  Descriptor file_;
};

/// Makes it first, if it can.
bool is_writable_folder(const Path& folder);

/// `path` under TUNEYARD_SYSTEM_ROOT, for a container that has the host's /sys and /var elsewhere.
Path system_path(const Path& path);

/// Removes the least recently changed files of `folder` beyond `bytes`.
void trim_folder(const Path& folder, int64_t bytes);

}  // namespace tuneyard
