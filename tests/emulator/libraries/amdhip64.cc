// libamdhip64.so
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include <cstdio>

#include "tests/emulator/core/device.h"

using namespace tuneyard::emulator;

namespace {

thread_local size_t current = 0;

Device* device_at(size_t ordinal) {
  const auto& devices = devices_of(Maker::Amd);
  return ordinal < devices.size() ? devices[ordinal].get() : nullptr;
}

// HIP has no error of its own for a misaligned address.
template <typename Method, typename... Arguments>
hipError_t on_current(Method method, Arguments... arguments) {
  Device* device = device_at(current);
  if (device == nullptr) return hipErrorNoDevice;
  const auto lock = lock_driver();
  const Status status = (device->*method)(arguments...);
  return status == Status::MisalignedAddress ? hipErrorLaunchFailure
                                             : static_cast<hipError_t>(status);
}

template <typename To, typename From>
To as(From handle) {
  return reinterpret_cast<To>(handle);
}

}  // namespace

const char* hipGetErrorName(hipError_t error) { return describe(static_cast<Status>(error)); }

hipError_t hipRuntimeGetVersion(int* version) {
  *version = static_cast<int>(control_number("driver_version", 60'342'134));
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int* count) {
  *count = static_cast<int>(devices_of(Maker::Amd).size());
  return *count > 0 ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  const Device* device = device_at(ordinal);
  if (device == nullptr) return hipErrorInvalidDevice;
  const Model& model = device->card().model;
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "%s", model.name);
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", model.architecture);
  properties->warpSize = model.warp;
  properties->maxThreadsPerBlock = 1024;
  properties->sharedMemPerBlock = model.shared_bytes;
  properties->multiProcessorCount = model.multiprocessors;
  properties->l2CacheSize = model.cache_bytes;
  return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char* bus, int size, int ordinal) {
  const Device* device = device_at(ordinal);
  if (device == nullptr) return hipErrorInvalidDevice;
  std::snprintf(bus, size, "%s", device->card().bus.c_str());
  return hipSuccess;
}

hipError_t hipGetDevice(int* ordinal) {
  *ordinal = static_cast<int>(current);
  return hipSuccess;
}

hipError_t hipSetDevice(int ordinal) {
  if (device_at(ordinal) == nullptr) return hipErrorInvalidDevice;
  current = ordinal;
  return hipSuccess;
}

hipError_t hipMalloc(void** address, size_t bytes) {
  return on_current(&Device::allocate, address, bytes);
}
hipError_t hipFree(void* address) { return on_current(&Device::free, address); }

// HIP 7 made the source const, so this cannot be declared as the header has it.
extern "C" hipError_t upload(hipDeviceptr_t to, const void* from, size_t bytes,
                             hipStream_t stream) __asm__("hipMemcpyHtoDAsync");
hipError_t upload(hipDeviceptr_t to, const void* from, size_t bytes, hipStream_t stream) {
  return on_current(&Device::upload, to, from, bytes, as<Stream*>(stream));
}

hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  return on_current(&Device::download, to, from, bytes, as<Stream*>(stream));
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes,
                              hipStream_t stream) {
  return on_current(&Device::copy, to, from, bytes, as<Stream*>(stream));
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t bytes,
                            hipStream_t stream) {
  return on_current(&Device::fill, to, value, bytes, as<Stream*>(stream));
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  return on_current(&Device::set_words, to, value, count, as<Stream*>(stream));
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return on_current(&Device::load, as<Module**>(module), image);
}

hipError_t hipModuleUnload(hipModule_t module) {
  return on_current(&Device::unload, as<Module*>(module));
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* bytes, hipModule_t module,
                              const char* name) {
  return on_current(&Device::variable, address, bytes, as<Module*>(module), name);
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return on_current(&Device::kernel, as<Kernel**>(function), as<Module*>(module), name);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void** arguments, void** /*extra*/) {
  return on_current(&Device::launch, as<Kernel*>(function), Dimensions{grid_x, grid_y, grid_z},
                    Dimensions{block_x, block_y, block_z}, shared_bytes, as<Stream*>(stream),
                    arguments);
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned /*flags*/) {
  *stream = as<hipStream_t>(new Stream{device_at(current)});
  return on_current(&Device::health);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  delete as<Stream*>(stream);
  return on_current(&Device::health);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  bool answer = false;
  const hipError_t outcome = on_current(&Device::is_capturing, as<Stream*>(stream), &answer);
  *status = answer ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return outcome;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return on_current(&Device::synchronize, as<Stream*>(stream));
}

hipError_t hipDeviceSynchronize() { return on_current(&Device::synchronize, nullptr); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  return on_current(&Device::queue_behind, as<Stream*>(stream), as<Event*>(event));
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return on_current(&Device::begin_capture, as<Stream*>(stream),
                    mode == hipStreamCaptureModeRelaxed);
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return on_current(&Device::end_capture, as<Stream*>(stream), as<Graph**>(graph));
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* ready, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  *ready = as<hipGraphExec_t>(new Graph(*as<Graph*>(graph)));
  return on_current(&Device::health);
}

hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t stream) {
  return on_current(&Device::replay, as<Graph*>(graph), as<Stream*>(stream));
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  delete as<Graph*>(graph);
  return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t graph) {
  return hipGraphDestroy(as<hipGraph_t>(graph));
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) {
  *event = as<hipEvent_t>(new Event);
  return on_current(&Device::health);
}

hipError_t hipEventDestroy(hipEvent_t event) {
  delete as<Event*>(event);
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return on_current(&Device::record, as<Event*>(event), as<Stream*>(stream));
}

hipError_t hipEventQuery(hipEvent_t event) { return on_current(&Device::query, as<Event*>(event)); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return on_current(&Device::elapsed, milliseconds, as<Event*>(start), as<Event*>(end));
}

// Only Triton's launcher calls the rest.

const char* hipGetErrorString(hipError_t error) { return hipGetErrorName(error); }

hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }

hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, unsigned /*count*/,
                               hipJitOption* /*options*/, void** /*values*/) {
  return hipModuleLoadData(module, image);
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute which, hipFunction_t function) {
  *value =
      which == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? as<Kernel*>(function)->most_threads : 0;
  return on_current(&Device::health);
}

hipError_t hipPointerGetAttribute(void* value, hipPointer_attribute which, hipDeviceptr_t address) {
  if (which != HIP_POINTER_ATTRIBUTE_DEVICE_POINTER) return hipErrorInvalidValue;
  *static_cast<hipDeviceptr_t*>(value) = address;
  return hipSuccess;
}

// Older headers lack it. What is not emulated is found all the same, and fails when it is called.
extern "C" hipError_t look_up(const char* name, void** function) __asm__("hipGetProcAddress");
hipError_t look_up(const char* name, void** function) {
  Dl_info place{};
  dladdr(as<void*>(&device_at), &place);
  *function = dlsym(dlopen(place.dli_fname, RTLD_NOW | RTLD_NOLOAD), name);
  if (*function == nullptr) *function = as<void*>(+[] { return hipErrorNotSupported; });
  return hipSuccess;
}
