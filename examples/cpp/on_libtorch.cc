// Compiles a kernel with the cache's winner, tuning it first if there is none, and runs it on
// LibTorch's tensors. Its argument names a device, such as "cuda".
#include <tuneyard/torch.h>

#include <iostream>

constexpr const char* kSource = R"(
def scaled_matmul(float s, float(M,K) A, float(K,N) B) -> (C) {
  C(m,n) +=! s * A(m,k) * B(k,n)
})";

int main(int count, char** words) try {
  const at::Device device(count > 1 ? words[1] : "cpu");
  const at::Tensor s = at::scalar_tensor(0.5);
  const at::Tensor a = at::randn({30, 40}, device);
  const at::Tensor b = at::randn({50, 40}, device).t();

  const auto matmul = tuneyard::aten::compile(kSource, "scaled_matmul", {s, a, b}, "best",
                                              {.on_cache_miss = "tune", .level = 1});
  const at::Tensor c = matmul.run({s, a, b})[0];

  const bool agrees = at::allclose(c, s * at::mm(a, b), 1e-4, 1e-4);
  std::cout << (agrees ? "agrees" : "differs") << " on " << c.device() << ", with "
            << matmul.provenance().origin << " options\n";
  return agrees ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
