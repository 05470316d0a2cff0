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

std::vector<std::filesystem::path> loaded_libraries() {
  std::vector<std::filesystem::path> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* all) {
        static_cast<decltype(paths)*>(all)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::optional<std::filesystem::path> loaded_library(std::string_view name) {
  for (const auto& path : loaded_libraries()) {
    if (path.filename().native().starts_with(name)) return path;
  }
  return std::nullopt;
}

}  // namespace tuneyard
