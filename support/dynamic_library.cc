#include "support/dynamic_library.h"

#include <dlfcn.h>

#include "support/error.h"

namespace tuneyard {

DynamicLibrary::DynamicLibrary(const std::string& name)
    : name_(name), handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Error("{}", dlerror());
}

void* DynamicLibrary::find(std::initializer_list<const char*> names) const {
  for (const char* name : names) {
    if (void* address = dlsym(handle_, name)) return address;
  }
  throw Error("{} is too old, since it has no {}", name_, *names.begin());
}

}  // namespace tuneyard
