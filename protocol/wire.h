// Conversions to and from common.capnp. Only source files that encode include this, which keeps
// Cap'n Proto's headers out of everything else.
#pragma once

#include <capnp/message.h>
#include <protocol/common.capnp.h>

#include <functional>
#include <string>
#include <vector>

#include "protocol/job.h"

namespace tuneyard::wire {

std::string to_bytes(capnp::MessageBuilder& message);
/// Calls `read` on a message. Throws Error if `bytes` turn out to be malformed.
void from_bytes(std::string_view bytes, const std::function<void(capnp::MessageReader&)>& read);

inline std::string read(capnp::Text::Reader text) { return {text.begin(), text.size()}; }

/// Throws Error unless `value` is one that `Ours`, which ends at `last`, has.
template <typename Ours, typename Theirs>
Ours read_enum(Theirs value, Ours last) {
  if (static_cast<int>(value) > static_cast<int>(last))
    throw Error("it holds a choice that this release does not know");
  return static_cast<Ours>(value);
}

void write(capnp::List<Option>::Builder to, const Options& options);
void write(HardwareClass::Builder to, const tuneyard::HardwareClass& hardware);
void write(Workload::Builder to, const tuneyard::Workload& workload);
void write(Measurement::Builder to, const tuneyard::Measurement& measurement);
void write(Winner::Builder to, const tuneyard::Winner& winner);
inline Timing write(tuneyard::Timing timing) { return static_cast<Timing>(timing); }

Options read(capnp::List<Option>::Reader from);
tuneyard::HardwareClass read(HardwareClass::Reader from);
tuneyard::Workload read(Workload::Reader from);
tuneyard::Measurement read(Measurement::Reader from);
tuneyard::Winner read(Winner::Reader from);
inline tuneyard::Timing read(Timing from) { return read_enum(from, tuneyard::Timing::Cold); }
inline tuneyard::Failure read(Failure from) {
  return read_enum(from, tuneyard::Failure::Duplicate);
}

}  // namespace tuneyard::wire
