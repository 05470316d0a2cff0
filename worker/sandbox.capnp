# What a worker asks of its sandbox. Both are the same program, so there is no version.
@0x89ab3a0644aec442;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("tuneyard::wire");
using Common = import "../protocol/common.capnp";

struct SandboxRequest {
  step @0 :UInt8;
  workload @1 :Common.Workload;
  timing @2 :Common.Timing;
  seed @3 :UInt64;
  files @4 :List(Common.Field);
  inputs @5 :UInt8;
  samples @6 :Int32;
  seconds @7 :Float64;
  backend @8 :Text;
  ordinal @9 :Int32;
  options @10 :List(Common.Option);
  plan @11 :Text;
  rotatesOutputs @12 :Bool;
}
