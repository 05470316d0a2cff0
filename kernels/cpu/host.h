// What this machine's CPU is.
#pragma once

#include <cstdint>
#include <vector>

#include "support/process.h"
#include "tunable/hardware.h"

namespace tuneyard::cpu {

/// The threads are those that affinity and the cgroup's quota allow, one per core, or
/// TUNEYARD_THREADS. TUNEYARD_CPU_ISA picks an older instruction set. Throws InputError if either
/// is out of range.
HardwareClass host_hardware();

/// Of all last-level caches together.
int64_t last_level_cache_bytes();

/// What a process can take without pushing the machine or its cgroup into trouble.
int64_t usable_memory_bytes();

}  // namespace tuneyard::cpu
