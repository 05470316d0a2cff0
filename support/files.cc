#include "support/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <iconv.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/clock.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard {
namespace {

std::string from_utf16(std::string bytes, const Path& path) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
  }
  if (in_left != 0) throw InputError("cannot read {} as UTF-16; save it as UTF-8", path.string());
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

std::string read_file(const Path& path, int64_t limit) {
  const auto failure = [&] {
    return InputError("cannot read {}: {}", path.string(), system_message(errno));
  };
  const auto check_size = [&](int64_t size) {
    if (size <= limit) return;
    throw InputError("{} is larger than the limit of {}", path.string(), format_bytes(limit));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw failure();
  check_size(status.st_size);
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 1 << 16> block{};
  while (const ssize_t got = read(file.get(), block.data(), block.size())) {
    if (got < 0 && errno != EINTR) throw failure();
    if (got > 0) bytes.append(block.data(), got);
    check_size(std::ssize(bytes));
  }
  return bytes;
}

std::string read_text_file(const Path& path, int64_t limit) {
  std::string text = read_file(path, limit);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return from_utf16(text, path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::optional<std::string> try_read_file(const Path& path) {
  try {
    return read_file(path, int64_t{1} << 30);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string read_value(const Path& path) {
  return std::string(trim(try_read_file(path).value_or("")));
}

std::vector<Path> files_matching(const Path& folder, const std::string& pattern) {
  namespace fs = std::filesystem;
  std::vector<Path> found;
  std::error_code error;
  for (fs::directory_iterator each(folder, error); each != fs::directory_iterator();
       each.increment(error)) {
    if (fnmatch(pattern.c_str(), each->path().filename().c_str(), 0) == 0)
      found.push_back(each->path());
  }
  std::ranges::sort(
      found, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return found;
}

DraftFile::DraftFile(Path path)
    : path_(std::move(path)),
      draft_(fmt::format("{}.{}.part", path_.string(), gettid())),
      file_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  require(static_cast<bool>(file_));
}

DraftFile::~DraftFile() {
  if (file_) unlink(draft_.c_str());
}

void DraftFile::require(bool has_worked) const {
  if (!has_worked) throw Error("cannot write {}: {}", path_.string(), system_message(errno));
}

void DraftFile::write(std::string_view bytes) { require(write_all(file_.get(), bytes)); }

void DraftFile::sync() { require(fsync(file_.get()) == 0); }

void DraftFile::commit() {
  require(rename(draft_.c_str(), path_.c_str()) == 0);
  file_ = {};
}

void replace_file(const Path& path, std::initializer_list<std::string_view> parts) {
  DraftFile file(path);
  for (const std::string_view part : parts) file.write(part);
  file.commit();
}

void sync_to_disk(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || fsync(file.get()) != 0)
    throw Error("cannot write {}: {}", path.string(), system_message(errno));
}

void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw Error("cannot make the folder {}: {}", path.string(), error.message());
}

TemporaryFolder::TemporaryFolder() {
  const std::string parent = environment("TMPDIR").value_or("/tmp");
  std::string name = parent + "/tuneyard-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw Error("cannot make a temporary folder in {}: {}", parent, system_message(errno));
  }
  path_ = std::filesystem::absolute(name);
  watchdog_.emplace(path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  if (error) watchdog_->trigger();
}

FileLock::FileLock(const Path& path) {
  // In a sticky folder such as /tmp, O_CREAT is refused on another user's file.
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  for (const int access : {O_RDWR, O_RDONLY, O_RDWR | O_CREAT}) {
    if (!file_) file_ = Descriptor(open(path.c_str(), kFlags | access, 0644));
  }
  if (!file_) throw Error("cannot open the lock {}: {}", path.string(), system_message(errno));
}

bool FileLock::try_lock(Mode mode) {
  return flock(file_.get(), (mode == Mode::Shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
}

bool FileLock::lock(Mode mode, double deadline, const std::stop_token& stop) {
  while (!try_lock(mode)) {
    if (stop.stop_requested() || monotonic_seconds() >= deadline) return false;
    sleep_seconds(0.005);
  }
  return true;
}

// Closing is not enough: a child between fork and exec holds a copy of the descriptor.
void FileLock::unlock() {
  if (file_) flock(file_.get(), LOCK_UN);
}

bool is_writable_folder(const Path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return access(folder.c_str(), W_OK) == 0;
}

Path system_path(const Path& path) {
  return environment("TUNEYARD_SYSTEM_ROOT").value_or("/") / path.relative_path();
}

void trim_folder(const Path& folder, int64_t bytes) {
  namespace fs = std::filesystem;
  std::error_code error;  // Another process may be trimming too.
  std::vector<std::pair<fs::file_time_type, Path>> files;
  for (fs::directory_iterator each(folder, error); each != fs::directory_iterator();
       each.increment(error)) {
    files.emplace_back(each->last_write_time(error), each->path());
  }
  std::ranges::sort(files, std::greater<>());
  for (const auto& [used, path] : files) {
    const auto size = fs::file_size(path, error);
    if (!error) bytes -= static_cast<int64_t>(size);
    if (bytes < 0) fs::remove(path, error);
  }
}

}  // namespace tuneyard
