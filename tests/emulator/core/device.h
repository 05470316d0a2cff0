// One emulated GPU, as a driver sees it.
//
// Work is done at once, but on a clock of its own: each call takes the host some time, and a kernel
// starts when it has been launched and the one before has ended. So events see launch delays, and
// faults show late, as they do on a real device.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "tests/emulator/core/device_memory.h"
#include "tests/emulator/core/grid.h"
#include "tests/emulator/core/machine.h"
#include "tests/emulator/core/status.h"
#include "tests/emulator/core/triton_image.h"

namespace tuneyard::emulator {

struct Module;

struct Kernel {
  std::string name;
  void (*entry)(void**) = nullptr;
  int most_threads = 1024;
  int most_shared_bytes = 0;
  const Module* module = nullptr;
  std::vector<int> argument_bytes;
};

struct Module {
  int file = -1;
  void* library = nullptr;
  std::map<std::string, Kernel> kernels;
  std::map<std::string, std::pair<void*, size_t>> variables;
  std::span<char> statics;
  std::optional<TritonImage> triton;  ///< Instead of the library.
};

struct Event {
  std::optional<double> time;
  uint64_t record = 0;  ///< Its latest, among all of its device's.
};

class Device;

using Graph = std::vector<std::function<void()>>;

/// Work on all of them is done in the order in which it comes. Null is the default one.
struct Stream {
  const Device* device = nullptr;
  std::unique_ptr<Graph> capture;  ///< While there is one, work goes into it instead.
  bool allows_allocations = false;
};

class Device {
 public:
  Device(Maker maker, Card card) : maker_(maker), card_(std::move(card)) {}

  const Card& card() const { return card_; }
  /// Success, unless a fault has come to light.
  Status health() const { return is_broken_ ? fault_->status : Status::Success; }

  Status allocate(void** address, size_t bytes);
  Status free(void* address);
  /// These three are on the host's side of a stream, and cannot be captured.
  Status upload(void* to, const void* from, size_t bytes, Stream* stream);
  Status download(void* to, const void* from, size_t bytes, Stream* stream);
  Status synchronize(Stream* stream);

  Status copy(void* to, const void* from, size_t bytes, Stream* stream);
  Status fill(void* to, unsigned char value, size_t bytes, Stream* stream);
  Status set_words(void* to, unsigned value, size_t count, Stream* stream);

  Status load(Module** module, const void* image);
  Status unload(Module* module);
  Status variable(void** address, size_t* bytes, Module* module, const char* name);
  Status kernel(Kernel** found, Module* module, const char* name);
  Status allow_shared_memory(Kernel* kernel, int bytes) const;
  Status launch(Kernel* kernel, Dimensions grid, Dimensions block, unsigned shared_bytes,
                Stream* stream, void** arguments);

  Status is_capturing(const Stream* stream, bool* answer) const;
  /// Unless it `is_relaxed`, nothing may be allocated or freed meanwhile.
  Status begin_capture(Stream* stream, bool is_relaxed);
  Status end_capture(Stream* stream, Graph** graph);
  Status replay(const Graph* graph, Stream* stream);

  Status record(Event* event, const Stream* stream);
  Status queue_behind(Stream* stream, const Event* event);
  Status query(const Event* event) const;
  Status elapsed(float* milliseconds, const Event* start, const Event* end) const;

 private:
  /// Refuses another device's stream. Else it notes its use, and does or captures `work`.
  Status queue(Stream* stream, const std::string& what, std::function<void()> work);
  Status write(void* to, size_t bytes, Stream* stream, const std::string& what,
               std::function<void()> action);
  Status transfer(void* to, const void* from, const void* on_device, size_t bytes, Stream* stream);
  void note_order(const Stream* stream, const std::string& what) const;
  void run(const Kernel& kernel, const Launch& launch);
  void interpret(const Kernel& kernel, const Launch& launch);

  Maker maker_;
  Card card_;
  DeviceMemory memory_;
  std::map<Module*, std::unique_ptr<Module>> modules_;
  std::optional<Fault> fault_;
  bool is_broken_ = false;
  int strict_captures_ = 0;
  uint64_t launches_ = 0;
  uint64_t records_ = 0;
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
