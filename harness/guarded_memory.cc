#include "harness/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "support/numbers.h"

namespace tuneyard {
namespace {

// As a float of any width this is NaN, so reading the slack shows too.
constexpr std::byte kSlack{0xFF};

/// From the start of the data to the second page.
int64_t reach(int64_t bytes, GuardedMemory::Fit fit) {
  if (fit == GuardedMemory::Fit::Tight) return bytes;
  return round_up(bytes, kCacheLine) + (fit == GuardedMemory::Fit::Aligned ? kCacheLine : 0);
}

}  // namespace

GuardedMemory::GuardedMemory(int64_t bytes, Fit fit)
    : bytes_(bytes), page_(sysconf(_SC_PAGESIZE)), usable_(round_up(reach(bytes, fit), page_)) {
  void* mapping = mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<std::byte*>(mapping);
  if (mprotect(mapping_ + page_, usable_, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping_, usable_ + 2 * page_);
    throw std::bad_alloc();
  }
  data_ = mapping_ + page_ + usable_ - reach(bytes, fit);
  std::fill(mapping_ + page_, data_, kSlack);
  std::fill(data_ + bytes_, mapping_ + page_ + usable_, kSlack);
}

GuardedMemory::~GuardedMemory() { munmap(mapping_, usable_ + 2 * page_); }

void GuardedMemory::make_read_only() { mprotect(mapping_ + page_, usable_, PROT_READ); }

void GuardedMemory::keep_pages_small() { madvise(mapping_ + page_, usable_, MADV_NOHUGEPAGE); }

bool GuardedMemory::is_slack_intact() const {
  const auto is_slack = [](std::byte each) { return each == kSlack; };
  return std::all_of(mapping_ + page_, data_, is_slack) &&
         std::all_of(data_ + bytes_, mapping_ + page_ + usable_, is_slack);
}

}  // namespace tuneyard
