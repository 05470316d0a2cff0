#include "cache/records.h"

#include <cache/records.capnp.h>

#include <array>
#include <cmath>

#include "protocol/wire.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using wire::read;
using wire::write;

void write(wire::Key::Builder to, const Key& key) {
  to.setStructure(key.structure);
  to.setTypes(key.signature.types);
  to.setShapes(key.signature.shapes);
  to.setStrides(key.signature.strides);
  to.setScalars(key.signature.scalars);
  write(to.initHardware(), key.hardware);
  to.setTiming(write(key.timing));
  to.setCompiler(key.compiler);
  to.setGenerator(key.generator);
}

Key read(wire::Key::Reader from) {
  return {read(from.getStructure()),
          {read(from.getTypes()), read(from.getShapes()), read(from.getStrides()),
           read(from.getScalars())},
          read(from.getHardware()),
          read(from.getTiming()),
          read(from.getCompiler()),
          from.getGenerator()};
}

void read_sealed(std::string_view bytes,
                 const std::function<void(capnp::MessageReader&)>& read_message) {
  if (!is_sealed(bytes)) throw Error("its checksum is wrong");
  wire::from_bytes(bytes.substr(0, bytes.size() - kDigestLength), read_message);
}

}  // namespace

std::string encode(const WinnerRecord& record) {
  capnp::MallocMessageBuilder builder;
  auto to = builder.initRoot<wire::WinnerRecord>();
  write(to.initKey(), record.key);
  write(to.initWinner(), record.winner);
  to.setSpentTrials(record.spent_trials);
  to.setSpentSeconds(record.spent_seconds);
  to.setExhausted(record.exhausted);
  to.setUnixMilliseconds(record.unix_milliseconds);
  to.setTitle(record.title);
  to.setPinned(record.pinned);
  to.setBaselineSeconds(record.baseline.seconds);
  to.setBaselineSpread(record.baseline.spread);
  to.setAuditedMilliseconds(record.audited_milliseconds);
  to.setTask(record.task);
  to.setWithdrawn(record.withdrawn);
  if (!record.edition.empty()) to.setEdition(record.edition);
  if (!record.owner.empty()) to.setOwner(record.owner);
  return seal(wire::to_bytes(builder));
}

std::string encode(const std::vector<WinnerRecord>& records) {
  std::string all;
  for (const WinnerRecord& record : records) {
    const std::string bytes = encode(record);
    all += fmt::format("{}:{}", bytes.size(), bytes);
  }
  return all;
}

WinnerRecord decode_winner(std::string_view bytes) {
  WinnerRecord record;
  read_sealed(bytes, [&](capnp::MessageReader& reader) {
    const auto from = reader.getRoot<wire::WinnerRecord>();
    record = {read(from.getKey()),
              read(from.getWinner()),
              from.getSpentTrials(),
              from.getSpentSeconds(),
              from.getExhausted(),
              from.getUnixMilliseconds(),
              read(from.getTitle()),
              from.getPinned(),
              {from.getBaselineSeconds(), from.getBaselineSpread()},
              from.getAuditedMilliseconds(),
              from.getTask(),
              from.getWithdrawn(),
              read(from.getEdition()),
              read(from.getOwner())};
  });
  const auto is_amount = [](double value) { return std::isfinite(value) && value >= 0; };
  const Winner& winner = record.winner;
  if (winner.seconds == 0 ||
      !std::ranges::all_of(
          std::array{winner.seconds, winner.default_seconds, winner.naive_seconds, winner.spread,
                     record.spent_seconds, record.baseline.seconds, record.baseline.spread},
          is_amount))
    throw Error("one of its times is not a time");
  return record;
}

std::vector<WinnerRecord> decode_winners(std::string_view bytes) {
  std::vector<WinnerRecord> records;
  while (!bytes.empty()) {
    const size_t colon = bytes.find(':');
    const int64_t length = parse_integer(bytes.substr(0, colon)).value_or(-1);
    if (colon == std::string::npos || length < 0) throw Error("it is not a list of records");
    const std::string_view record = bytes.substr(colon + 1, length);
    records.push_back(decode_winner(record));
    bytes.remove_prefix(colon + 1 + record.size());
  }
  return records;
}

WinnerRecord decode_version(std::string_view bytes, const Key& key) {
  WinnerRecord record = decode_winner(bytes);
  if (!record.key.has_case_of(key)) throw Error("it is filed under another key than its own");
  return record;
}

