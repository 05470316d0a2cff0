#include "protocol/wire.h"

#include <capnp/serialize.h>

#include <cstring>

#include "support/overloaded.h"

namespace tuneyard::wire {
namespace {

constexpr int kDeepest = 16;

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
  for (const Field::Reader field : from)
    fields.insert_or_assign(fields.end(), read(field.getName()), read(field.getValue()));
  return fields;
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
    capnp::FlatArrayMessageReader reader(
        aligned, {.traversalLimitInWords = 4 * aligned.size(), .nestingLimit = kDeepest});
    read(reader);
  } catch (const kj::Exception& exception) {
    throw Error("it is malformed: {}", exception.getDescription().cStr());
  }
}

std::string read(capnp::Text::Reader text) {
  std::string copy(text.begin(), text.size());
  if (copy.find('\0') != std::string::npos) throw Error("one of its texts has a zero byte");
  return copy;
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
    OptionValue& value = options.try_emplace(options.end(), read(option.getName()))->second;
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
  to.setSource(data_of(workload.source.text));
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
    strides[i++].setValues(list_of(values));
  }
  to.setFormat(static_cast<Workload::Format>(workload.format));
  to.setImported(workload.is_imported);
  auto files = to.initFiles(workload.files.size());
  for (unsigned i = 0; const auto& [name, file] : workload.files) {
    files[i].setName(name);
    files[i].setBytes(data_of(file.bytes));
    files[i].setPath(file.path);
    files[i++].setDigest(file.digest);
  }
}

tuneyard::Workload read(Workload::Reader from) {
  tuneyard::Workload workload{.source = {read(from.getSourceName()), read(from.getSource())},
                              .entry = read(from.getEntry()),
                              .scalars = read_fields(from.getScalars()),
                              .values = read_fields(from.getValues())};
  for (const auto size : from.getSizes()) workload.sizes[read(size.getName())] = size.getValue();
  for (const auto each : from.getStrides())
    workload.strides[read(each.getName())] = read_numbers(each.getValues());
  workload.format = read_enum(from.getFormat(), tuneyard::Workload::Format::Graph);
  workload.is_imported = from.getImported();
  for (const auto each : from.getFiles()) {
    workload.files[read(each.getName())] = {read(each.getBytes()), read(each.getPath()),
                                            read(each.getDigest())};
  }
  return workload;
}

void write(Measurement::Builder to, const tuneyard::Measurement& measurement) {
  to.setFailure(static_cast<Failure>(measurement.failure));
  to.setDetail(measurement.detail);
  to.setSamples(list_of(measurement.samples));
  to.setRough(measurement.is_rough);
  if (!measurement.headers.empty()) to.setHeaders(measurement.headers);
}

tuneyard::Measurement read(Measurement::Reader from) {
  return {read(from.getFailure()), read(from.getDetail()), read_numbers(from.getSamples()),
          from.getRough(), read(from.getHeaders())};
}

void write(Winner::Builder to, const tuneyard::Winner& winner) {
  write(to.initOptions(winner.options.size()), winner.options);
  to.setSeconds(winner.seconds);
  to.setConfirmed(winner.confirmed);
  to.setProvisional(winner.provisional);
  to.setDefaultSeconds(winner.default_seconds);
  to.setNaiveSeconds(winner.naive_seconds);
  to.setNaiveCutOff(winner.naive_cut_off);
  to.setSpread(winner.spread);
  if (!winner.plan.empty()) to.setPlan(winner.plan);
}

tuneyard::Winner read(Winner::Reader from) {
  return {read(from.getOptions()),  from.getSeconds(),      from.getConfirmed(),
          from.getDefaultSeconds(), from.getNaiveSeconds(), from.getNaiveCutOff(),
          from.getSpread(),         read(from.getPlan()),   from.getProvisional()};
}

void write(capnp::List<capnp::Text>::Builder to, const std::vector<std::string>& texts) {
  for (unsigned i = 0; i < to.size(); ++i) to.set(i, texts[i]);
}

void write(Device::Builder to, const tuneyard::Device& device) {
  write(to.initHardware(), device.hardware);
  to.setCompiler(device.compiler);
  write(to.initLabels(device.labels.size()), device.labels);
}

