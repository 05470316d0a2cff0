#include "tests/helpers/memory_disk.h"

namespace tuneyard::test {

class MemoryDisk::Opened final : public Table {
 public:
  explicit Opened(MemoryDisk& disk) : disk_(disk) {}

  void put(std::string_view key, std::string_view value) override {
    disk_.use_operation();
    disk_.change(std::string(key), std::string(value));
  }

  void erase(std::string_view key) override {
    disk_.use_operation();
    disk_.change(std::string(key), std::nullopt);
  }

  void erase(std::string_view from, std::string_view until) override {
    std::vector<std::string> keys;
    scan(from, until, [&](std::string_view key, std::string_view /*value*/) {
      keys.emplace_back(key);
      return true;
    });
    for (const std::string& key : keys) erase(key);
  }

  void scan(std::string_view from, std::string_view until, const Visitor& visit) const override {
    auto each = disk_.contents_.lower_bound(from);
    while (each != disk_.contents_.end() && each->first < until && visit(each->first, each->second))
      ++each;
  }

  void sync() override {
    disk_.use_operation();
    disk_.undo_.clear();
    ++disk_.syncs_;
  }

  void flush() override { sync(); }
  void compact() override {}

 private:
  MemoryDisk& disk_;
};

std::unique_ptr<Table> MemoryDisk::open() {
  undo_.clear();
  operations_left_.reset();
  return std::make_unique<Opened>(*this);
}

void MemoryDisk::use_operation() {
  if (operations_left_ == 0U) throw WriteError("no space left on the device");
  if (operations_left_) --*operations_left_;
}

void MemoryDisk::change(const std::string& key, const std::optional<std::string>& value) {
  auto before = contents_.extract(key);
  undo_.emplace_back(key, before ? std::optional(std::move(before.mapped())) : std::nullopt);
  if (value) contents_[key] = *value;
}

void MemoryDisk::cut_power(Random& random) {
  for (const size_t kept = random.below(undo_.size() + 1); undo_.size() > kept; undo_.pop_back()) {
    const auto& [key, value] = undo_.back();
    contents_.erase(key);
    if (value) contents_[key] = *value;
  }
}

}  // namespace tuneyard::test
