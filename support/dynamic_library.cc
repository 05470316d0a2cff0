#include "support/dynamic_library.h"

#include <dlfcn.h>
#include <link.h>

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

std::filesystem::path own_binary() {
  Dl_info place{};
  void* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &place, &map, RTLD_DL_LINKMAP);
  const char* name = map != nullptr ? static_cast<const link_map*>(map)->l_name : "";
  std::error_code ignored;
  return std::filesystem::canonical(*name != '\0' ? name : "/proc/self/exe", ignored);
}

std::optional<std::filesystem::path> loaded_library(std::string_view name) {
  struct Search {
    std::string_view name;
    std::optional<std::filesystem::path> found;
  } search{name};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* data) {
        Search& wanted = *static_cast<Search*>(data);
        const std::string_view path = library->dlpi_name;
        if (path.substr(path.rfind('/') + 1).starts_with(wanted.name)) wanted.found = path;
        return wanted.found ? 1 : 0;
      },
      &search);
  return search.found;
}

}  // namespace tuneyard