std::string encode(const TrialRecord& record) {
  capnp::MallocMessageBuilder builder;
  auto to = builder.initRoot<wire::TrialRecord>();
  write(to.initOptions(record.options.size()), record.options);
  write(to.initMeasurement(), record.measurement);
  to.setConfirmation(record.confirmation);
  to.setYardstickSeconds(record.yardstick_seconds);
  to.setTask(record.task);
  to.setCounted(record.counted);
  to.setSpentSeconds(record.spent_seconds);
  to.setUnixMilliseconds(record.unix_milliseconds);
  return seal(wire::to_bytes(builder));
}

TrialRecord decode_trial(std::string_view bytes) {
  TrialRecord record;
  read_sealed(bytes, [&](capnp::MessageReader& reader) {
    const auto from = reader.getRoot<wire::TrialRecord>();
    record = {read(from.getOptions()),    read(from.getMeasurement()), from.getConfirmation(),
              from.getUnixMilliseconds(), from.getYardstickSeconds(),  from.getTask(),
              from.getCounted(),          from.getSpentSeconds()};
  });
  return record;
}

std::string WorkloadRecord::id() const {
  return Key::of(analyse(workload), {}, timing).workload_id();
}

std::string encode(const WorkloadRecord& record) {
  capnp::MallocMessageBuilder builder;
  auto to = builder.initRoot<wire::WorkloadRecord>();
  write(to.initWorkload(), record.workload);
  to.setTiming(write(record.timing));
  return seal(wire::to_bytes(builder));
}

WorkloadRecord decode_workload(std::string_view bytes) {
  WorkloadRecord record;
  read_sealed(bytes, [&](capnp::MessageReader& reader) {
    const auto from = reader.getRoot<wire::WorkloadRecord>();
    record = {read(from.getWorkload()), read(from.getTiming())};
  });
  return record;
}

std::string encode(const JobRecord& record) {
  capnp::MallocMessageBuilder builder;
  auto to = builder.initRoot<wire::JobRecord>();
  to.setNumber(record.number);
  to.setToken(record.token);
  to.setOwner(record.owner);
  to.setTitle(record.title);
  write(to.initRequest(), record.request);
  to.setState(write(record.state));
  to.setUnixMilliseconds(record.unix_milliseconds);
  to.setEndedMilliseconds(record.ended_milliseconds);
  write(to.initOutcome(), record.outcome);
  to.setRights(static_cast<wire::JobRecord::Rights>(record.rights));
  auto targets = to.initTargets(record.targets.size());
  for (unsigned i = 0; const JobRecord::Target& target : record.targets) {
    auto each = targets[i++];
    write(each.initDevice(), target.device);
    each.setStage(static_cast<wire::JobRecord::Target::Stage>(target.stage));
    each.setTask(target.task);
    each.setLeads(target.leads);
    write(each.initAnswer(), target.answer);
  }
  return seal(wire::to_bytes(builder));
}

JobRecord decode_job(std::string_view bytes) {
  JobRecord record;
  read_sealed(bytes, [&](capnp::MessageReader& reader) {
    const auto from = reader.getRoot<wire::JobRecord>();
    record = {from.getNumber(),
              read(from.getToken()),
              read(from.getOwner()),
              read(from.getTitle()),
              read(from.getRequest()),
              read(from.getState()),
              from.getUnixMilliseconds(),
              from.getEndedMilliseconds(),
              {},
              read(from.getOutcome()),
              wire::read_enum(from.getRights(), Principal::Rights::Own)};
    for (const auto each : from.getTargets()) {
      record.targets.push_back({read(each.getDevice()),
                                wire::read_enum(each.getStage(), JobRecord::Target::Stage::Done),
                                each.getTask(), each.getLeads(), read(each.getAnswer())});
    }
  });
  return record;
}

Entry entry_of(const WinnerRecord& record) {
  return {Shelf::Winners, record.key.id(), encode(record)};
}

std::string job_key(uint64_t number) { return fmt::format("{:016x}", number); }

void check_entry(const Entry& entry) {
  bool belongs = false;
  switch (entry.shelf) {
    case Shelf::Winners:
      belongs = is_key_id(entry.key) && decode_winner(entry.value).key.id() == entry.key;
      break;
    case Shelf::Workloads: belongs = decode_workload(entry.value).id() == entry.key; break;
    case Shelf::Jobs: belongs = job_key(decode_job(entry.value).number) == entry.key; break;
    case Shelf::Trials:
      decode_trial(entry.value);
      belongs = entry.key.size() > kKeyIdLength && is_key_id(entry.key.substr(0, kKeyIdLength));
  }
  if (!belongs) throw Error("it is filed under another key than its own");
}

}  // namespace tuneyard
