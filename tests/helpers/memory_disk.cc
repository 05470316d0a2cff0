#include "tests/helpers/memory_disk.h"

namespace tuneyard::test {

class MemoryDisk::Opened final : public Table {
 public:
  explicit Opened(MemoryDisk& disk) : disk_(disk) {}

  void put(std::string_view key, std::string_view value) override {
    disk_.use_operation();
    disk_.change(std::string(key).append("\n").append(value));
  }

  void erase(std::string_view key) override {
    disk_.use_operation();
    disk_.change(std::string(key));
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
    disk_.synced_ = disk_.log_.size();
    ++disk_.syncs_;
  }

  void flush() override { sync(); }
  void compact() override { ++disk_.compactions_; }

  uint64_t change_count() const override { return disk_.log_.size(); }

  std::vector<std::string> changes(uint64_t after, uint64_t until, size_t /*bytes*/) override {
    // So that a shipment often ends between two syncs.
    constexpr uint64_t kMostAtOnce = 24;
    if (after < disk_.forgotten_) return {};
    return {disk_.log_.begin() + static_cast<int64_t>(after),
            disk_.log_.begin() + static_cast<int64_t>(std::min(until, after + kMostAtOnce))};
  }

  void replay(const std::string& change) override {
    disk_.use_operation();
    disk_.change(change);
  }

  void checkpoint(const Path& /*folder*/) override { throw ReadError("it has no files"); }

 private:
  MemoryDisk& disk_;
};

std::unique_ptr<Table> MemoryDisk::open() {
  synced_ = log_.size();
  operations_left_.reset();
  return std::make_unique<Opened>(*this);
}

void MemoryDisk::use_operation() {
  if (operations_left_ == 0U) throw WriteError("no space left on the device");
  if (operations_left_) --*operations_left_;
}

void MemoryDisk::change(std::string batch) {
  if (const size_t end = batch.find('\n'); end == std::string::npos) {
    contents_.erase(batch);
  } else {
    contents_[batch.substr(0, end)] = batch.substr(end + 1);
  }
  log_.push_back(std::move(batch));
}

void MemoryDisk::restore(const std::vector<std::string>& log) {
  contents_.clear();
  log_.clear();
  for (const std::string& batch : log) change(batch);
  synced_ = log_.size();
  forgotten_ = 0;
}

void MemoryDisk::cut_power(Random& random) {
  const size_t kept = synced_ + random.below(log_.size() - synced_ + 1);
  if (kept == log_.size()) return;
  std::vector<std::string> log = std::move(log_);
  log.resize(kept);
  const size_t forgotten = std::min(forgotten_, kept);
  restore(log);
  forgotten_ = forgotten;
}

}  // namespace tuneyard::test
