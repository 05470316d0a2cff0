// libhiprtc.so. The header is left out, since its parameters' constness differs between releases.
#include "tests/emulator/core/compiler.h"

using namespace tuneyard::emulator;

namespace {

constexpr int kCompilationError = 6;

}  // namespace

extern "C" {

const char* hiprtcGetErrorString(int /*result*/) { return "HIPRTC_ERROR_COMPILATION"; }

int hiprtcCreateProgram(Program** program, const char* source, const char* /*name*/,
                        int /*header_count*/, const char** /*headers*/,
                        const char** /*header_names*/) {
  *program = new Program{source};
  return 0;
}

int hiprtcCompileProgram(Program* program, int count, const char** flags) {
  return program->compile(Maker::Amd, count, flags) ? 0 : kCompilationError;
}

int hiprtcGetProgramLogSize(Program* program, size_t* size) {
  return measure<int>(program->log, size);
}
int hiprtcGetProgramLog(Program* program, char* log) { return fetch<int>(program->log, log); }
int hiprtcGetCodeSize(Program* program, size_t* size) {
  return measure<int>(program->binary, size);
}
int hiprtcGetCode(Program* program, char* binary) { return fetch<int>(program->binary, binary); }
}
