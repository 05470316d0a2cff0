#include <protocol/messages.capnp.h>

#include "protocol/messages.h"
#include "protocol/wire.h"

namespace tuneyard::wire {

// These are not in an unnamed namespace, where `read_all` would not find them.

static tuneyard::Standing read(Standing::Reader from) {
  return {read(from.getHardware()), from.getTrials(),      from.getFailures(),
          from.getBestSeconds(),    from.getSecondsLeft(), from.getConfirming()};
}

static tuneyard::JobSummary read(JobSummary::Reader from) {
  return {from.getNumber(),           read(from.getState()),  read(from.getTitle()),
          read(from.getOwner()),      read(from.getDevice()), from.getPriority(),
          from.getUnixMilliseconds(), from.getTrials(),       read(from.getNote())};
}

static tuneyard::DeviceStatus read(DeviceStatus::Reader from) {
  return {read(from.getWorker()),
          read(from.getRelease()),
          from.getIndex(),
          read(from.getDevice()),
          read_enum(from.getState(), tuneyard::DeviceStatus::State::Quarantined),
          from.getLeases(),
          from.getTrials(),
          read(from.getNote())};
}

static tuneyard::Shelf read(Shelf from) { return read_enum(from, tuneyard::Shelf::Jobs); }

static tuneyard::Entry read(Entry::Reader from) {
  return {read(from.getShelf()), read(from.getKey()), read(from.getValue())};
}

static message::Lease read(Lease::Reader from) {
  return {from.getId(),
          from.getDevice(),
          {read(from.getWorkload()), read(from.getTiming()), from.getSeed(),
           read_all(from.getCandidates()), from.getBestSeconds(), from.getCutoffSeconds(),
           from.getConfirmSeconds(), from.getYardstickSeconds(), from.getSearch(),
           read(from.getOwner())}};
}

static void check_versions(Envelope::Reader from) {
  const bool is_too_old = from.getVersion() < kProtocol.oldest;
  if (!is_too_old && from.getOldest() <= kProtocol.own) return;
  throw Error(
      "its sender speaks versions {} to {} of the protocol, and its receiver {} to {}; upgrade "
      "Tuneyard on the {}",
      from.getOldest(), from.getVersion(), kProtocol.oldest, kProtocol.own,
      is_too_old ? "sender" : "receiver");
}

static Message read(Envelope::Reader from) {
  if (!from.isRefusal()) check_versions(from);
  switch (from.which()) {
    case Envelope::REFUSAL:
      return message::Refusal{read(from.getRefusal().getReason()), from.getRefusal().getBadInput()};
    case Envelope::HELLO: {
      const auto body = from.getHello();
      return message::Hello{read(body.getName()), read_all(body.getDevices()), body.getGenerator(),
                            read(body.getOwner()), read(body.getRelease())};
    }
    case Envelope::WELCOME: return message::Welcome{};
    case Envelope::HEARTBEAT: return message::Heartbeat{};
    case Envelope::REJOIN: return message::Rejoin{};
    case Envelope::GOODBYE: return message::Goodbye{};
    case Envelope::FAREWELL: return message::Farewell{from.getFarewell().getClosing()};
    case Envelope::PULL:
      return message::Pull{read_numbers(from.getPull().getSlots()),
                           read_numbers(from.getPull().getLeases())};
    case Envelope::LEASE: return read(from.getLease());
    case Envelope::WITHDRAW: return message::Withdraw{from.getWithdraw().getLease()};
    case Envelope::REPORT:
      return message::Report{from.getReport().getLease(),
                             read_all(from.getReport().getMeasurements())};
    case Envelope::ACKNOWLEDGE:
      return message::Acknowledge{read_numbers(from.getAcknowledge().getLeases())};
    case Envelope::SUBMIT:
      return message::Submit{read(from.getSubmit().getToken()),
                             read(from.getSubmit().getRequest())};
    case Envelope::CANCEL: return message::Cancel{read(from.getCancel().getToken())};
    case Envelope::PROGRESS: {
      const auto body = from.getProgress();
      return message::Progress{read(body.getToken()), body.getNumber(),
                               read_all(body.getStandings()), read(body.getNote()),
                               read(body.getWarning())};
    }
    case Envelope::FINISHED: {
      const auto body = from.getFinished();
      return message::Finished{read(body.getToken()), body.getNumber(), read(body.getOutcome())};
    }
    case Envelope::LIST_JOBS: return message::ListJobs{};
    case Envelope::JOB_LIST: return message::JobList{read_all(from.getJobList().getJobs())};
    case Envelope::LIST_WORKERS: return message::ListWorkers{};
    case Envelope::WORKER_LIST:
      return message::WorkerList{read_all(from.getWorkerList().getDevices()),
                                 from.getWorkerList().getComplete()};
    case Envelope::SCAN: {
      const auto body = from.getScan();
      return message::Scan{read(body.getShelf()), read(body.getPrefix()), read(body.getFrom()),
                           body.getKeysOnly()};
    }
    case Envelope::PAGE:
      return message::Page{read_all(from.getPage().getEntries()), read(from.getPage().getNext())};
    case Envelope::AMEND: {
      const auto body = from.getAmend();
      return message::Amend{read_all(body.getMerged()), read_all(body.getRemoved()),
                            read_all(body.getPinned()), read_all(body.getUnpinned())};
    }
    case Envelope::AMENDED: return message::Amended{from.getAmended().getChanged()};
    default: return message::Unknown{};
  }
}

}  // namespace tuneyard::wire

tuneyard::Message tuneyard::decode(std::string_view bytes) {
  Message message;
  try {
    wire::from_bytes(bytes, [&](capnp::MessageReader& reader) {
      message = wire::read(reader.getRoot<wire::Envelope>());
    });
  } catch (const Error& error) {
    throw Error("cannot read a message: {}", error.what());
  }
  return message;
}
