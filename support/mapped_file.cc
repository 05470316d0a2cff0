#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>

#include "support/error.h"
#include "support/fork.h"

namespace tuneyard {
namespace {

// Linux's numbers, which an older C library's headers lack.
constexpr int kPageOut = 21;
constexpr int kPopulateRead = 22;

int64_t bytes_of_page() { return sysconf(_SC_PAGESIZE); }

int64_t offset_in_page(const std::byte* address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) % bytes_of_page());
}

/// A line of /proc/self/maps.
struct FileMapping {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  int64_t offset = 0;
  std::string device;
  ino_t inode = 0;
  std::string path;
};

std::vector<FileMapping> file_mappings() {
  std::vector<FileMapping> all;
  std::istringstream lines(try_read_file("/proc/self/maps").value_or(""));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    FileMapping each;
    char dash = 0;
    std::string rights;
    fields >> std::hex >> each.begin >> dash >> each.end >> rights >> each.offset >> each.device >>
        std::dec >> each.inode >> std::ws;
    if (std::getline(fields, each.path) && each.inode != 0) all.push_back(std::move(each));
  }
  return all;
}

/// A file that has been deleted or replaced has no path, but may still be open here.
struct OpenFiles {
  std::mutex mutex;
  std::map<std::pair<std::string, ino_t>, std::weak_ptr<const Descriptor>> by_identity;
};

std::shared_ptr<const Descriptor> file_of(const FileMapping& mapping) {
  auto& files = of_this_process<OpenFiles>();
  const std::lock_guard lock(files.mutex);
  std::erase_if(files.by_identity, [](const auto& each) { return each.second.expired(); });
  auto& known = files.by_identity[{mapping.device, mapping.inode}];
  if (auto file = known.lock()) return file;
  struct stat status{};
  if (stat(mapping.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  auto file = std::make_shared<const Descriptor>(open(mapping.path.c_str(), O_RDONLY | O_CLOEXEC));
  // The devices are not compared, since Btrfs and overlays give two numbers for one.
  if (!*file || fstat(file->get(), &status) != 0 || status.st_ino != mapping.inode) return nullptr;
  known = file;
  return file;
}

}  // namespace

std::vector<std::optional<FileRange>> FileRange::find(
    const std::vector<std::span<std::byte>>& all) {
  const std::vector<FileMapping> mappings = file_mappings();
  std::vector<std::optional<FileRange>> found(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const auto begin = reinterpret_cast<uintptr_t>(all[i].data());
    const auto at = std::ranges::upper_bound(mappings, begin, {}, &FileMapping::end);
    if (all[i].empty() || at == mappings.end() || begin < at->begin ||
        begin + all[i].size() > at->end)
      continue;
    FileRange range;
    range.memory_ = all[i];
    range.mapping_ = {all[i].data() - (begin - at->begin), at->end - at->begin};
    range.file_ = file_of(*at);
    range.offset_ = at->offset + static_cast<int64_t>(begin - at->begin);
    if (range.file_) found[i] = std::move(range);
  }
  return found;
}

MappedBytes FileRange::view() const {
  struct stat status{};
  if (fstat(file_->get(), &status) == 0 && status.st_size < offset_ + std::ssize(memory_))
    throw Error("a file that holds weights has been cut short while it was in use; load it again");
  const int64_t lead = offset_in_page(memory_.data());
  const size_t length = lead + memory_.size();
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, file_->get(), offset_ - lead);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start) + lead,
          [start, length](std::byte* /*data*/) { munmap(start, length); }};
}

bool FileRange::matches(const std::byte* view) const {
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  constexpr uint64_t kOfFile = uint64_t{1} << 61;
  const Descriptor table(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  const int64_t page = bytes_of_page();
  const int64_t size = std::ssize(memory_);
  std::array<uint64_t, 512> entries{};
  for (int64_t at = -offset_in_page(memory_.data()); at < size;) {
    const int64_t count = std::min<int64_t>(entries.size(), (size - at + page - 1) / page);
    const auto first = static_cast<off_t>(reinterpret_cast<uintptr_t>(memory_.data() + at) / page);
    if (pread(table.get(), entries.data(), 8 * count, 8 * first) != 8 * count) return false;
    for (int64_t i = 0; i < count; ++i, at += page) {
      if ((entries[i] & kPresentOrSwapped) == 0 || (entries[i] & kOfFile) != 0) continue;
      // The write that made this page private may have been to a neighbour.
      const int64_t begin = std::max<int64_t>(at, 0);
      const int64_t end = std::min(at + page, size);
      if (end - begin == page || std::memcmp(&memory_[begin], view + begin, end - begin) != 0)
        return false;
    }
  }
  return true;
}

MappedBytes FileRange::borrow() const {
  if (MappedBytes own = view(); own && matches(own.get())) return own;
  return {memory_.data(), [range = *this](std::byte* /*data*/) { range.page_out(); }};
}

void FileRange::page_out() const {
  constexpr int64_t kLargestFolio = int64_t{2} << 20;
  const int64_t at = memory_.data() - mapping_.data();
  const int64_t begin = std::max<int64_t>(at - offset_in_page(memory_.data()) - kLargestFolio, 0);
  const int64_t end = std::min(at + std::ssize(memory_) + kLargestFolio, std::ssize(mapping_));
  madvise(&mapping_[begin], end - begin, kPageOut);
}

MappedBytes map_privately(const Descriptor& file, int64_t bytes) {
  const size_t length = std::max<int64_t>(bytes, 1);
  void* start =
      mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) throw Error("cannot map a file: {}", system_message(errno));
  auto* data = static_cast<std::byte*>(start);
  return {data, [length, kept_open = FileRange::find({{data, length}})](std::byte* mapped) {
            munmap(mapped, length);
          }};
}

void load_pages(std::span<const std::byte> memory) {
  const int64_t lead = offset_in_page(memory.data());
  auto* start = const_cast<std::byte*>(memory.data()) - lead;
  // Before Linux 5.14, only the reading is done ahead, and the reader's faults map the pages.
  if (madvise(start, lead + memory.size(), kPopulateRead) != 0)
    madvise(start, lead + memory.size(), MADV_WILLNEED);
}

}  // namespace tuneyard
