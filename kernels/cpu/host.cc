#include "kernels/cpu/host.h"

#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <set>

#include "kernels/cpu/target.h"
#include "support/error.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/processors.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

Path processor_folder(int64_t processor) {
  return fmt::format("/sys/devices/system/cpu/cpu{}", processor);
}

const Isa& best_isa() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return isa_named("avx512");
  }
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  // Every such CPU has F16C too, but a virtual machine may hide it.
  std::array<unsigned, 4> words{};
  __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
  return isa_named(has_avx2 && (words[2] & bit_F16C) != 0 ? "avx2" : "sse2");
#elif defined(__aarch64__)
  return isa_named("neon");
#else
#error "Tuneyard runs on x86-64 and AArch64"
#endif
}

const Isa& chosen_isa() {
  const Isa& best = best_isa();
  const Isa& chosen = isa_named(environment("TUNEYARD_CPU_ISA").value_or(std::string(best.name)));
  if (chosen.architecture != best.architecture || chosen.vector_bits > best.vector_bits) {
    throw InputError("TUNEYARD_CPU_ISA is {}, but this CPU has only {}", chosen.name, best.name);
  }
  return chosen;
}

/// The fields of the first processor in /proc/cpuinfo.
std::map<std::string, std::string> processor_fields() {
  std::map<std::string, std::string> fields;
  for (const std::string& line : split(read_value("/proc/cpuinfo"), '\n')) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) break;
    fields.emplace(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
  return fields;
}

/// The values of a cgroup (version 2) file, from this process's group up to the root.
std::vector<std::string> cgroup_values(std::string_view name) {
  std::vector<std::string> values;
  for (const std::string& line : split(read_value("/proc/self/cgroup"), '\n')) {
    if (!line.starts_with("0::/")) continue;
    for (Path group = line.substr(3);; group = group.parent_path()) {
      values.push_back(read_value("/sys/fs/cgroup" / group.relative_path() / name));
      if (!group.has_relative_path()) break;
    }
  }
  return values;
}

int64_t thread_count() {
  const std::vector<int64_t> processors = allowed_processors();
  if (const auto text = environment("TUNEYARD_THREADS")) {
    const int64_t wanted = parse_integer(*text).value_or(0);
    if (wanted >= 1 && wanted <= std::ssize(processors)) return wanted;
    throw InputError("TUNEYARD_THREADS is '{}', but must be from 1 to {} here", *text,
                     processors.size());
  }
  std::set<std::string> cores;
  for (const int64_t processor : processors) {
    const std::string siblings =
        read_value(processor_folder(processor) / "topology/thread_siblings_list");
    cores.insert(siblings.empty() ? std::to_string(processor) : siblings);
  }
  int64_t threads = std::ssize(cores);
  std::vector<std::string> quotas = cgroup_values("cpu.max");
  quotas.push_back(read_value("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") + " " +
                   read_value("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  for (const std::string& quota : quotas) {
    const std::vector<std::string> parts = split(quota, ' ');
    const int64_t share = parse_integer(parts.front()).value_or(0);
    const int64_t period = parse_integer(parts.back()).value_or(0);
    if (share > 0 && period > 0) threads = std::min(threads, share / period);
  }
  return std::clamp<int64_t>(threads, 1, kMaxThreads);
}

struct Cache {
  int64_t kib = 0;
  std::string sharers;
};

/// A processor's data caches, by level.
std::map<std::string, Cache> caches_of(int64_t processor) {
  std::map<std::string, Cache> caches;
  for (int index = 0;; ++index) {
    const Path folder = processor_folder(processor) / fmt::format("cache/index{}", index);
    const std::string size = read_value(folder / "size");
    if (!size.ends_with('K')) return caches;
    if (read_value(folder / "type") == "Instruction") continue;
    caches[read_value(folder / "level")] = {
        parse_integer(size.substr(0, size.size() - 1)).value_or(0),
        read_value(folder / "shared_cpu_list")};
  }
}

}  // namespace

HardwareClass host_hardware() {
  HardwareClass hardware{.backend = "cpu", .capability = capability_of(chosen_isa())};
  // Virtual machines give one name to several generations, so the numbers count as well.
  std::map<std::string, std::string> fields = processor_fields();
  const std::string generation = fields.contains("CPU part")
                                     ? fields["CPU implementer"] + "/" + fields["CPU part"]
                                     : fields["cpu family"] + "/" + fields["model"];
  hardware.speed = {
      {"model", fields.contains("model name") ? fields["model name"] : "Arm " + generation},
      {"generation", generation},
      {"threads", std::to_string(thread_count())}};
  const int64_t first = allowed_processors().front();
  for (const auto& [level, cache] : caches_of(first)) {
    hardware.speed[fmt::format("l{}_kib", level)] = std::to_string(cache.kib);
  }
  const std::string governor = read_value(processor_folder(first) / "cpufreq/scaling_governor");
  if (!governor.empty()) hardware.speed["clock_policy"] = governor;
  return hardware;
}

int64_t last_level_cache_bytes() {
  std::map<std::string, int64_t> distinct;
  for (const int64_t processor : allowed_processors()) {
    const auto caches = caches_of(processor);
    if (!caches.empty()) distinct[caches.rbegin()->second.sharers] = caches.rbegin()->second.kib;
  }
  int64_t kib = 0;
  for (const auto& [sharers, size] : distinct) kib += size;
  return kib * 1024;
}

int64_t usable_memory_bytes() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::vector<std::string> limits = cgroup_values("memory.max");
  limits.push_back(read_value("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
  for (const std::string& limit : limits)
    bytes = std::min(bytes, parse_integer(limit).value_or(bytes));
  return bytes / 4 * 3;
}

}  // namespace tuneyard::cpu
