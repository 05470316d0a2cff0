// Conversions to and from common.capnp. Only source files that encode include this, which keeps
// Cap'n Proto's headers out of everything else.
#pragma once

#include <capnp/message.h>
#include <protocol/common.capnp.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "protocol/job.h"

namespace tuneyard::wire {

inline constexpr unsigned kLongestList = 1 << 16;

std::string to_bytes(capnp::MessageBuilder& message);
/// Calls `read` on a message. Throws Error if `bytes` turn out to be malformed.
void from_bytes(std::string_view bytes, const std::function<void(capnp::MessageReader&)>& read);

/// Throws Error if it has a zero byte, at which it would be cut when it is written again.
std::string read(capnp::Text::Reader text);
inline std::string read(capnp::Data::Reader data) { return {data.asChars().begin(), data.size()}; }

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
void write(Device::Builder to, const tuneyard::Device& device);
void write(Job::Builder to, const JobRequest& request);
void write(Answer::Builder to, const tuneyard::Answer& answer);
void write(Outcome::Builder to, const tuneyard::Outcome& outcome);
void write(capnp::List<capnp::Text>::Builder to, const std::vector<std::string>& texts);
inline Timing write(tuneyard::Timing timing) { return static_cast<Timing>(timing); }
inline JobState write(tuneyard::JobState state) { return static_cast<JobState>(state); }
inline capnp::Data::Reader data_of(const std::string& bytes) {
  return kj::arrayPtr(bytes.data(), bytes.size()).asBytes();
}
template <typename Number>
kj::ArrayPtr<const Number> list_of(const std::vector<Number>& numbers) {
  return {numbers.data(), numbers.size()};
}

Options read(capnp::List<Option>::Reader from);
tuneyard::HardwareClass read(HardwareClass::Reader from);
tuneyard::Workload read(Workload::Reader from);
tuneyard::Measurement read(Measurement::Reader from);
tuneyard::Winner read(Winner::Reader from);
tuneyard::Device read(Device::Reader from);
JobRequest read(Job::Reader from);
tuneyard::Answer read(Answer::Reader from);
tuneyard::Outcome read(Outcome::Reader from);
inline tuneyard::Timing read(Timing from) { return read_enum(from, tuneyard::Timing::Cold); }
inline tuneyard::JobState read(JobState from) {
  return read_enum(from, tuneyard::JobState::Cancelled);
}
inline tuneyard::Failure read(Failure from) {
  return static_cast<tuneyard::Failure>(std::min(from, Failure::OTHER));
}

template <typename List, typename Item>
void write_all(List to, const std::vector<Item>& items) {
  for (unsigned i = 0; i < to.size(); ++i) write(to[i], items[i]);
}

/// Nothing is reserved, since a list of empty structs claims any length at no cost to its sender.
template <typename List>
auto read_all(List from) {
  std::vector<decltype(read(from[0]))> items;
  for (unsigned i = 0; i < from.size(); ++i) {
    if (i == kLongestList) throw Error("it has a list of over {} items", kLongestList);
    items.push_back(read(from[i]));
  }
  return items;
}

template <typename List>
auto read_numbers(List from) {
  std::vector<decltype(from[0])> numbers(from.size());
  for (unsigned i = 0; i < from.size(); ++i) numbers[i] = from[i];
  return numbers;
}

}  // namespace tuneyard::wire
