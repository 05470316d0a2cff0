// libcuda.so.1
#include <cuda.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/emulator/core/device.h"

using namespace tuneyard::emulator;

namespace {

bool is_started = false;
thread_local Device* current = nullptr;

CUresult result(Status status) { return static_cast<CUresult>(status); }

template <typename Action>
CUresult on_device(int ordinal, Action action) {
  if (!is_started) return CUDA_ERROR_NOT_INITIALIZED;
  const auto& devices = devices_of(Maker::Nvidia);
  if (static_cast<size_t>(ordinal) >= devices.size()) return CUDA_ERROR_INVALID_DEVICE;
  action(*devices[ordinal]);
  return CUDA_SUCCESS;
}

template <typename Method, typename... Arguments>
CUresult in_context(Method method, Arguments... arguments) {
  const auto lock = lock_driver();
  return current != nullptr ? result((current->*method)(arguments...)) : CUDA_ERROR_INVALID_CONTEXT;
}

template <typename To, typename From>
To as(From handle) {
  return reinterpret_cast<To>(handle);
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  if (control("broken_driver")) return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  is_started = !devices_of(Maker::Nvidia).empty();
  return is_started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(control_number("driver_version", 13000));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
    case CUDA_ERROR_ILLEGAL_ADDRESS: *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; break;
    case CUDA_ERROR_MISALIGNED_ADDRESS: *name = "CUDA_ERROR_MISALIGNED_ADDRESS"; break;
    case CUDA_ERROR_LAUNCH_FAILED: *name = "CUDA_ERROR_LAUNCH_FAILED"; break;
    case CUDA_ERROR_INVALID_VALUE: *name = "CUDA_ERROR_INVALID_VALUE"; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = describe(static_cast<Status>(error));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return on_device(0,
                   [&](Device&) { *count = static_cast<int>(devices_of(Maker::Nvidia).size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return on_device(ordinal, [&](Device&) { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice ordinal) {
  return on_device(
      ordinal, [&](Device& device) { std::snprintf(name, size, "%s", device.card().model.name); });
}

CUresult cuDeviceGetPCIBusId(char* bus, int size, CUdevice ordinal) {
  return on_device(
      ordinal, [&](Device& device) { std::snprintf(bus, size, "%s", device.card().bus.c_str()); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice ordinal) {
  return on_device(ordinal, [&](Device& device) {
    *uuid = {};
    std::snprintf(uuid->bytes, sizeof uuid->bytes, "emulated %d", device.card().slot % 100);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice ordinal) {
  *value = -1;
  const CUresult found = on_device(ordinal, [&](Device& device) {
    const Model& model = device.card().model;
    const auto capability = static_cast<int>(std::strtol(model.architecture + 3, nullptr, 10));
    switch (which) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = capability / 10; break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = capability % 10; break;
      case CU_DEVICE_ATTRIBUTE_WARP_SIZE: *value = model.warp; break;
      case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = 1024; break;
      case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        *value = model.shared_bytes;
        break;
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = model.multiprocessors; break;
      case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = model.cache_bytes; break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
        *value = control("owner") ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : CU_COMPUTEMODE_DEFAULT;
        break;
      default: break;
    }
  });
  return found == CUDA_SUCCESS && *value < 0 ? CUDA_ERROR_INVALID_VALUE : found;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice ordinal) {
  if (control_number("owner", getpid()) != getpid()) return CUDA_ERROR_DEVICE_UNAVAILABLE;
  return on_device(ordinal, [&](Device& device) { *context = as<CUcontext>(&device); });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return on_device(ordinal, [](Device&) {});
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = as<CUcontext>(current);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = as<Device*>(context);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return in_context(&Device::allocate, as<void**>(address), bytes);
}

// Triton's launcher asks, and a test of its arguments has no memory behind them.
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  if (which != CU_POINTER_ATTRIBUTE_DEVICE_POINTER) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<CUdeviceptr*>(value) = address;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) { return in_context(&Device::free, as<void*>(address)); }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return in_context(&Device::upload, as<void*>(to), from, bytes, as<Stream*>(stream));
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context(&Device::download, to, as<void*>(from), bytes, as<Stream*>(stream));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context(&Device::copy, as<void*>(to), as<void*>(from), bytes, as<Stream*>(stream));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return in_context(&Device::fill, as<void*>(to), value, bytes, as<Stream*>(stream));
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return in_context(&Device::set_words, as<void*>(to), value, count, as<Stream*>(stream));
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context(&Device::load, as<Module**>(module), image);
}

CUresult cuModuleUnload(CUmodule module) {
  return in_context(&Device::unload, as<Module*>(module));
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return in_context(&Device::variable, as<void**>(address), bytes, as<Module*>(module), name);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context(&Device::kernel, as<Kernel**>(function), as<Module*>(module), name);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  const Kernel& kernel = *as<Kernel*>(function);
  switch (which) {
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      *value = static_cast<int>(kernel.module->statics.size());
      break;
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = kernel.most_threads; break;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *value = 0; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return in_context(&Device::health);
}

CUresult cuFuncSetCacheConfig(CUfunction /*function*/, CUfunc_cache /*preference*/) {
  return in_context(&Device::health);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  if (which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  return in_context(&Device::allow_shared_memory, as<Kernel*>(function), value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** /*extra*/) {
  return in_context(&Device::launch, as<Kernel*>(function), Dimensions{grid_x, grid_y, grid_z},
                    Dimensions{block_x, block_y, block_z}, shared_bytes, as<Stream*>(stream),
                    arguments);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  if (config->numAttrs > 0) return CUDA_ERROR_NOT_SUPPORTED;
  return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                        config->blockDimX, config->blockDimY, config->blockDimZ,
                        config->sharedMemBytes, config->hStream, arguments, extra);
}

// It refuses what the real one is documented to refuse.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  constexpr std::array<unsigned, 13> kElementBytes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  if (as<uintptr_t>(map) % 64 != 0 || as<uintptr_t>(address) % 16 != 0 || rank < 1 || rank > 5 ||
      type >= kElementBytes.size())
    return CUDA_ERROR_INVALID_VALUE;
  const unsigned row_bytes = box[0] * kElementBytes.at(type);
  if (row_bytes % 16 != 0 || (swizzle != CU_TENSOR_MAP_SWIZZLE_NONE && row_bytes > 16U << swizzle))
    return CUDA_ERROR_INVALID_VALUE;
  const auto byte = [](auto value) { return static_cast<uint8_t>(value); };
  EncodedTensorMap encoded{address,       byte(type),       byte(rank),      0xFF,
                           byte(swizzle), byte(interleave), byte(promotion), byte(fill)};
  for (unsigned i = 0; i < rank; ++i) {
    if (extents[i] == 0 || extents[i] > 1ULL << 32 || box[i] == 0 || box[i] > 256 ||
        (i > 0 && (strides[i - 1] % 16 != 0 || strides[i - 1] >= 1ULL << 40)))
      return CUDA_ERROR_INVALID_VALUE;
    encoded.extents.at(i) = extents[i];
    if (i > 0) encoded.strides.at(i - 1) = strides[i - 1];
    encoded.box.at(i) = box[i];
    encoded.steps.at(i) = steps[i];
  }
  static_assert(sizeof encoded == sizeof *map);
  std::memcpy(map, &encoded, sizeof encoded);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  *stream = as<CUstream>(new Stream{current});
  return in_context(&Device::health);
}

CUresult cuStreamDestroy(CUstream stream) {
  delete as<Stream*>(stream);
  return in_context(&Device::health);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  bool answer = false;
  const CUresult outcome = in_context(&Device::is_capturing, as<Stream*>(stream), &answer);
  *status = answer ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return outcome;
}

CUresult cuStreamSynchronize(CUstream stream) {
  return in_context(&Device::synchronize, as<Stream*>(stream));
}

CUresult cuCtxSynchronize() { return in_context(&Device::synchronize, nullptr); }

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return in_context(&Device::queue_behind, as<Stream*>(stream), as<Event*>(event));
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return in_context(&Device::begin_capture, as<Stream*>(stream),
                    mode == CU_STREAM_CAPTURE_MODE_RELAXED);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return in_context(&Device::end_capture, as<Stream*>(stream), as<Graph**>(graph));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph,
                                     unsigned long long /*flags*/) {
  *ready = as<CUgraphExec>(new Graph(*as<Graph*>(graph)));
  return in_context(&Device::health);
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return in_context(&Device::replay, as<Graph*>(graph), as<Stream*>(stream));
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete as<Graph*>(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec graph) { return cuGraphDestroy(as<CUgraph>(graph)); }

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = as<CUevent>(new Event);
  return in_context(&Device::health);
}

CUresult cuEventDestroy(CUevent event) {
  delete as<Event*>(event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context(&Device::record, as<Event*>(event), as<Stream*>(stream));
}

CUresult cuEventQuery(CUevent event) { return in_context(&Device::query, as<Event*>(event)); }

// Under its first name only, as in drivers before 12.8.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context(&Device::elapsed, milliseconds, as<Event*>(start), as<Event*>(end));
}
