#include "kernels/gpu/launch_table.h"

#include "support/error.h"
#include "support/numbers.h"

namespace tuneyard::gpu {

std::string kernel_name(int i) { return fmt::format("tuneyard_kernel{}", i); }

std::vector<std::vector<int64_t>> LaunchTable::rows() const {
  std::vector<std::vector<int64_t>> all{{scratch_bytes, count_of(launches)}};
  for (const Launch& each : launches) {
    all.push_back({each.blocks, each.threads, each.shared_bytes, count_of(each.arguments)});
    all.back().insert(all.back().end(), each.arguments.begin(), each.arguments.end());
  }
  return all;
}

LaunchTable LaunchTable::read(const std::vector<int64_t>& numbers) {
  auto next = numbers.begin();
  const auto take = [&] {
    if (next == numbers.end()) throw Error("the compiled kernel's {} ends early", kLaunchTableName);
    return *next++;
  };
  LaunchTable table{take()};
  for (int64_t launches = take(); launches > 0; --launches) {
    Launch& launch = table.launches.emplace_back(Launch{take(), take(), take()});
    for (int64_t count = take(); count > 0; --count) launch.arguments.push_back(take());
  }
  return table;
}

}  // namespace tuneyard::gpu
