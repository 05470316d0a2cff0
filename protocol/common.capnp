# What messages and stored records have in common. Stores hold these, so fields may be added, but
# never removed, renumbered or given another meaning.
@0xd9a8e3033326115f;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("tuneyard::wire");

struct Field {
  name @0 :Text;
  value @1 :Text;
}

struct Option {
  name @0 :Text;
  union {
    flag @1 :Bool;
    number @2 :Int64;
    word @3 :Text;
  }
}

struct HardwareClass {
  backend @0 :Text;
  capability @1 :List(Field);
  speed @2 :List(Field);
}

struct Workload {
  struct Size {
    name @0 :Text;
    value @1 :Int64;
  }
  struct Strides {
    name @0 :Text;
    values @1 :List(Int64);
  }
  sourceName @0 :Text;
  source @1 :Data;
  entry @2 :Text;
  sizes @3 :List(Size);
  scalars @4 :List(Field);
  values @5 :List(Field);
  strides @6 :List(Strides);
}

enum Timing {
  warm @0;
  cold @1;
}

enum Failure {
  none @0;
  compileError @1;
  compileTimeout @2;
  crash @3;
  timeout @4;
  outOfMemory @5;
  wrongResult @6;
  tooSlow @7;
  disturbed @8;
  badWorkload @9;
  workerLost @10;
  deviceError @11;
  spills @12;
  duplicate @13;
}

struct Measurement {
  failure @0 :Failure;
  detail @1 :Text;
  samples @2 :List(Float64);  # Seconds for one call.
}

struct Winner {
  options @0 :List(Option);
  # Times are in seconds, and 0 where they were not measured.
  seconds @1 :Float64;
  confirmed @2 :Bool;
  defaultSeconds @3 :Float64;
  naiveSeconds @4 :Float64;
  naiveCutOff @5 :Bool;
}
