# The values in the stores; docs/cache.md describes the format. Fields may be added, but never
# removed, renumbered or given another meaning.
@0xc7a7923858f58e4d;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("tuneyard::wire");
using Common = import "../protocol/common.capnp";

struct Key {
  structure @0 :Text;
  types @1 :Text;
  shapes @2 :Text;
  strides @3 :Text;
  scalars @4 :Text;
  hardware @5 :Common.HardwareClass;
  timing @6 :Common.Timing;
  compiler @7 :Text;
  generator @8 :Int32;
}

struct WinnerRecord {
  key @0 :Key;
  winner @1 :Common.Winner;
  spentTrials @2 :Int64;
  spentSeconds @3 :Float64;
  exhausted @4 :Bool;
  unixMilliseconds @5 :Int64;
  title @6 :Text;
  pinned @7 :Bool;
  baselineSeconds @8 :Float64;
  baselineSpread @9 :Float64;
  auditedMilliseconds @10 :Int64;
  task @11 :UInt64;
  withdrawn @12 :Bool;
  edition @13 :Text;
  owner @14 :Text;
  binaryDigest @15 :Text;
  binary @16 :Data;
}

struct WorkloadRecord {
  workload @0 :Common.Workload;
  timing @1 :Common.Timing;
}

struct TrialRecord {
  options @0 :List(Common.Option);
  measurement @1 :Common.Measurement;
  confirmation @2 :Bool;
  unixMilliseconds @3 :Int64;
  yardstickSeconds @4 :Float64;
  task @5 :UInt64;
  counted @6 :Bool;
  spentSeconds @7 :Float64;
  plan @8 :Text;
}

struct JobRecord {
  enum Rights {
    keyless @0;
    admin @1;
    own @2;
  }
  struct Target {
    enum Stage {
      new @0;
      searching @1;
      searched @2;
      retiming @3;
      done @4;
    }
    device @0 :Common.Device;
    stage @1 :Stage;
    task @2 :UInt64;
    leads @3 :Bool;
    answer @4 :Common.Answer;
  }
  number @0 :UInt64;
  token @1 :Text;
  owner @2 :Text;
  title @3 :Text;
  request @4 :Common.Job;
  state @5 :Common.JobState;
  unixMilliseconds @6 :Int64;
  endedMilliseconds @7 :Int64;
  targets @8 :List(Target);
  outcome @9 :Common.Outcome;
  rights @10 :Rights;
}
