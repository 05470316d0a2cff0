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
}

struct TrialRecord {
  options @0 :List(Common.Option);
  measurement @1 :Common.Measurement;
  confirmation @2 :Bool;
  unixMilliseconds @3 :Int64;
  yardstickSeconds @4 :Float64;
}
