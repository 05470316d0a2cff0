#include "kernels/gpu/call_grid.h"

#include <algorithm>

#include "support/error.h"
#include "support/numbers.h"

namespace tuneyard::gpu {

std::vector<int64_t> CallGrid::written(int64_t most) const {
  if (cuts.empty()) return {most};
  std::vector<int64_t> numbers{-most, fixed, std::ssize(cuts)};
  for (const Cut& cut : cuts) numbers.insert(numbers.end(), {cut.input, cut.length});
  return numbers;
}

int64_t CallGrid::read(const std::function<int64_t()>& take) {
  const int64_t first = take();
  if (first >= 0) return first;
  fixed = take();
  for (int64_t count = take(); count > 0; --count) {
    if (cuts.emplace_back(Cut{take(), take()}).length < 1)
      throw Error("the compiled kernel cuts its grid into empty pieces");
  }
  return -first;
}

int64_t CallGrid::blocks(int64_t most, const std::vector<void*>& tensors) const {
  if (cuts.empty()) return most;
  int64_t tasks = fixed;
  for (const Cut& cut : cuts)
    tasks *= ceil_div(std::bit_cast<int64_t>(tensors.at(cut.input)), cut.length);
  return std::min(tasks, most);
}

}  // namespace tuneyard::gpu
