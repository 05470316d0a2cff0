// The messages between a coordinator and its peers. docs/architecture.md shows them in order. Any
// of them may be lost, doubled or late: the peer repeats what has had no reply, and a repeat does
// no harm.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "protocol/job.h"
#include "protocol/packed_options.h"
#include "tuner/proposer.h"

namespace tuneyard {

/// A coordinator shows its cache as encoded records of these types, each type in order of key.
/// Numbered as in messages.capnp.
enum class RecordType : uint8_t { Winners, Workloads, Trials, Jobs };

struct Entry {
  RecordType record_type = RecordType::Winners;
  std::string key;
  std::string value;
};

/// How many changes each of a store's two tables has had: that of the trials, then the winners'.
using LogPosition = std::array<uint64_t, 2>;

/// Changes to one of those tables, as RocksDB logs them.
struct LogSegment {
  uint8_t table = 0;
  uint64_t after = 0;  ///< How many it had before them.
  std::vector<std::string> batches;
};

/// A release's own version of the protocol, and the oldest that it works with.
struct ProtocolVersions {
  uint16_t own = 0;
  uint16_t oldest = 0;
};
inline constexpr ProtocolVersions kProtocol{8, 1};

inline constexpr int64_t kMaxMessageBytes = int64_t{16} << 20;
/// Each side sends something at least this often.
inline constexpr double kHeartbeatSeconds = 1;
/// Of one worker.
inline constexpr int kMostDevices = 256;
inline constexpr int kMostLeases = 1024;

namespace message {

/// The last message could not be served.
struct Refusal {
  std::string reason;
  bool bad_input = false;
};

/// A peer's first message. One that offers devices is a worker.
struct Hello {
  std::string name;
  std::vector<Device> devices;
  int generator = 0;  ///< Its kGeneratorVersion.
  std::string owner;  ///< Whose share of the fleet its jobs use, unless it has a key.
  std::string release;
  bool fetches = false;   ///< It keeps the workloads that it gets, and asks for those it lacks.
  bool proposes = false;  ///< It takes `Propose`.
};
struct Welcome {};
struct Heartbeat {};
/// The coordinator does not know the sender, probably having restarted. It should say hello again.
struct Rejoin {};
struct Goodbye {};
struct Farewell {
  bool closing = false;  ///< The coordinator has nothing left to do, and is about to end.
};

/// A worker says this with each heartbeat, which renews its leases.
struct Pull {
  std::vector<uint32_t> slots;      ///< How many leases each device will hold. None, if it drains.
  std::vector<uint64_t> leases;     ///< Those that it holds, until they are acknowledged.
  std::vector<uint64_t> proposers;  ///< Those that it runs, until they are withdrawn.
};
struct Lease {
  uint64_t id = 0;
  uint32_t device = 0;
  Trial trial;
  std::string workload_digest;  ///< For a worker that fetches, in place of the trial's workload.
  /// If there are any, they are sent as the trial's candidates.
  std::vector<std::shared_ptr<const PackedOptions>> packed;
};
/// The lease or the proposer is no longer wanted, nor is a report on it.
struct Withdraw {
  uint64_t lease = 0;
};
/// Ends a lease, with a measurement for each candidate.
struct Report {
  uint64_t lease = 0;
  std::vector<Measurement> measurements;
};
/// The reports on these leases are on disk.
struct Acknowledge {
  std::vector<uint64_t> leases;
};

/// Asks for a workload that a lease or a proposer needs.
struct Fetch {
  uint64_t search = 0;  ///< As `Trial::search`.
  std::string digest;
};
struct Fetched {
  std::string digest;
  Workload workload;
};

/// Asks a worker for a search's next candidates. It is repeated until it is answered.
struct Propose {
  uint64_t proposer = 0;  ///< From the same numbers as leases.
  uint64_t round = 0;
  Feedback feedback;
  Proposer::Order order;
  // Only in round 0, which starts the proposer.
  uint64_t search = 0;
  std::string workload_digest;
  HardwareClass hardware;
  std::string space_digest;  ///< A worker whose space differs must refuse.
  Proposer::Setup setup;
};
struct Proposed {
  uint64_t proposer = 0;
  uint64_t round = 0;
  Proposals proposals;
  std::string refusal;  ///< Why it has none.
};

/// Starts a job, or follows the one that has this token, which its client chose at random.
struct Submit {
  std::string token;
  JobRequest request;
};
/// Asks for `Finished` now, with the best so far.
struct Cancel {
  std::string token;
};
struct Progress {
  std::string token;
  uint64_t number = 0;  ///< Above 0 once the job is accepted, and on disk.
  std::vector<SearchStatus> searches;
  std::string note;     ///< What the job is waiting for, if anything.
  std::string warning;  ///< How it differs from what was asked for.
};
struct Finished {
  std::string token;
  uint64_t number = 0;  ///< 0 if it ended without having to be accepted.
  Outcome outcome;
};

struct ListJobs {};
struct JobList {
  std::vector<JobSummary> jobs;
};
struct ListWorkers {
  /// What its sender will submit once there is a worker for it, as a sweep does. That counts as
  /// queued until the sender asks again or leaves, so that such a worker gets started.
  std::vector<QueuedWork> awaited;
};
struct WorkerList {
  std::vector<DeviceStatus> devices;
  bool complete = false;  ///< Workers have had the time to come back since a restart.
  std::vector<QueuedWork> queued;
};

/// Asks for the entries whose keys start with `prefix`, from the key `from` on.
struct Scan {
  RecordType record_type = RecordType::Winners;
  std::string prefix;
  std::string from;
  bool keys_only = false;
  bool with_binaries = false;  ///< See `WinnerRecord::binary`.
};
struct Page {
  std::vector<Entry> entries;
  std::string next;  ///< Where the next page starts; empty after the last.
};
/// Changes the cache.
struct Amend {
  std::vector<Entry> merged;
  std::vector<Entry> removed;  ///< By key. For trials, a winner's id stands for all of its own.
  std::vector<std::string> pinned;  ///< Winners' ids.
  std::vector<std::string> unpinned;
  bool keeps_binaries = false;  ///< Those that are merged come from this cache's own backup.
  bool has_sequel = false;      ///< More removals follow, so the store is not compacted yet.
};
struct Amended {
  int64_t changed = 0;  ///< How many of those had an effect.
};

/// When a leader sent something, by its own clock.
struct Stamp {
  std::string reign;  ///< New each time that a coordinator starts to lead.
  double seconds = 0;
};
/// A standby says what it has on disk, and so asks for more.
struct Follow {
  std::string member;
  std::string pair;     ///< Empty until it has been in one.
  std::string lineage;  ///< As in `Membership`.
  LogPosition position{};
  Stamp heard;  ///< The latest. It will not take over for some seconds after hearing that.
};
struct Log {
  std::string lineage;
  Stamp stamp;
  std::vector<LogSegment> segments;
  bool needs_copy = false;  ///< The log does not reach back to what the standby has.
};
/// Asks for a part of a snapshot of the store. Part 0 of a new number has one taken.
struct Copy {
  std::string member;
  uint64_t snapshot = 0;
  uint64_t part = 0;
};
struct Chunk {
  uint64_t snapshot = 0;
  uint64_t part = 0;
  uint64_t parts = 0;  ///< 0 if there is no such snapshot any more.
  std::string file;    ///< To which `bytes` are appended.
  std::string bytes;
  std::string pair;
  std::string lineage;
};

/// Of a kind that only a later release knows.
struct Unknown {};

}  // namespace message

using Message =
    std::variant<message::Refusal, message::Hello, message::Welcome, message::Heartbeat,
                 message::Rejoin, message::Goodbye, message::Farewell, message::Pull,
                 message::Lease, message::Withdraw, message::Report, message::Acknowledge,
                 message::Submit, message::Cancel, message::Progress, message::Finished,
                 message::ListJobs, message::JobList, message::ListWorkers, message::WorkerList,
                 message::Scan, message::Page, message::Amend, message::Amended, message::Fetch,
                 message::Fetched, message::Propose, message::Proposed, message::Follow,
                 message::Log, message::Copy, message::Chunk, message::Unknown>;

std::string encode(const Message& message, ProtocolVersions versions = kProtocol);

/// Throws Error for anything but a message of a release that works with this one, or a refusal.
Message decode(std::string_view bytes);

}  // namespace tuneyard
