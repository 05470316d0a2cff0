// A template's winner on emulated GPUs, called from C++.
#include <gmock/gmock.h>

#include "tests/api/gpu_caller.h"
#include "tuneyard/template.h"

namespace tuneyard::test {
namespace {

class TemplateCall : public GpuCaller {};

INSTANTIATE_TEST_SUITE_P(Both, TemplateCall, testing::Values("cuda", "hip"));

TEST_P(TemplateCall, IsQueuedOnTheCallersStreamAndLeavesItsCurrentDevice) {
  const DLTensor a = on_gpu({1, 2, 3, 4}, {2, 2});
  const DLTensor c = on_gpu(Floats(4), {2, 2});
  int32_t two = 2;
  const DLTensor size{&two, {kDLCPU, 0}, 0, {kDLInt, 32, 1}};
  const void* before = current_device();
  const tc::TemplateExecutor matmul = tc::compile_template(
      project_folder() / "examples/templates/matmul.toml",
      {.sizes = {{"M", 2}, {"K", 2}, {"N", 2}}, .device = std::string(GetParam()) + ":1"},
      {.on_cache_miss = "default"});
  EXPECT_THAT(matmul.configuration(), testing::HasSubstr(R"("BLOCK_X":16)"));
  EXPECT_THAT(queued_by([&] { matmul.run({a, a, c, size, size, size}, stream.handle); }),
              testing::ElementsAre(testing::StartsWith(on_stream())));
  EXPECT_EQ(current_device(), before);
  EXPECT_EQ(read(c.data, 4), Floats({7, 10, 15, 22}));

  DLTensor on_host = a;
  on_host.device = {kDLCPU, 0};
  EXPECT_THROW(matmul.run({on_host, a, c, size, size, size}), std::invalid_argument);
}

}  // namespace
}  // namespace tuneyard::test
