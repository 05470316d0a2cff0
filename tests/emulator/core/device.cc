#include "tests/emulator/core/device.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>

#include "support/clock.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "tests/emulator/core/triton_interpreter.h"

namespace tuneyard::emulator {
namespace {

constexpr double kCyclesPerSecond = 1e9;
constexpr int kSharedWithoutAsking = 48 * 1024;

Fault latest_fault{Status::Success};

double processor_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

}  // namespace

Status Device::allocate(void** address, size_t bytes) {
  if (is_broken_) return health();
  if (strict_captures_ > 0) return Status::NotWhileCapturing;
  if (bytes == 0) return Status::InvalidValue;
  *address = memory_.allocate(bytes);
  return *address != nullptr ? Status::Success : Status::OutOfMemory;
}

Status Device::free(void* address) {
  if (strict_captures_ > 0) return Status::NotWhileCapturing;
  return memory_.free(address) ? health() : Status::InvalidValue;
}

void Device::note_order(const Stream* stream, const std::string& what) const {
  note_in_control("order",
                  fmt::format("{} {} {}", card_.slot, reinterpret_cast<uintptr_t>(stream), what));
}

Status Device::queue(Stream* stream, const std::string& what, std::function<void()> work) {
  if (stream != nullptr && stream->device != this) return Status::InvalidHandle;
  if (is_broken_) return health();
  note_in_control("queued",
                  fmt::format("{} {} {}", card_.slot, reinterpret_cast<uintptr_t>(stream), what));
  note_in_control("threads", std::to_string(gettid()));
  if (stream != nullptr && stream->capture) {
    stream->capture->push_back(std::move(work));
  } else {
    host_time_ += control_number("launch_delay", 5e-6);
    work();
  }
  return Status::Success;
}

Status Device::transfer(void* to, const void* from, const void* on_device, size_t bytes,
                        Stream* stream) {
  if (const Status status = synchronize(stream); status != Status::Success) return status;
  if (!memory_.holds(on_device, bytes)) return Status::InvalidValue;
  note_in_control("transfers", std::to_string(bytes));
  const DeviceMemory::Access access(memory_);
  std::memcpy(to, from, bytes);
  return Status::Success;
}

Status Device::upload(void* to, const void* from, size_t bytes, Stream* stream) {
  note_order(stream, fmt::format("upload {} {}", reinterpret_cast<uintptr_t>(to), bytes));
  return transfer(to, from, to, bytes, stream);
}

Status Device::download(void* to, const void* from, size_t bytes, Stream* stream) {
  return transfer(to, from, from, bytes, stream);
}

Status Device::write(void* to, size_t bytes, Stream* stream, const std::string& what,
                     std::function<void()> action) {
  if (!memory_.holds(to, bytes)) return Status::InvalidValue;
  return queue(stream, what, [=, this, action = std::move(action)] {
    // A graph can outlive its memory.
    if (!memory_.holds(to, bytes)) fault_ = {Status::IllegalAddress, "a write to freed memory"};
    if (fault_) return;
    const DeviceMemory::Access access(memory_);
    action();
  });
}

Status Device::copy(void* to, const void* from, size_t bytes, Stream* stream) {
  if (!memory_.holds(from, bytes)) return Status::InvalidValue;
  return write(to, bytes, stream, "copy", [=] { std::memcpy(to, from, bytes); });
}

Status Device::fill(void* to, unsigned char value, size_t bytes, Stream* stream) {
  card_has_worked() = true;
  return write(to, bytes, stream, "fill", [=] { std::memset(to, value, bytes); });
}

Status Device::set_words(void* to, unsigned value, size_t count, Stream* stream) {
  return write(to, count * sizeof value, stream, "words",
               [=] { std::fill_n(static_cast<unsigned*>(to), count, value); });
}

Status Device::is_capturing(const Stream* stream, bool* answer) const {
  *answer = stream != nullptr && stream->capture;
  return stream != nullptr && stream->device != this ? Status::InvalidHandle : health();
}

Status Device::begin_capture(Stream* stream, bool is_relaxed) {
  if (stream == nullptr || stream->capture) return Status::NotWhileCapturing;
  stream->capture = std::make_unique<Graph>();
  stream->allows_allocations = is_relaxed;
  if (!is_relaxed) ++strict_captures_;
  return health();
}

Status Device::end_capture(Stream* stream, Graph** graph) {
  if (stream == nullptr || !stream->capture) return Status::InvalidValue;
  *graph = stream->capture.release();
  if (!stream->allows_allocations) --strict_captures_;
  return health();
}

Status Device::replay(const Graph* graph, Stream* stream) {
  return queue(stream, "graph", [all = *graph] {
    for (const auto& work : all) work();
  });
}

Status Device::load(Module** module, const void* image) {
  if (is_broken_) return health();
  if (auto triton = TritonImage::read(static_cast<const char*>(image))) {
    if (triton->maker != maker_) return Status::NoBinaryForGpu;
    if (!triton->source.empty()) await_interpreter();
    auto real = std::make_unique<Module>(Module{.triton = std::move(triton)});
    *module = real.get();
    modules_[*module] = std::move(real);
    return Status::Success;
  }
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return Status::InvalidImage;
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  auto loaded = std::make_unique<Module>();
  // The file stays open, so that no two modules have the same path.
  loaded->file = memfd_create("emulated module", MFD_CLOEXEC);
  write_all(loaded->file, {static_cast<const char*>(image),
                           header.e_shoff + size_t{header.e_shnum} * header.e_shentsize});
  loaded->library = dlopen(fmt::format("/proc/self/fd/{}", loaded->file).c_str(), RTLD_NOW);
  const auto* built_for =
      loaded->library != nullptr
          ? static_cast<const char*>(dlsym(loaded->library, "emulated_architecture"))
          : nullptr;
  if (built_for != nullptr) {
    auto* const* ends = static_cast<char* const*>(dlsym(loaded->library, "emulated_statics"));
    loaded->statics = {ends[0], ends[1]};
  }
  *module = loaded.get();
  modules_[*module] = std::move(loaded);
  if (built_for != nullptr && std::string_view(card_.model.architecture).starts_with(built_for))
    return Status::Success;
  unload(*module);
  return built_for == nullptr ? Status::InvalidImage : Status::NoBinaryForGpu;
}

Status Device::unload(Module* module) {
  if (!modules_.contains(module)) return Status::InvalidHandle;
  for (const auto& [name, variable] : module->variables) memory_.free(variable.first);
  if (module->library != nullptr) dlclose(module->library);
  if (module->file >= 0) close(module->file);
  modules_.erase(module);
  return health();
}

Status Device::variable(void** address, size_t* bytes, Module* module, const char* name) {
  if (!modules_.contains(module)) return Status::InvalidHandle;
  if (!module->variables.contains(name)) {
    const void* value = dlsym(module->library, name);
    Dl_info place{};
    void* symbol = nullptr;
    if (value == nullptr || dladdr1(value, &place, &symbol, RTLD_DL_SYMENT) == 0)
      return Status::NotFound;
    const size_t size = static_cast<const Elf64_Sym*>(symbol)->st_size;
    if (const Status status = allocate(address, size); status != Status::Success) return status;
    module->variables[name] = {*address, size};
    upload(*address, value, size, nullptr);
  }
  std::tie(*address, *bytes) = module->variables[name];
  return health();
}

Status Device::kernel(Kernel** found, Module* module, const char* name) {
  if (!modules_.contains(module)) return Status::InvalidHandle;
  if (const auto& triton = module->triton) {
    if (triton->name != name) return Status::NotFound;
    const int shared = maker_ == Maker::Nvidia ? kSharedWithoutAsking : card_.model.shared_bytes;
    const Kernel real{name, nullptr, triton->threads, shared, module, triton->parameter_bytes};
    *found = &module->kernels.try_emplace(name, real).first->second;
    return health();
  }
  const auto part = [&](std::string_view kernel, std::string_view suffix) {
    return dlsym(module->library, fmt::format("{}_{}", kernel, suffix).c_str());
  };
  const auto* own = static_cast<void* const*>(part("emulated_template", "address"));
  const std::string stem =
      own != nullptr && *own == dlsym(module->library, name) ? "emulated_template" : name;
  void* entry = part(stem, "entry");
  if (entry == nullptr) return Status::NotFound;
  // Static shared memory counts towards what a kernel has without asking.
  const auto declared = static_cast<int>(module->statics.size());
  Kernel kernel{name, reinterpret_cast<void (*)(void**)>(entry),
                *static_cast<const int*>(part(stem, "bounds")),
                maker_ == Maker::Nvidia ? std::max(kSharedWithoutAsking - declared, 0)
                                        : card_.model.shared_bytes,
                module};
  const auto* sizes = reinterpret_cast<const int* (*)()>(part(stem, "sizes"))();
  for (; *sizes > 0; ++sizes) kernel.argument_bytes.push_back(*sizes);
  *found = &module->kernels.try_emplace(name, kernel).first->second;
  return health();
}

Status Device::allow_shared_memory(Kernel* kernel, int bytes) const {
  if (bytes > card_.model.shared_bytes) return Status::InvalidValue;
  kernel->most_shared_bytes = bytes;
  return health();
}

Status Device::launch(Kernel* kernel, Dimensions grid, Dimensions block, unsigned shared_bytes,
                      Stream* stream, void** arguments) {
  const uint64_t most_blocks =
      maker_ == Maker::Nvidia ? INT32_MAX : UINT32_MAX / std::max(block.x, 1U);
  if (grid.count() == 0 || grid.x > most_blocks || std::max(grid.y, grid.z) > UINT16_MAX ||
      block.count() == 0 || block.count() > kernel->most_threads ||
      shared_bytes > static_cast<unsigned>(kernel->most_shared_bytes))
    return Status::InvalidValue;
  if (kernel->module->triton && block.count() != kernel->most_threads) return Status::InvalidValue;
  // The driver copies the arguments' values, so a graph has them as they were.
  std::vector<std::string> values;
  values.reserve(kernel->argument_bytes.size());
  for (const int bytes : kernel->argument_bytes)
    values.emplace_back(static_cast<const char*>(*arguments++), bytes);
  if (kernel->module->triton) {
    note_in_control(
        "parameters",
        fmt::format("{} grid {} {} {} block {} {} {} shared {} {}", kernel->name, grid.x, grid.y,
                    grid.z, block.x, block.y, block.z, shared_bytes, in_hexadecimal(values)));
  }
  note_order(stream, "launch " + in_hexadecimal(values));
  return queue(stream, kernel->name, [=, this]() mutable {
    std::vector<void*> places(values.size());
    for (size_t i = 0; i < places.size(); ++i) places[i] = values[i].data();
    run(*kernel, {kernel->entry, places.data(), grid, block, card_.model.warp, shared_bytes,
                  ++launches_, kernel->module->statics});
  });
}

void Device::run(const Kernel& kernel, const Launch& launch) {
  note_in_control("launches", fmt::format("{} {}", card_.slot, kernel.name));
  if (kernel.name.starts_with("tuneyard_kernel") && take_control("sticky_error"))
    fault_ = {Status::IllegalAddress, "an error that a test asked for"};
  if (fault_) return;
  if (kernel.module->triton) return interpret(kernel, launch);

  // The kernel reads the library's own copy of a variable.
  for (const auto& [name, variable] : kernel.module->variables) {
    if (name.starts_with("tuneyard_")) continue;
    const DeviceMemory::Access access(memory_);
    std::memcpy(dlsym(kernel.module->library, name.c_str()), variable.first, variable.second);
  }
  const double start = processor_seconds();
  const Outcome outcome = run_grid(launch, memory_);
  fault_ = outcome.fault;
  device_time_ =
      std::max(device_time_, host_time_) +
      (outcome.cycles > 0 ? static_cast<double>(outcome.cycles) / kCyclesPerSecond
                          : control_number("kernel_seconds", processor_seconds() - start));
}

void Device::interpret(const Kernel& kernel, const Launch& launch) {
  const double start = monotonic_seconds();
  fault_ = interpret_triton(*kernel.module->triton, launch, memory_);
  const double usual = control_number("kernel_seconds", monotonic_seconds() - start);
  device_time_ = std::max(device_time_, host_time_) + control_number("triton_seconds", usual);
}

Status Device::synchronize(Stream* stream) {
  if (strict_captures_ > 0 || (stream != nullptr && stream->capture))
    return Status::NotWhileCapturing;
  note_in_control("queued", fmt::format("{} wait", card_.slot));
  note_order(stream, "finish");
  host_time_ = device_time_ = std::max(host_time_, device_time_);
  is_broken_ = fault_.has_value();
  if (is_broken_) latest_fault = *fault_;
  return health();
}

Status Device::queue_behind(Stream* stream, const Event* event) {
  note_order(stream, fmt::format("await {}", event->record));
  return queue(stream, "event", [] {});
}

Status Device::record(Event* event, const Stream* stream) {
  note_order(stream, fmt::format("record {}", event->record = ++records_));
  event->time = device_time_ = std::max(device_time_, host_time_);
  return health();
}

Status Device::query(const Event* event) const {
  return !is_broken_ && event->time > host_time_ ? Status::NotReady : health();
}

Status Device::elapsed(float* milliseconds, const Event* start, const Event* end) const {
  if (!start->time || !end->time) return Status::InvalidHandle;
  *milliseconds = static_cast<float>((*end->time - *start->time) * 1e3);
  return query(end);
}

std::unique_lock<std::mutex> lock_driver() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

const std::vector<std::unique_ptr<Device>>& devices_of(Maker maker) {
  const auto make = [](Maker of) {
    std::vector<std::unique_ptr<Device>> devices;
    for (Card& card : visible_cards(of))
      devices.push_back(std::make_unique<Device>(of, std::move(card)));
    return devices;
  };
  static const std::array all{make(Maker::Nvidia), make(Maker::Amd)};
  return all.at(static_cast<size_t>(maker));
}

const char* describe(Status status) {
  if (status == latest_fault.status) return latest_fault.detail.c_str();
  return status == Status::InvalidValue ? "invalid argument" : "the emulated driver refused";
}

}  // namespace tuneyard::emulator
