#include "tests/emulator/core/triton_interpreter.h"

#include <dlfcn.h>

#include <cstring>
#include <map>

#include "ir/functions.h"
#include "support/clock.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/process.h"

/// For the interpreter's libdevice: the language's function of that name, on `count` rows of four
/// arguments. False if there is none.
extern "C" bool emulated_function_of_rows(const char* name, int64_t count, const double* rows,
                                          double* results) {
  const auto id = tuneyard::function_named(name);
  for (int64_t i = 0; id && i < count; ++i, rows += 4) {
    results[i] = static_cast<double>(
        tuneyard::functions()[*id].reference({rows[0], rows[1], rows[2], rows[3]}));
  }
  return id.has_value();
}

namespace tuneyard::emulator {
namespace {

constexpr double kInterpreterSeconds = 600;

/// The child ends when this is closed. Unless it is detached, it ends with the first launch's
/// thread.
Descriptor start_interpreter() {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(&start_interpreter), &place);
  auto [ours, theirs] = make_socket_pair();
  const Process child({.arguments = {"python3", INTERPRETER_SCRIPT, place.dli_fname},
                       .environment = {"TUNEYARD_AUTOTUNE=", "OPENBLAS_NUM_THREADS=1"},
                       .channel = theirs.get(),
                       .detached = true});
  theirs = {};
  receive_frame(ours.get(), 0, monotonic_seconds() + kInterpreterSeconds);
  return std::move(ours);
}

const Descriptor& interpreter_channel() {
  static const Descriptor channel = start_interpreter();
  return channel;
}

}  // namespace

void await_interpreter() { interpreter_channel(); }

// Once it has sent an empty frame, the child gets frames with the source, the launch, its arguments
// and each allocation. It answers with a fault or nothing, and then with each allocation.
std::optional<Fault> interpret_triton(const TritonImage& image, const Launch& launch,
                                      const DeviceMemory& memory) {
  if (image.source.empty())
    return Fault{Status::LaunchFailed, "this kernel was not compiled by triton_tools/python.py"};
  std::vector<std::string> values;
  std::map<const char*, std::span<char>> allocations;
  for (const int bytes : image.parameter_bytes) {
    const std::string& value =
        values.emplace_back(static_cast<const char*>(launch.arguments[values.size()]), bytes);
    // A tensor map starts with its address too.
    uintptr_t address = 0;
    std::memcpy(&address, value.data(), std::min(sizeof address, value.size()));
    const std::span<char> found = memory.allocation_at(reinterpret_cast<void*>(address));
    if (!found.empty()) allocations[found.data()] = found;
  }
  std::string words = fmt::format("{} {}", image.name, launch.grid.count());
  for (const auto& [start, bytes] : allocations)
    words += fmt::format(" {}", reinterpret_cast<uintptr_t>(start));

  const Descriptor& channel = interpreter_channel();
  const DeviceMemory::Access access(memory);
  for (const std::string& frame : {image.source, words, in_hexadecimal(values)})
    send_frame(channel.get(), frame);
  for (const auto& [start, bytes] : allocations) send_frame(channel.get(), {start, bytes.size()});
  const auto receive = [&channel, deadline = monotonic_seconds() + kInterpreterSeconds] {
    return receive_frame(channel.get(), INT32_MAX, deadline);
  };
  Fault gone{Status::LaunchFailed, "Triton's interpreter has ended; it needs NumPy"};
  const std::optional<std::string> problem = receive();
  if (!problem) return gone;
  if (!problem->empty()) {
    return Fault{
        problem->starts_with("IllegalAddress") ? Status::IllegalAddress : Status::LaunchFailed,
        *problem};
  }
  for (const auto& [start, bytes] : allocations) {
    const std::optional<std::string> written = receive();
    if (!written) return gone;
    written->copy(bytes.data(), bytes.size());
  }
  return std::nullopt;
}

}  // namespace tuneyard::emulator
