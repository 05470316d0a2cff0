// libnvrtc.so
#include <nvrtc.h>

#include <algorithm>
#include <array>

#include "tests/emulator/core/compiler.h"

using namespace tuneyard::emulator;

struct _nvrtcProgram : Program {};

namespace {

// No real one knows the last, which lets a test tell where this library was found.
constexpr std::array kArchitectures{75, 80, 86, 87, 89, 90, 99};

}  // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "NVRTC_ERROR_COMPILATION"; }

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = kArchitectures.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(kArchitectures, architectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*header_count*/, const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  *program = new _nvrtcProgram{{source}};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* flags) {
  return program->compile(Maker::Nvidia, count, flags) ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return measure<nvrtcResult>(program->log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return fetch<nvrtcResult>(program->log, log);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return measure<nvrtcResult>(program->translated, size);
}
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* text) {
  return fetch<nvrtcResult>(program->translated, text);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return measure<nvrtcResult>(program->binary, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* binary) {
  return fetch<nvrtcResult>(program->binary, binary);
}
