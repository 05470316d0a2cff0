#include "kernels/cpu/module.h"

#include <dlfcn.h>

#include "support/error.h"

namespace tuneyard::cpu {

Module::Module(const Path& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error("cannot load a compiled kernel: {}", dlerror());
  library_ = {handle, dlclose};
  const auto symbol = [&](const char* name) {
    void* address = dlsym(handle, name);
    if (address == nullptr) throw Error("the compiled kernel has no {}", name);
    return address;
  };
  entry_ = reinterpret_cast<Entry*>(symbol("tuneyard_kernel"));
  scratch_bytes_ = *static_cast<const long*>(symbol("tuneyard_scratch_bytes"));
  threads_ = *static_cast<const int*>(symbol("tuneyard_threads"));
}

}  // namespace tuneyard::cpu
