#include "cache/replica.h"

#include <nlohmann/json.hpp>
#include <sys/stat.h>

namespace tuneyard {
namespace {

/// A copy of a folder has another.
uint64_t inode_of_folder(const Path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Membership FolderReplica::membership() const {
  if (!exists(file())) return {};
  try {
    const auto saved = nlohmann::json::parse(read_file(file(), 1 << 16));
    // A copy may be out of date, and its original may be running.
    if (saved.at("folder") != inode_of_folder(cache_.path())) return {.pair = saved.at("pair")};
    return {saved.at("member"), saved.at("pair"), saved.at("lineage"), saved.at("leads"),
            saved.at("standby")};
  } catch (const nlohmann::json::exception& error) {
    throw Error("{} is damaged: {}", file().string(), error.what());
  }
}

void FolderReplica::save(const Membership& membership) {
  const nlohmann::json saved{
      {"member", membership.member},   {"pair", membership.pair},
      {"lineage", membership.lineage}, {"leads", membership.leads},
      {"standby", membership.standby}, {"folder", inode_of_folder(cache_.path())}};
  try {
    DraftFile draft(file());
    draft.write(saved.dump(2) + "\n");
    draft.sync();
    draft.commit();
    sync_to_disk(cache_.path());
  } catch (const std::exception& error) {
    throw WriteError("{}", error.what());
  }
}

bool FolderReplica::has_records() {
  const Store store = Store::open_to_read(cache_, true);
  bool has_any = false;
  for (const RecordType record_type :
       {RecordType::Winners, RecordType::Workloads, RecordType::Trials, RecordType::Jobs}) {
    store.scan({record_type}, [&](std::string_view /*key*/, std::string_view /*value*/) {
      has_any = true;
      return false;
    });
  }
  return has_any;
}

Store FolderReplica::open_to_follow() {
  if (!has_table(cache_.winners()) || !has_table(cache_.trials())) {
    throw Error("the store in {} is missing; remove {} to copy the leader's anew",
                cache_.path().string(), file().string());
  }
  std::unique_ptr<Table> winners = open_table(cache_.winners());
  return {std::move(winners), open_table(cache_.trials(), TableSize::Large)};
}

void FolderReplica::install_copy() {
  copy_->install(cache_);
  copy_.reset();
}

}  // namespace tuneyard
