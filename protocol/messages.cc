#include "protocol/messages.h"

#include <protocol/messages.capnp.h>

#include <ranges>

#include "protocol/common_fields.h"

namespace tuneyard::wire {

void fields(SideOf<Refusal> auto side, auto& refusal) {
  WIRE_FIELD(Reason, refusal.reason);
  WIRE_FIELD(BadInput, refusal.bad_input);
}

void fields(SideOf<Hello> auto side, auto& hello) {
  WIRE_FIELD(Name, hello.name);
  WIRE_FIELD(Devices, hello.devices);
  WIRE_FIELD(Generator, hello.generator);
  WIRE_FIELD(Owner, hello.owner);
  WIRE_FIELD(Release, hello.release);
  WIRE_FIELD(Fetches, hello.fetches);
  WIRE_FIELD(Proposes, hello.proposes);
}

void fields(SideOf<Envelope::Farewell> auto side, auto& farewell) {
  WIRE_FIELD(Closing, farewell.closing);
}

void fields(SideOf<Pull> auto side, auto& pull) {
  WIRE_FIELD(Slots, pull.slots);
  WIRE_FIELD(Leases, pull.leases);
  WIRE_FIELD(Proposers, pull.proposers);
}

void fields(SideOf<Lease> auto side, auto& lease) {
  WIRE_FIELD(Id, lease.id);
  WIRE_FIELD(Device, lease.device);
  WIRE_FIELD(WorkloadDigest, lease.workload_digest);
  if (lease.workload_digest.empty()) WIRE_FIELD(Workload, lease.trial.workload);
  WIRE_FIELD(Timing, lease.trial.timing);
  WIRE_FIELD(Seed, lease.trial.seed);
  WIRE_FIELD(BestSeconds, lease.trial.best_seconds);
  WIRE_FIELD(CutoffSeconds, lease.trial.cutoff_seconds);
  WIRE_FIELD(ConfirmSeconds, lease.trial.confirm_seconds);
  WIRE_FIELD(YardstickSeconds, lease.trial.yardstick_seconds);
  WIRE_FIELD(ProbesRoofline, lease.trial.probes_roofline);
  WIRE_FIELD(RotatesOutputs, lease.trial.rotates_outputs);
  WIRE_FIELD(Search, lease.trial.search);
  WIRE_FIELD(Owner, lease.trial.owner);
  WIRE_FIELD(Binaries, lease.trial.binaries);
  if constexpr (Reads<decltype(side)>) {
    if (side.hasTarget()) lease.trial.target.emplace();
  }
  if (lease.trial.target) WIRE_FIELD(Target, *lease.trial.target);
  if constexpr (!Reads<decltype(side)>) {
    if (!lease.packed.empty()) {
      auto list = side.initCandidates(lease.packed.size());
      for (unsigned i = 0; i < list.size(); ++i) list.set(i, options_in(*lease.packed[i]));
      return;
    }
    const auto options = lease.trial.candidates | std::views::transform(&Candidate::options);
    const auto plans = lease.trial.candidates | std::views::transform(&Candidate::plan);
    WIRE_FIELD(Candidates, options);
    WIRE_FIELD(Plans, plans);
  } else {
    std::vector<Options> options;
    std::vector<std::string> plans;
    WIRE_FIELD(Candidates, options);
    WIRE_FIELD(Plans, plans);
    plans.resize(options.size());
    for (size_t i = 0; i < options.size(); ++i) {
      lease.trial.candidates.push_back({std::move(options[i]), std::move(plans[i])});
      move_plan_out_of_options(lease.trial.candidates.back());
    }
  }
}

void fields(SideOf<Envelope::Withdraw> auto side, auto& withdraw) {
  WIRE_FIELD(Lease, withdraw.lease);
}

void fields(SideOf<Report> auto side, auto& report) {
  WIRE_FIELD(Lease, report.lease);
  WIRE_FIELD(Measurements, report.measurements);
}

void fields(SideOf<Envelope::Acknowledge> auto side, auto& acknowledge) {
  WIRE_FIELD(Leases, acknowledge.leases);
}

void fields(SideOf<Fetch> auto side, auto& fetch) {
  WIRE_FIELD(Search, fetch.search);
  WIRE_FIELD(Digest, fetch.digest);
}

void fields(SideOf<Fetched> auto side, auto& fetched) {
  WIRE_FIELD(Digest, fetched.digest);
  WIRE_FIELD(Workload, fetched.workload);
}

void fields(SideOf<Observation> auto side, auto& observation) {
  WIRE_FIELD(Point, observation.point);
  double seconds = observation.seconds.value_or(0);
  WIRE_FIELD(Seconds, seconds);
  if constexpr (Reads<decltype(side)>) {
    if (seconds > 0) observation.seconds = seconds;
  }
}

void fields(SideOf<Propose::Choice> auto side, auto& choice) {
  WIRE_FIELD(Parameter, choice.first);
  WIRE_FIELD(Value, choice.second);
}

void fields(SideOf<Propose::Tally> auto side, auto& entry) {
  WIRE_FIELD(Kind, entry.first);
  WIRE_FIELD(Tries, entry.second.tries);
  WIRE_FIELD(Wins, entry.second.wins);
}

void fields(SideOf<Propose> auto side, auto& propose) {
  WIRE_FIELD(Proposer, propose.proposer);
  WIRE_FIELD(Round, propose.round);
  WIRE_FIELD(Results, propose.feedback.results);
  WIRE_FIELD(Taken, propose.feedback.taken);
  WIRE_FIELD(Count, propose.order.count);
  WIRE_FIELD(TrialsLeft, propose.order.trials_left);
  WIRE_FIELD(InHurry, propose.order.is_in_hurry);
  WIRE_FIELD(Excluded, propose.order.excluded.values);
  WIRE_FIELD(RooflineShare, propose.order.roofline_share);
  if (propose.round > 0) return;
  WIRE_FIELD(Search, propose.search);
  WIRE_FIELD(WorkloadDigest, propose.workload_digest);
  WIRE_FIELD(Hardware, propose.hardware);
  WIRE_FIELD(SpaceDigest, propose.space_digest);
  WIRE_FIELD(Strategy, propose.setup.strategy);
  WIRE_FIELD(Seed, propose.setup.seed);
  WIRE_FIELD(Related, propose.setup.related);
  WIRE_FIELD(Experience, propose.setup.experience.tallies);
}

void fields(SideOf<Proposed> auto side, auto& proposed) {
  WIRE_FIELD(Proposer, proposed.proposer);
  WIRE_FIELD(Round, proposed.round);
  WIRE_FIELD(Points, proposed.proposals.points);
  WIRE_FIELD(Converged, proposed.proposals.has_converged);
  WIRE_FIELD(Refusal, proposed.refusal);
}

void fields(SideOf<Submit> auto side, auto& submit) {
  WIRE_FIELD(Token, submit.token);
  WIRE_FIELD(Request, submit.request);
}

void fields(SideOf<Envelope::Cancel> auto side, auto& cancel) { WIRE_FIELD(Token, cancel.token); }

void fields(SideOf<SearchStatus> auto side, auto& search_status) {
  WIRE_FIELD(Hardware, search_status.hardware);
  WIRE_FIELD(Trials, search_status.trials);
  WIRE_FIELD(Failures, search_status.failures);
  WIRE_FIELD(BestSeconds, search_status.best_seconds);
  WIRE_FIELD(SecondsLeft, search_status.seconds_left);
  WIRE_FIELD(Confirming, search_status.confirming);
}

void fields(SideOf<Progress> auto side, auto& progress) {
  WIRE_FIELD(Token, progress.token);
  WIRE_FIELD(Number, progress.number);
  WIRE_FIELD(Searches, progress.searches);
  WIRE_FIELD(Note, progress.note);
  WIRE_FIELD(Warning, progress.warning);
}

void fields(SideOf<Finished> auto side, auto& finished) {
  WIRE_FIELD(Token, finished.token);
  WIRE_FIELD(Number, finished.number);
  WIRE_FIELD(Outcome, finished.outcome);
}

void fields(SideOf<JobSummary> auto side, auto& job) {
  WIRE_FIELD(Number, job.number);
  WIRE_FIELD(State, job.state);
  WIRE_FIELD(Title, job.title);
  WIRE_FIELD(Owner, job.owner);
  WIRE_FIELD(Device, job.device);
  WIRE_FIELD(Priority, job.priority);
  WIRE_FIELD(UnixMilliseconds, job.unix_milliseconds);
  WIRE_FIELD(Trials, job.trials);
  WIRE_FIELD(Note, job.note);
}

void fields(SideOf<Envelope::JobList> auto side, auto& list) { WIRE_FIELD(Jobs, list.jobs); }

void fields(SideOf<DeviceStatus> auto side, auto& status) {
  WIRE_FIELD(Worker, status.worker);
  WIRE_FIELD(Release, status.release);
  WIRE_FIELD(Index, status.index);
  WIRE_FIELD(Device, status.device);
  WIRE_FIELD(State, status.state);
  WIRE_FIELD(Leases, status.leases);
  WIRE_FIELD(Trials, status.trials);
  WIRE_FIELD(Note, status.note);
}

void fields(SideOf<QueuedWork> auto side, auto& queued) {
  WIRE_FIELD(Selector, queued.selector);
  WIRE_FIELD(Backends, queued.backends.names);
  WIRE_FIELD(Hardware, queued.hardware);
  WIRE_FIELD(Jobs, queued.jobs);
}

void fields(SideOf<Envelope::ListWorkers> auto side, auto& list) {
  WIRE_FIELD(Awaited, list.awaited);
}

void fields(SideOf<WorkerList> auto side, auto& list) {
  WIRE_FIELD(Devices, list.devices);
  WIRE_FIELD(Complete, list.complete);
  WIRE_FIELD(Queued, list.queued);
}

void fields(SideOf<Entry> auto side, auto& entry) {
  WIRE_FIELD(RecordType, entry.record_type);
  WIRE_FIELD(Key, entry.key);
  WIRE_FIELD(Value, entry.value);
}

void fields(SideOf<Scan> auto side, auto& scan) {
  WIRE_FIELD(RecordType, scan.record_type);
  WIRE_FIELD(Prefix, scan.prefix);
  WIRE_FIELD(From, scan.from);
  WIRE_FIELD(KeysOnly, scan.keys_only);
  WIRE_FIELD(WithBinaries, scan.with_binaries);
}

void fields(SideOf<Page> auto side, auto& page) {
  WIRE_FIELD(Entries, page.entries);
  WIRE_FIELD(Next, page.next);
}

void fields(SideOf<Amend> auto side, auto& amend) {
  WIRE_FIELD(Merged, amend.merged);
  WIRE_FIELD(Removed, amend.removed);
  WIRE_FIELD(Pinned, amend.pinned);
  WIRE_FIELD(Unpinned, amend.unpinned);
  WIRE_FIELD(KeepsBinaries, amend.keeps_binaries);
  WIRE_FIELD(HasSequel, amend.has_sequel);
}

void fields(SideOf<Envelope::Amended> auto side, auto& amended) {
  WIRE_FIELD(Changed, amended.changed);
}

void fields(SideOf<Stamp> auto side, auto& stamp) {
  WIRE_FIELD(Reign, stamp.reign);
  WIRE_FIELD(Seconds, stamp.seconds);
}

void fields(SideOf<Follow> auto side, auto& follow) {
  WIRE_FIELD(Member, follow.member);
  WIRE_FIELD(Pair, follow.pair);
  WIRE_FIELD(Lineage, follow.lineage);
  WIRE_FIELD(Trials, follow.position[0]);
  WIRE_FIELD(Winners, follow.position[1]);
  WIRE_FIELD(Heard, follow.heard);
}

void fields(SideOf<Log::Segment> auto side, auto& segment) {
  WIRE_FIELD(OfWinners, segment.table);
  WIRE_FIELD(After, segment.after);
  WIRE_FIELD(Batches, segment.batches);
}

void fields(SideOf<Log> auto side, auto& log) {
  WIRE_FIELD(Lineage, log.lineage);
  WIRE_FIELD(Stamp, log.stamp);
  WIRE_FIELD(Segments, log.segments);
  WIRE_FIELD(NeedsCopy, log.needs_copy);
}

void fields(SideOf<Copy> auto side, auto& copy) {
  WIRE_FIELD(Member, copy.member);
  WIRE_FIELD(Snapshot, copy.snapshot);
  WIRE_FIELD(Part, copy.part);
}

void fields(SideOf<Chunk> auto side, auto& chunk) {
  WIRE_FIELD(Snapshot, chunk.snapshot);
  WIRE_FIELD(Part, chunk.part);
  WIRE_FIELD(Parts, chunk.parts);
  WIRE_FIELD(File, chunk.file);
  WIRE_FIELD(Bytes, chunk.bytes);
  WIRE_FIELD(Pair, chunk.pair);
  WIRE_FIELD(Lineage, chunk.lineage);
}

static void check_versions(Envelope::Reader from) {
  const bool is_too_old = from.getVersion() < kProtocol.oldest;
  if (from.isRefusal() || (!is_too_old && from.getOldest() <= kProtocol.own)) return;
  throw Error(
      "its sender speaks versions {} to {} of the protocol, and its receiver {} to {}; upgrade "
      "Tuneyard on the {}",
      from.getOldest(), from.getVersion(), kProtocol.oldest, kProtocol.own,
      is_too_old ? "sender" : "receiver");
}

/// The envelope's member `Name` holds a `message::Name`.
#define WIRE_MESSAGE(Name)                                        \
  if constexpr (Reads<decltype(side)>) {                          \
    if (side.is##Name()) whole.template emplace<message::Name>(); \
  }                                                               \
  if (auto* body = std::get_if<message::Name>(&whole)) WIRE_FIELD(Name, *body)

void fields(SideOf<Envelope> auto side, auto& envelope) {
  auto& whole = envelope.second;
  if constexpr (Reads<decltype(side)>) {
    check_versions(side);
    whole = message::Unknown{};
  }
  WIRE_FIELD(Version, envelope.first.own);
  WIRE_FIELD(Oldest, envelope.first.oldest);
  WIRE_MESSAGE(Refusal);
  WIRE_MESSAGE(Hello);
  WIRE_MESSAGE(Welcome);
  WIRE_MESSAGE(Heartbeat);
  WIRE_MESSAGE(Rejoin);
  WIRE_MESSAGE(Goodbye);
  WIRE_MESSAGE(Farewell);
  WIRE_MESSAGE(Pull);
  WIRE_MESSAGE(Lease);
  WIRE_MESSAGE(Withdraw);
  WIRE_MESSAGE(Report);
  WIRE_MESSAGE(Acknowledge);
  WIRE_MESSAGE(Submit);
  WIRE_MESSAGE(Cancel);
  WIRE_MESSAGE(Progress);
  WIRE_MESSAGE(Finished);
  WIRE_MESSAGE(ListJobs);
  WIRE_MESSAGE(JobList);
  WIRE_MESSAGE(ListWorkers);
  WIRE_MESSAGE(WorkerList);
  WIRE_MESSAGE(Scan);
  WIRE_MESSAGE(Page);
  WIRE_MESSAGE(Amend);
  WIRE_MESSAGE(Amended);
  WIRE_MESSAGE(Fetch);
  WIRE_MESSAGE(Fetched);
  WIRE_MESSAGE(Propose);
  WIRE_MESSAGE(Proposed);
  WIRE_MESSAGE(Follow);
  WIRE_MESSAGE(Log);
  WIRE_MESSAGE(Copy);
  WIRE_MESSAGE(Chunk);
  WIRE_MESSAGE(Unknown);
}

}  // namespace tuneyard::wire

namespace tuneyard {

std::string encode(const Message& message, ProtocolVersions versions) {
  return wire::to_bytes<wire::Envelope>(
      std::pair<ProtocolVersions, const Message&>(versions, message));
}

Message decode(std::string_view bytes) {
  try {
    return wire::from_bytes<wire::Envelope, std::pair<ProtocolVersions, Message>>(bytes).second;
  } catch (const Error& error) {
    throw Error("cannot read a message: {}", error.what());
  }
}

}  // namespace tuneyard
