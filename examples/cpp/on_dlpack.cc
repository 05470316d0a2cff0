// Tunes a kernel, compiles the winner, and runs it on memory of the program's own.
#include <tuneyard/runtime.h>

#include <array>
#include <iostream>

namespace tc = tuneyard::tc;

namespace {

constexpr const char* kSource = "def row_sums(float(M,N) A) -> (S) { S(m) +=! A(m,n) }";

DLTensor view_of(std::span<float> values, std::span<int64_t> shape) {
  return {.data = values.data(),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int>(shape.size()),
          .dtype = {kDLFloat, 32, 1},
          .shape = shape.data()};
}

}  // namespace

int main() try {
  std::array<float, 6> matrix{1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape{2, 3};
  const DLTensor input = view_of(matrix, shape);

  tc::tune(kSource, "row_sums", {input}, "default", {.trials = 4});
  const tc::Executor row_sums = tc::compile(kSource, "row_sums", {input}, "best");

  std::vector<int64_t> result_shape = row_sums.outputs()[0].shape;
  std::vector<float> sums(result_shape[0]);
  row_sums.run({input}, {view_of(sums, result_shape)});
  std::cout << sums[0] << " " << sums[1] << ", with " << row_sums.provenance().origin
            << " options\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
