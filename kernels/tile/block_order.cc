#include <algorithm>

#include "kernels/tile/passes.h"

namespace tuneyard::tile {

void order_blocks(Launch& launch, const std::vector<int>& order, int64_t group) {
  launch.grid.clear();
  for (const int dim : order) {
    if (launch.dims[dim].parts() > 1) launch.grid.push_back({dim, launch.dims[dim].parts()});
  }
  for (Digit& digit : launch.grid) {
    const auto lengthens_rows = [&](const Affine& unmasked) {
      return digit.dim != launch.sweep->dim && unmasked.coefficient(digit.dim) > 0;
    };
    digit.counts_down = launch.sweep && std::ranges::any_of(launch.sweep->unmasked, lengthens_rows);
  }
  if (launch.grid.size() < 2) return;
  Digit& grouped = launch.grid.end()[-2];
  if (grouped.counts_down) return;
  // A group that left some over would need a test in every task.
  while (grouped.count % group != 0) --group;
  if (group == 1) return;
  grouped = {grouped.dim, grouped.count / group, group};
  launch.grid.push_back({grouped.dim, group});
  std::erase_if(launch.grid, [](const Digit& digit) { return digit.count == 1; });
}

}  // namespace tuneyard::tile
