#include "support/processors.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "support/dynamic_library.h"

namespace tuneyard {
namespace {

/// Of the OpenMP that `library` has; none if it has no OpenMP, or that binds no threads.
std::vector<cpu_set_t> places_of(void* library) {
  const auto count = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size_of = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  if (count == nullptr || size_of == nullptr || list == nullptr) return {};
  std::vector<cpu_set_t> places(count());
  for (int place = 0; cpu_set_t & mask : places) {
    std::vector<int> processors(size_of(place));
    list(place++, processors.data());
    for (const int processor : processors) CPU_SET(processor, &mask);
  }
  return places;
}

/// Wheels bring copies of their own, each of which pins the thread that loads it.
std::vector<std::filesystem::path> loaded_gnu_open_mps() {
  std::vector<std::filesystem::path> paths = loaded_libraries();
  std::erase_if(paths,
                [](const auto& path) { return !path.filename().native().starts_with("libgomp"); });
  return paths;
}

bool may_be_bound() {
  return std::ranges::any_of(
      std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
      [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace

Unpinning::Unpinning() {
  cpu_set_t own{};
  if (!may_be_bound() || sched_getaffinity(0, sizeof own, &own) != 0) return;
  const auto add = [&](const std::vector<cpu_set_t>& places) {
    // Any other affinity than the first place is the user's choice.
    if (places.empty() || !CPU_EQUAL(&own, places.data())) return;
    cpu_set_t& all = all_places_ ? *all_places_ : all_places_.emplace();
    for (const cpu_set_t& place : places) CPU_OR(&all, &all, &place);
  };
  add(places_of(RTLD_DEFAULT));
  for (const auto& path : loaded_gnu_open_mps()) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      add(places_of(library));
      dlclose(library);
    }
  }
  // LLVM's OpenMP binds a thread that asks.
  sched_setaffinity(0, sizeof own, &own);
}

std::vector<int64_t> allowed_processors() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return {0};
  mask = Unpinning().all_places().value_or(mask);
  std::vector<int64_t> processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &mask)) processors.push_back(processor);
  }
  return processors;
}

}  // namespace tuneyard
