#include "cache/records.h"

#include <cache/records.capnp.h>

#include <cmath>

#include "protocol/wire.h"
#include "support/hash.h"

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
  return seal(wire::to_bytes(builder));
}

WinnerRecord decode_winner(std::string_view bytes) {
  WinnerRecord record;
  read_sealed(bytes, [&](capnp::MessageReader& reader) {
    const auto from = reader.getRoot<wire::WinnerRecord>();
    record = {read(from.getKey()),    read(from.getWinner()), from.getSpentTrials(),
              from.getSpentSeconds(), from.getExhausted(),    from.getUnixMilliseconds()};
  });
  if (!std::isfinite(record.winner.seconds) || record.winner.seconds <= 0)
    throw Error("its time is not a time");
  return record;
}

std::string encode(const TrialRecord& record) {
  capnp::MallocMessageBuilder builder;
  auto to = builder.initRoot<wire::TrialRecord>();
  write(to.initOptions(record.options.size()), record.options);
  write(to.initMeasurement(), record.measurement);
  to.setConfirmation(record.confirmation);
  to.setYardstickSeconds(record.yardstick_seconds);
  to.setUnixMilliseconds(record.unix_milliseconds);
  return seal(wire::to_bytes(builder));
}

TrialRecord decode_trial(std::string_view bytes) {
  TrialRecord record;
  read_sealed(bytes, [&](capnp::MessageReader& reader) {
    const auto from = reader.getRoot<wire::TrialRecord>();
    record = {read(from.getOptions()), read(from.getMeasurement()), from.getConfirmation(),
              from.getUnixMilliseconds(), from.getYardstickSeconds()};
  });
  return record;
}

}  // namespace tuneyard
