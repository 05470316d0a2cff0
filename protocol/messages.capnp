# One Envelope is one ZeroMQ frame. protocol/messages.h says what each message means.
@0xef7d1770e578bbee;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("tuneyard::wire");
using Common = import "common.capnp";

struct Device {
  hardware @0 :Common.HardwareClass;
  compiler @1 :Text;
  labels @2 :List(Text);
}

struct Job {
  enum Mode {
    tune @0;
    resume @1;
    retune @2;
    query @3;
  }
  workload @0 :Common.Workload;
  device @1 :Text;
  timing @2 :Common.Timing;
  mode @3 :Mode;
  trials @4 :Int64;
  seconds @5 :Float64;
  strategy @6 :Text;
  seed @7 :UInt64;
}

struct Trial {
  workload @0 :Common.Workload;
  timing @1 :Common.Timing;
  seed @2 :UInt64;
  candidates @3 :List(List(Common.Option));
  bestSeconds @4 :Float64;
  cutoffSeconds @5 :Float64;
  confirmSeconds @6 :Float64;
  yardstickSeconds @7 :Float64;
  search @8 :UInt64;
}

struct FailureCount {
  failure @0 :Common.Failure;
  count @1 :Int64;
}

struct Standing {
  hardware @0 :Common.HardwareClass;
  trials @1 :Int64;
  failures @2 :Int64;
  bestSeconds @3 :Float64;
  secondsLeft @4 :Float64;
  confirming @5 :Bool;
}

struct Answer {
  hardware @0 :Common.HardwareClass;
  winner @1 :Common.Winner;
  cached @2 :Bool;
  stale @3 :Bool;
  trials @4 :Int64;
  failures @5 :List(FailureCount);
  miss @6 :Text;
  nearest @7 :Common.Winner;
  error @8 :Text;
  culprit @9 :List(Common.Option);
}

struct Envelope {
  # Every version keeps these two, so that a mismatch can be explained.
  version @0 :UInt16;
  union {
    refusal :group {
      reason @1 :Text;
      badInput @2 :Bool;
    }
    hello :group {
      name @3 :Text;
      devices @4 :List(Device);
      generator @5 :Int32;
    }
    welcome @6 :Void;
    heartbeat @7 :Void;
    rejoin @8 :Void;
    goodbye @9 :Void;
    farewell :group {
      closing @10 :Bool;
    }
    pull :group {
      device @11 :UInt32;
      slots @12 :UInt32;
    }
    lease :group {
      id @13 :UInt64;
      device @14 :UInt32;
      trial @15 :Trial;
    }
    withdraw :group {
      lease @16 :UInt64;
    }
    report :group {
      lease @17 :UInt64;
      measurements @18 :List(Common.Measurement);
    }
    submit @19 :Job;
    cancel @20 :Void;
    progress :group {
      standings @21 :List(Standing);
      note @22 :Text;
    }
    finished :group {
      answers @23 :List(Answer);
    }
  }
}
