# One Envelope is one ZeroMQ frame. protocol/messages.h says what each message means, and
# docs/architecture.md how they may grow.
@0xef7d1770e578bbee;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("tuneyard::wire");
using Common = import "common.capnp";

struct Refusal {
  reason @0 :Text;
  badInput @1 :Bool;
}

struct Hello {
  name @0 :Text;
  devices @1 :List(Common.Device);
  generator @2 :Int32;
  owner @3 :Text;
  release @4 :Text;
  fetches @5 :Bool;
  proposes @6 :Bool;
}

struct Pull {
  slots @0 :List(UInt32);
  leases @1 :List(UInt64);
  proposers @2 :List(UInt64);
}

struct Lease {
  id @0 :UInt64;
  device @1 :UInt32;
  workload @2 :Common.Workload;
  timing @3 :Common.Timing;
  seed @4 :UInt64;
  candidates @5 :List(List(Common.Option));
  bestSeconds @6 :Float64;
  cutoffSeconds @7 :Float64;
  confirmSeconds @8 :Float64;
  yardstickSeconds @9 :Float64;
  search @10 :UInt64;
  owner @11 :Text;
  plans @12 :List(Text);  # By candidate.
  target @13 :Common.HardwareClass;
  binaries @14 :List(Data);
  probesRoofline @15 :Bool;
  rotatesOutputs @16 :Bool;
  workloadDigest @17 :Text;
}

struct Fetch {
  search @0 :UInt64;
  digest @1 :Text;
}

struct Fetched {
  digest @0 :Text;
  workload @1 :Common.Workload;
}

struct Observation {
  point @0 :List(Int32);
  seconds @1 :Float64;  # 0 for a failure.
}

struct Propose {
  struct Choice {
    parameter @0 :Int32;
    value @1 :Int32;
  }
  struct Tally {
    kind @0 :Text;
    tries @1 :Float64;
    wins @2 :Float64;
  }
  proposer @0 :UInt64;
  round @1 :UInt64;
  results @2 :List(Observation);
  taken @3 :List(List(Int32));
  count @4 :Int32;
  trialsLeft @5 :Int64;
  inHurry @6 :Bool;
  excluded @7 :List(Choice);
  rooflineShare @8 :Float64;
  search @9 :UInt64;
  workloadDigest @10 :Text;
  hardware @11 :Common.HardwareClass;
  spaceDigest @12 :Text;
  strategy @13 :Text;
  seed @14 :UInt64;
  related @15 :List(List(Observation));
  experience @16 :List(Tally);
}

struct Proposed {
  proposer @0 :UInt64;
  round @1 :UInt64;
  points @2 :List(List(Int32));
  converged @3 :Bool;
  refusal @4 :Text;
}

struct Report {
  lease @0 :UInt64;
  measurements @1 :List(Common.Measurement);
}

struct Submit {
  token @0 :Text;
  request @1 :Common.Job;
}

struct SearchStatus {
  hardware @0 :Common.HardwareClass;
  trials @1 :Int64;
  failures @2 :Int64;
  bestSeconds @3 :Float64;
  secondsLeft @4 :Float64;
  confirming @5 :Bool;
}

struct Progress {
  token @0 :Text;
  number @1 :UInt64;
  searches @2 :List(SearchStatus);
  note @3 :Text;
  warning @4 :Text;
}

struct Finished {
  token @0 :Text;
  number @1 :UInt64;
  outcome @2 :Common.Outcome;
}

struct JobSummary {
  number @0 :UInt64;
  state @1 :Common.JobState;
  title @2 :Text;
  owner @3 :Text;
  device @4 :Text;
  priority @5 :Int32;
  unixMilliseconds @6 :Int64;
  trials @7 :Int64;
  note @8 :Text;
}

struct DeviceStatus {
  enum State {
    idle @0;
    busy @1;
    draining @2;
    quarantined @3;
  }
  worker @0 :Text;
  release @1 :Text;
  index @2 :UInt32;
  device @3 :Common.Device;
  state @4 :State;
  leases @5 :UInt32;
  trials @6 :Int64;
  note @7 :Text;
}

struct QueuedWork {
  selector @0 :Text;
  backends @1 :List(Text);
  hardware @2 :Common.HardwareClass;
  jobs @3 :Int64;
}

struct WorkerList {
  devices @0 :List(DeviceStatus);
  complete @1 :Bool;
  queued @2 :List(QueuedWork);
}

enum RecordType {
  winners @0;
  workloads @1;
  trials @2;
  jobs @3;
}

struct Entry {
  recordType @0 :RecordType;
  key @1 :Data;
  value @2 :Data;
}

struct Scan {
  recordType @0 :RecordType;
  prefix @1 :Data;
  from @2 :Data;
  keysOnly @3 :Bool;
  withBinaries @4 :Bool;
}

struct Page {
  entries @0 :List(Entry);
  next @1 :Data;
}

struct Amend {
  merged @0 :List(Entry);
  removed @1 :List(Entry);
  pinned @2 :List(Text);
  unpinned @3 :List(Text);
  keepsBinaries @4 :Bool;
  hasSequel @5 :Bool;
}

struct Stamp {
  reign @0 :Text;
  seconds @1 :Float64;
}

struct Follow {
  member @0 :Text;
  pair @1 :Text;
  lineage @2 :Text;
  trials @3 :UInt64;
  winners @4 :UInt64;
  heard @5 :Stamp;
}

struct Log {
  struct Segment {
    ofWinners @0 :Bool;
    after @1 :UInt64;
    batches @2 :List(Data);
  }
  lineage @0 :Text;
  stamp @1 :Stamp;
  segments @2 :List(Segment);
  needsCopy @3 :Bool;
}

struct Copy {
  member @0 :Text;
  snapshot @1 :UInt64;
  part @2 :UInt64;
}

struct Chunk {
  snapshot @0 :UInt64;
  part @1 :UInt64;
  parts @2 :UInt64;
  file @3 :Text;
  bytes @4 :Data;
  pair @5 :Text;
  lineage @6 :Text;
}

struct Envelope {
  # Every version keeps the first three fields, so that a mismatch can be explained.
  version @0 :UInt16;
  oldest @1 :UInt16;
  union {
    refusal @2 :Refusal;
    hello @3 :Hello;
    welcome @4 :Void;
    heartbeat @5 :Void;
    rejoin @6 :Void;
    goodbye @7 :Void;
    farewell :group {
      closing @8 :Bool;
    }
    pull @9 :Pull;
    lease @10 :Lease;
    withdraw :group {
      lease @11 :UInt64;
    }
    report @12 :Report;
    acknowledge :group {
      leases @13 :List(UInt64);
    }
    submit @14 :Submit;
    cancel :group {
      token @15 :Text;
    }
    progress @16 :Progress;
    finished @17 :Finished;
    listJobs @18 :Void;
    jobList :group {
      jobs @19 :List(JobSummary);
    }
    listWorkers :group {
      unused @20 :Void;
      awaited @31 :List(QueuedWork);
    }
    workerList @21 :WorkerList;
    scan @22 :Scan;
    page @23 :Page;
    amend @24 :Amend;
    amended :group {
      changed @25 :Int64;
    }
    unknown @26 :Void;
    fetch @27 :Fetch;
    fetched @28 :Fetched;
    propose @29 :Propose;
    proposed @30 :Proposed;
    follow @32 :Follow;
    log @33 :Log;
    copy @34 :Copy;
    chunk @35 :Chunk;
  }
}
