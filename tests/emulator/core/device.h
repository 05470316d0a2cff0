// One emulated GPU, as a driver sees it.
//
// Work is done at once, but on a clock of its own: each call takes the host some time, and a kernel
// starts when it has been launched and the one before has ended. So events see launch delays, and
// faults show late, as they do on a real device.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "tests/emulator/core/device_memory.h"
#include "tests/emulator/core/grid.h"
#include "tests/emulator/core/machine.h"
#include "tests/emulator/core/status.h"

namespace tuneyard::emulator {

struct Module;

struct Kernel {
  std::string name;
  void (*entry)(void**) = nullptr;
  int most_threads = 1024;
  int most_shared_bytes = 0;
  const Module* module = nullptr;
};

struct Module {
  int file = -1;
  void* library = nullptr;
  std::map<std::string, Kernel> kernels;
  std::map<std::string, std::pair<void*, size_t>> variables;
  std::span<char> statics;
};

struct Event {
  std::optional<double> time;
};

class Device;

/// Work on all of them is done in the order in which it comes. Null is the default one.
struct Stream {
  const Device* device = nullptr;
};

class Device {
 public:
  Device(Maker maker, Card card) : maker_(maker), card_(std::move(card)) {}

  const Card& card() const { return card_; }
  /// Success, unless a fault has come to light.
  Status health() const { return is_broken_ ? fault_->status : Status::Success; }

  Status allocate(void** address, size_t bytes);
  Status free(void* address);
  Status upload(void* to, const void* from, size_t bytes);
  Status download(void* to, const void* from, size_t bytes);
  Status fill(void* to, unsigned char value, size_t bytes);

  Status set_words(void* to, unsigned value, size_t count, const Stream* stream);

  Status load(Module** module, const void* image);
  Status unload(Module* module);
  Status variable(void** address, size_t* bytes, Module* module, const char* name);
  Status kernel(Kernel** found, Module* module, const char* name);
  Status allow_shared_memory(Kernel* kernel, int bytes) const;
  Status launch(Kernel* kernel, Dimensions grid, Dimensions block, unsigned shared_bytes,
                const Stream* stream, void** arguments);
  Status synchronize();
  Status is_capturing(const Stream* stream, bool* answer) const;

  Status record(Event* event);
  Status query(const Event* event) const;
  Status elapsed(float* milliseconds, const Event* start, const Event* end) const;

 private:
  /// Refuses another device's stream, and else notes its use.
  Status queue(const Stream* stream, const std::string& what) const;
  template <typename Copy>
  Status copy(const void* on_device, size_t bytes, Copy action);

  Maker maker_;
  Card card_;
  DeviceMemory memory_;
  std::map<Module*, std::unique_ptr<Module>> modules_;
  std::optional<Fault> fault_;
  bool is_broken_ = false;
  uint64_t launches_ = 0;
  double host_time_ = 0;
  double device_time_ = 0;
};

/// Held during each call of a driver, which may come from any thread.
std::unique_lock<std::mutex> lock_driver();

/// The visible ones. They last as long as the process.
const std::vector<std::unique_ptr<Device>>& devices_of(Maker maker);

/// What went wrong in the latest kernel that faulted, or a general word for `status`.
const char* describe(Status status);

}  // namespace tuneyard::emulator
