#pragma once

#include <string>

namespace tuneyard::emulator {

/// Numbered as both vendors number them.
enum class Status {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidHandle = 400,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  MisalignedAddress = 716,
  LaunchFailed = 719,  ///< For what a real GPU would let pass with a wrong result, too.
  NotWhileCapturing = 900,
};

/// What ends a kernel. The device then refuses everything.
struct Fault {
  Status status = Status::LaunchFailed;
  std::string detail;
};

}  // namespace tuneyard::emulator
