#include "protocol/wire.h"

#include <capnp/serialize.h>

#include <cstring>

#include "support/overloaded.h"

namespace tuneyard::wire {
namespace {

using Fields = std::map<std::string, std::string>;

void write_fields(capnp::List<Field>::Builder to, const Fields& fields) {
  unsigned i = 0;
  for (const auto& [name, value] : fields) {
    to[i].setName(name);
    to[i++].setValue(value);
  }
}

Fields read_fields(capnp::List<Field>::Reader from) {
  Fields fields;
  for (const Field::Reader field : from) fields[read(field.getName())] = read(field.getValue());
  return fields;
}

template <typename Number>
std::vector<Number> read_numbers(typename capnp::List<Number>::Reader from) {
  std::vector<Number> numbers(from.size());
  for (unsigned i = 0; i < from.size(); ++i) numbers[i] = from[i];
  return numbers;
}

}  // namespace

std::string to_bytes(capnp::MessageBuilder& message) {
  const kj::Array<capnp::word> words = capnp::messageToFlatArray(message);
  return {words.asChars().begin(), words.asChars().size()};
}

void from_bytes(std::string_view bytes, const std::function<void(capnp::MessageReader&)>& read) {
  if (bytes.empty() || bytes.size() % sizeof(capnp::word) != 0)
    throw Error("it is not a Cap'n Proto message");
  kj::Array<capnp::word> aligned = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
  std::memcpy(aligned.asBytes().begin(), bytes.data(), bytes.size());
  try {
    // Pointers that share a target could make a small message unfold into a huge one.
    capnp::FlatArrayMessageReader reader(aligned, {.traversalLimitInWords = 8 * aligned.size()});
    read(reader);
  } catch (const kj::Exception& exception) {
    throw Error("it is malformed: {}", exception.getDescription().cStr());
  }
}

void write(capnp::List<Option>::Builder to, const Options& options) {
  unsigned i = 0;
  for (const auto& [name, value] : options) {
    Option::Builder option = to[i++];
    option.setName(name);
    std::visit(Overloaded{[&](bool flag) { option.setFlag(flag); },
                          [&](int64_t number) { option.setNumber(number); },
                          [&](const std::string& word) { option.setWord(word); }},
               value);
  }
}

Options read(capnp::List<Option>::Reader from) {
  Options options;
  for (const Option::Reader option : from) {
    OptionValue& value = options[read(option.getName())];
    switch (option.which()) {
      case Option::FLAG: value = option.getFlag(); break;
      case Option::NUMBER: value = option.getNumber(); break;
      case Option::WORD: value = read(option.getWord()); break;
      default: throw Error("it holds a kind of option that this release does not know");
    }
  }
  return options;
}

void write(HardwareClass::Builder to, const tuneyard::HardwareClass& hardware) {
  to.setBackend(hardware.backend);
  write_fields(to.initCapability(hardware.capability.size()), hardware.capability);
  write_fields(to.initSpeed(hardware.speed.size()), hardware.speed);
}

tuneyard::HardwareClass read(HardwareClass::Reader from) {
  return {read(from.getBackend()), read_fields(from.getCapability()), read_fields(from.getSpeed())};
}

void write(Workload::Builder to, const tuneyard::Workload& workload) {
  to.setSourceName(workload.source.name);
  to.setSource(kj::arrayPtr(workload.source.text.data(), workload.source.text.size()).asBytes());
  to.setEntry(workload.entry);
  write_fields(to.initScalars(workload.scalars.size()), workload.scalars);
  write_fields(to.initValues(workload.values.size()), workload.values);
  auto sizes = to.initSizes(workload.sizes.size());
  for (unsigned i = 0; const auto& [name, value] : workload.sizes) {
    sizes[i].setName(name);
    sizes[i++].setValue(value);
  }
  auto strides = to.initStrides(workload.strides.size());
  for (unsigned i = 0; const auto& [name, values] : workload.strides) {
    strides[i].setName(name);
    strides[i++].setValues(kj::arrayPtr(values.data(), values.size()));
  }
}

tuneyard::Workload read(Workload::Reader from) {
  const auto text = from.getSource().asChars();
  tuneyard::Workload workload{.source = {read(from.getSourceName()), {text.begin(), text.end()}},
                              .entry = read(from.getEntry()),
                              .scalars = read_fields(from.getScalars()),
                              .values = read_fields(from.getValues())};
  for (const auto size : from.getSizes()) workload.sizes[read(size.getName())] = size.getValue();
  for (const auto each : from.getStrides())
    workload.strides[read(each.getName())] = read_numbers<int64_t>(each.getValues());
  return workload;
}

void write(Measurement::Builder to, const tuneyard::Measurement& measurement) {
  to.setFailure(static_cast<Failure>(measurement.failure));
  to.setDetail(measurement.detail);
  to.setSamples(kj::arrayPtr(measurement.samples.data(), measurement.samples.size()));
}

tuneyard::Measurement read(Measurement::Reader from) {
  return {read(from.getFailure()), read(from.getDetail()), read_numbers<double>(from.getSamples())};
}

void write(Winner::Builder to, const tuneyard::Winner& winner) {
  write(to.initOptions(winner.options.size()), winner.options);
  to.setSeconds(winner.seconds);
  to.setConfirmed(winner.confirmed);
  to.setDefaultSeconds(winner.default_seconds);
  to.setNaiveSeconds(winner.naive_seconds);
  to.setNaiveCutOff(winner.naive_cut_off);
}

tuneyard::Winner read(Winner::Reader from) {
  return {read(from.getOptions()),  from.getSeconds(),      from.getConfirmed(),
          from.getDefaultSeconds(), from.getNaiveSeconds(), from.getNaiveCutOff()};
}

}  // namespace tuneyard::wire
