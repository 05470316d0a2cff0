#include <protocol/messages.capnp.h>

#include "protocol/messages.h"
#include "protocol/wire.h"

namespace tuneyard::wire {

// These are not in an unnamed namespace, where `write_all` would not find them.

static void write(Standing::Builder to, const tuneyard::Standing& standing) {
  write(to.initHardware(), standing.hardware);
  to.setTrials(standing.trials);
  to.setFailures(standing.failures);
  to.setBestSeconds(standing.best_seconds);
  to.setSecondsLeft(standing.seconds_left);
  to.setConfirming(standing.confirming);
}

static void write(JobSummary::Builder to, const tuneyard::JobSummary& job) {
  to.setNumber(job.number);
  to.setState(write(job.state));
  to.setTitle(job.title);
  to.setOwner(job.owner);
  to.setDevice(job.device);
  to.setPriority(job.priority);
  to.setUnixMilliseconds(job.unix_milliseconds);
  to.setTrials(job.trials);
  to.setNote(job.note);
}

static void write(DeviceStatus::Builder to, const tuneyard::DeviceStatus& status) {
  to.setWorker(status.worker);
  to.setRelease(status.release);
  to.setIndex(status.index);
  write(to.initDevice(), status.device);
  to.setState(static_cast<DeviceStatus::State>(status.state));
  to.setLeases(status.leases);
  to.setTrials(status.trials);
  to.setNote(status.note);
}

static void write(Entry::Builder to, const tuneyard::Entry& entry) {
  to.setShelf(static_cast<Shelf>(entry.shelf));
  to.setKey(data_of(entry.key));
  to.setValue(data_of(entry.value));
}

namespace {

struct Writer {
  Envelope::Builder to;

  void operator()(message::Welcome /*none*/) { to.setWelcome(); }
  void operator()(message::Heartbeat /*none*/) { to.setHeartbeat(); }
  void operator()(message::Rejoin /*none*/) { to.setRejoin(); }
  void operator()(message::Goodbye /*none*/) { to.setGoodbye(); }
  void operator()(message::ListJobs /*none*/) { to.setListJobs(); }
  void operator()(message::ListWorkers /*none*/) { to.setListWorkers(); }
  void operator()(message::Unknown /*none*/) { to.setUnknown(); }
  void operator()(message::Farewell farewell) { to.initFarewell().setClosing(farewell.closing); }
  void operator()(message::Withdraw withdraw) { to.initWithdraw().setLease(withdraw.lease); }
  void operator()(const message::Cancel& cancel) { to.initCancel().setToken(cancel.token); }
  void operator()(message::Amended amended) { to.initAmended().setChanged(amended.changed); }

  void operator()(const message::Refusal& refusal) {
    auto body = to.initRefusal();
    body.setReason(refusal.reason);
    body.setBadInput(refusal.bad_input);
  }

  void operator()(const message::Hello& hello) {
    auto body = to.initHello();
    body.setName(hello.name);
    write_all(body.initDevices(hello.devices.size()), hello.devices);
    body.setGenerator(hello.generator);
    body.setOwner(hello.owner);
    body.setRelease(hello.release);
  }

  void operator()(const message::Pull& pull) {
    auto body = to.initPull();
    body.setSlots(list_of(pull.slots));
    body.setLeases(list_of(pull.leases));
  }

  void operator()(const message::Lease& lease) {
    const Trial& trial = lease.trial;
    auto body = to.initLease();
    body.setId(lease.id);
    body.setDevice(lease.device);
    write(body.initWorkload(), trial.workload);
    body.setTiming(write(trial.timing));
    body.setSeed(trial.seed);
    auto candidates = body.initCandidates(trial.candidates.size());
    for (unsigned i = 0; i < candidates.size(); ++i)
      write(candidates.init(i, trial.candidates[i].size()), trial.candidates[i]);
    body.setBestSeconds(trial.best_seconds);
    body.setCutoffSeconds(trial.cutoff_seconds);
    body.setConfirmSeconds(trial.confirm_seconds);
    body.setYardstickSeconds(trial.yardstick_seconds);
    body.setSearch(trial.search);
    body.setOwner(trial.owner);
  }

  void operator()(const message::Report& report) {
    auto body = to.initReport();
    body.setLease(report.lease);
    write_all(body.initMeasurements(report.measurements.size()), report.measurements);
  }

  void operator()(const message::Acknowledge& acknowledge) {
    to.initAcknowledge().setLeases(list_of(acknowledge.leases));
  }

  void operator()(const message::Submit& submit) {
    auto body = to.initSubmit();
    body.setToken(submit.token);
    write(body.initRequest(), submit.request);
  }

  void operator()(const message::Progress& progress) {
    auto body = to.initProgress();
    body.setToken(progress.token);
    body.setNumber(progress.number);
    write_all(body.initStandings(progress.standings.size()), progress.standings);
    body.setNote(progress.note);
    body.setWarning(progress.warning);
  }

  void operator()(const message::Finished& finished) {
    auto body = to.initFinished();
    body.setToken(finished.token);
    body.setNumber(finished.number);
    write(body.initOutcome(), finished.outcome);
  }

  void operator()(const message::JobList& list) {
    write_all(to.initJobList().initJobs(list.jobs.size()), list.jobs);
  }

  void operator()(const message::WorkerList& list) {
    auto body = to.initWorkerList();
    write_all(body.initDevices(list.devices.size()), list.devices);
    body.setComplete(list.complete);
  }

  void operator()(const message::Scan& scan) {
    auto body = to.initScan();
    body.setShelf(static_cast<Shelf>(scan.shelf));
    body.setPrefix(data_of(scan.prefix));
    body.setFrom(data_of(scan.from));
    body.setKeysOnly(scan.keys_only);
  }

  void operator()(const message::Page& page) {
    auto body = to.initPage();
    write_all(body.initEntries(page.entries.size()), page.entries);
    body.setNext(data_of(page.next));
  }

  void operator()(const message::Amend& amend) {
    auto body = to.initAmend();
    write_all(body.initMerged(amend.merged.size()), amend.merged);
    write_all(body.initRemoved(amend.removed.size()), amend.removed);
    write(body.initPinned(amend.pinned.size()), amend.pinned);
    write(body.initUnpinned(amend.unpinned.size()), amend.unpinned);
  }
};

}  // namespace
}  // namespace tuneyard::wire

std::string tuneyard::encode(const Message& message, ProtocolVersions versions) {
  capnp::MallocMessageBuilder builder;
  auto to = builder.initRoot<wire::Envelope>();
  to.setVersion(versions.own);
  to.setOldest(versions.oldest);
  std::visit(wire::Writer{to}, message);
  return wire::to_bytes(builder);
}
