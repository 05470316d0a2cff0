#include "protocol/messages.h"

#include <protocol/messages.capnp.h>

#include "protocol/wire.h"
#include "support/overloaded.h"

namespace tuneyard {
namespace {

using wire::Envelope;
using wire::read;
using wire::write;

void write(wire::Device::Builder to, const Device& device) {
  write(to.initHardware(), device.hardware);
  to.setCompiler(device.compiler);
  auto labels = to.initLabels(device.labels.size());
  for (unsigned i = 0; i < labels.size(); ++i) labels.set(i, device.labels[i]);
}

Device read(wire::Device::Reader from) {
  Device device{read(from.getHardware()), read(from.getCompiler())};
  for (const auto label : from.getLabels()) device.labels.push_back(read(label));
  return device;
}

void write(wire::Job::Builder to, const JobRequest& request) {
  write(to.initWorkload(), request.workload);
  to.setDevice(request.device);
  to.setTiming(write(request.timing));
  to.setMode(static_cast<wire::Job::Mode>(request.mode));
  to.setTrials(request.budget.trials);
  to.setSeconds(request.budget.seconds);
  to.setStrategy(request.strategy);
  to.setSeed(request.seed);
}

JobRequest read(wire::Job::Reader from) {
  return {read(from.getWorkload()),
          read(from.getDevice()),
          read(from.getTiming()),
          wire::read_enum(from.getMode(), JobRequest::Mode::Query),
          {from.getTrials(), from.getSeconds()},
          read(from.getStrategy()),
          from.getSeed()};
}

void write(wire::Trial::Builder to, const Trial& trial) {
  write(to.initWorkload(), trial.workload);
  to.setTiming(write(trial.timing));
  to.setSeed(trial.seed);
  auto candidates = to.initCandidates(trial.candidates.size());
  for (unsigned i = 0; i < candidates.size(); ++i)
    write(candidates.init(i, trial.candidates[i].size()), trial.candidates[i]);
  to.setBestSeconds(trial.best_seconds);
  to.setCutoffSeconds(trial.cutoff_seconds);
  to.setConfirmSeconds(trial.confirm_seconds);
  to.setYardstickSeconds(trial.yardstick_seconds);
  to.setSearch(trial.search);
}

Trial read(wire::Trial::Reader from) {
  Trial trial{read(from.getWorkload()), read(from.getTiming()),
              from.getSeed(),           {},
              from.getBestSeconds(),    from.getCutoffSeconds(),
              from.getConfirmSeconds(), from.getYardstickSeconds(),
              from.getSearch()};
  for (const auto candidate : from.getCandidates()) trial.candidates.push_back(read(candidate));
  return trial;
}

void write(wire::Standing::Builder to, const Standing& standing) {
  write(to.initHardware(), standing.hardware);
  to.setTrials(standing.trials);
  to.setFailures(standing.failures);
  to.setBestSeconds(standing.best_seconds);
  to.setSecondsLeft(standing.seconds_left);
  to.setConfirming(standing.confirming);
}

Standing read(wire::Standing::Reader from) {
  return {read(from.getHardware()), from.getTrials(),      from.getFailures(),
          from.getBestSeconds(),    from.getSecondsLeft(), from.getConfirming()};
}

void write(wire::Answer::Builder to, const Answer& answer) {
  write(to.initHardware(), answer.hardware);
  write(to.initWinner(), answer.winner);
  to.setCached(answer.cached);
  to.setStale(answer.stale);
  to.setTrials(answer.trials);
  auto failures = to.initFailures(answer.failures.size());
  for (unsigned i = 0; const auto& [failure, count] : answer.failures) {
    failures[i].setFailure(static_cast<wire::Failure>(failure));
    failures[i++].setCount(count);
  }
  to.setMiss(answer.miss);
  if (answer.nearest) write(to.initNearest(), *answer.nearest);
  to.setError(answer.error);
  write(to.initCulprit(answer.culprit.size()), answer.culprit);
}

Answer read(wire::Answer::Reader from) {
  Answer answer{.hardware = read(from.getHardware()),
                .winner = read(from.getWinner()),
                .cached = from.getCached(),
                .stale = from.getStale(),
                .trials = from.getTrials(),
                .miss = read(from.getMiss()),
                .error = read(from.getError()),
                .culprit = read(from.getCulprit())};
  for (const auto each : from.getFailures())
    answer.failures[read(each.getFailure())] = each.getCount();
  if (from.hasNearest()) answer.nearest = read(from.getNearest());
  return answer;
}

template <typename List, typename Item>
void write_all(List to, const std::vector<Item>& items) {
  for (unsigned i = 0; i < to.size(); ++i) write(to[i], items[i]);
}

template <typename List>
auto read_all(List from) {
  std::vector<decltype(read(from[0]))> items;
  items.reserve(from.size());
  for (const auto item : from) items.push_back(read(item));
  return items;
}

Message read(Envelope::Reader from) {
  if (from.getVersion() != kProtocolVersion && !from.isRefusal()) {
    throw Error(
        "it is of protocol version {}, not {}; use the same release of Tuneyard on both sides",
        from.getVersion(), kProtocolVersion);
  }
  switch (from.which()) {
    case Envelope::REFUSAL:
      return message::Refusal{read(from.getRefusal().getReason()), from.getRefusal().getBadInput()};
    case Envelope::HELLO: {
      const auto hello = from.getHello();
      return message::Hello{read(hello.getName()), read_all(hello.getDevices()),
                            hello.getGenerator()};
    }
    case Envelope::WELCOME: return message::Welcome{};
    case Envelope::HEARTBEAT: return message::Heartbeat{};
    case Envelope::REJOIN: return message::Rejoin{};
    case Envelope::GOODBYE: return message::Goodbye{};
    case Envelope::FAREWELL: return message::Farewell{from.getFarewell().getClosing()};
    case Envelope::PULL:
      return message::Pull{from.getPull().getDevice(), from.getPull().getSlots()};
    case Envelope::LEASE:
      return message::Lease{from.getLease().getId(), from.getLease().getDevice(),
                            read(from.getLease().getTrial())};
    case Envelope::WITHDRAW: return message::Withdraw{from.getWithdraw().getLease()};
    case Envelope::REPORT:
      return message::Report{from.getReport().getLease(),
                             read_all(from.getReport().getMeasurements())};
    case Envelope::SUBMIT: return message::Submit{read(from.getSubmit())};
    case Envelope::CANCEL: return message::Cancel{};
    case Envelope::PROGRESS:
      return message::Progress{read_all(from.getProgress().getStandings()),
                               read(from.getProgress().getNote())};
    case Envelope::FINISHED: return message::Finished{read_all(from.getFinished().getAnswers())};
  }
  throw Error("it is of a kind that this release does not know");
}

}  // namespace

std::string encode(const Message& message, uint16_t version) {
  capnp::MallocMessageBuilder builder;
  Envelope::Builder to = builder.initRoot<Envelope>();
  to.setVersion(version);
  std::visit(
      Overloaded{
          [&](const message::Refusal& refusal) {
            auto body = to.initRefusal();
            body.setReason(refusal.reason);
            body.setBadInput(refusal.bad_input);
          },
          [&](const message::Hello& hello) {
            auto body = to.initHello();
            body.setName(hello.name);
            write_all(body.initDevices(hello.devices.size()), hello.devices);
            body.setGenerator(hello.generator);
          },
          [&](message::Welcome) { to.setWelcome(); },
          [&](message::Heartbeat) { to.setHeartbeat(); }, [&](message::Rejoin) { to.setRejoin(); },
          [&](message::Goodbye) { to.setGoodbye(); },
          [&](message::Farewell farewell) { to.initFarewell().setClosing(farewell.closing); },
          [&](message::Pull pull) {
            auto body = to.initPull();
            body.setDevice(pull.device);
            body.setSlots(pull.slots);
          },
          [&](const message::Lease& lease) {
            auto body = to.initLease();
            body.setId(lease.id);
            body.setDevice(lease.device);
            write(body.initTrial(), lease.trial);
          },
          [&](message::Withdraw withdraw) { to.initWithdraw().setLease(withdraw.lease); },
          [&](const message::Report& report) {
            auto body = to.initReport();
            body.setLease(report.lease);
            write_all(body.initMeasurements(report.measurements.size()), report.measurements);
          },
          [&](const message::Submit& submit) { write(to.initSubmit(), submit.request); },
          [&](message::Cancel) { to.setCancel(); },
          [&](const message::Progress& progress) {
            auto body = to.initProgress();
            write_all(body.initStandings(progress.standings.size()), progress.standings);
            body.setNote(progress.note);
          },
          [&](const message::Finished& finished) {
            write_all(to.initFinished().initAnswers(finished.answers.size()), finished.answers);
          }},
      message);
  return wire::to_bytes(builder);
}

Message decode(std::string_view bytes) {
  Message message;
  try {
    wire::from_bytes(
        bytes, [&](capnp::MessageReader& reader) { message = read(reader.getRoot<Envelope>()); });
  } catch (const Error& error) {
    throw Error("cannot read a message: {}", error.what());
  }
  return message;
}

}  // namespace tuneyard