tuneyard::Device read(Device::Reader from) {
  return {read(from.getHardware()), read(from.getCompiler()), read_all(from.getLabels())};
}

void write(Job::Builder to, const JobRequest& request) {
  write(to.initWorkload(), request.workload);
  to.setDevice(request.device);
  to.setTiming(write(request.timing));
  to.setMode(static_cast<Job::Mode>(request.mode));
  to.setTrials(request.budget.trials);
  to.setSeconds(request.budget.seconds);
  to.setStrategy(request.strategy);
  to.setSeed(request.seed);
  to.setPriority(request.priority);
  to.setPatience(request.patience);
  to.setDetached(request.detached);
  write(to.initOptions(request.options.size()), request.options);
  if (!request.audit) return;
  auto audit = to.initAudit();
  audit.setTolerance(request.audit->tolerance);
  audit.setAccept(request.audit->accept);
  audit.setFreshSeconds(request.audit->fresh_seconds);
}

JobRequest read(Job::Reader from) {
  JobRequest request{.workload = read(from.getWorkload()),
                     .device = read(from.getDevice()),
                     .timing = read(from.getTiming()),
                     .mode = read_enum(from.getMode(), JobRequest::Mode::Pin),
                     .budget = {from.getTrials(), from.getSeconds()},
                     .strategy = read(from.getStrategy()),
                     .seed = from.getSeed(),
                     .priority = from.getPriority(),
                     .patience = from.getPatience(),
                     .detached = from.getDetached(),
                     .options = read(from.getOptions())};
  if (from.hasAudit()) {
    const auto audit = from.getAudit();
    request.audit = {audit.getTolerance(), audit.getAccept(), audit.getFreshSeconds()};
  }
  return request;
}

void write(Answer::Builder to, const tuneyard::Answer& answer) {
  write(to.initHardware(), answer.hardware);
  write(to.initWinner(), answer.winner);
  to.setCached(answer.cached);
  to.setStale(answer.stale);
  to.setTrials(answer.trials);
  auto failures = to.initFailures(answer.failures.size());
  for (unsigned i = 0; const auto& [failure, count] : answer.failures) {
    failures[i].setFailure(static_cast<Failure>(failure));
    failures[i++].setCount(count);
  }
  to.setMiss(answer.miss);
  if (answer.nearest) write(to.initNearest(), *answer.nearest);
  to.setError(answer.error);
  write(to.initCulprit(answer.culprit.size()), answer.culprit);
  to.setPinned(answer.pinned);
  to.setBaselineSeconds(answer.baseline_seconds);
  to.setVerdict(static_cast<Answer::Verdict>(answer.comparison.verdict));
  to.setComparedSeconds(answer.comparison.seconds);
  to.setAllowance(answer.comparison.allowance);
}

tuneyard::Answer read(Answer::Reader from) {
  tuneyard::Answer answer{
      .hardware = read(from.getHardware()),
      .winner = read(from.getWinner()),
      .cached = from.getCached(),
      .stale = from.getStale(),
      .trials = from.getTrials(),
      .miss = read(from.getMiss()),
      .error = read(from.getError()),
      .culprit = read(from.getCulprit()),
      .pinned = from.getPinned(),
      .baseline_seconds = from.getBaselineSeconds(),
      .comparison = {read_enum(from.getVerdict(), Comparison::Verdict::Accepted),
                     from.getComparedSeconds(), from.getAllowance()}};
  for (const auto each : from.getFailures())
    answer.failures[read(each.getFailure())] = each.getCount();
  if (from.hasNearest()) answer.nearest = read(from.getNearest());
  return answer;
}

void write(Outcome::Builder to, const tuneyard::Outcome& outcome) {
  write_all(to.initAnswers(outcome.answers.size()), outcome.answers);
  to.setError(outcome.error);
  to.setBadInput(outcome.bad_input);
}

tuneyard::Outcome read(Outcome::Reader from) {
  return {read_all(from.getAnswers()), read(from.getError()), from.getBadInput()};
}

}  // namespace tuneyard::wire
