// Generated text, against the files in snapshots/, so that a review shows what a change does to it.
// To update them: TUNEYARD_TEST_UPDATE=1 build/bin/unit-tests --gtest_filter='Snapshots.*'
#include <gtest/gtest.h>

#include "ir/graph/lowering.h"
#include "kernels/gpu/target.h"
#include "tests/helpers/graphs.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tunable/key.h"

namespace tuneyard::test {
namespace {

constexpr const char* kRowSums =
    "def sums(float(M,N) A) -> (S) { S(m) +=! max(A(m,n), 0) * A(m,n) }";

void expect_snapshot(const std::string& name, const std::string& text) {
  const Path path = project_folder() / "tests/kernels/snapshots" / name;
  if (setting("TUNEYARD_TEST_UPDATE", 0) != 0) replace_file(path, {text});
  EXPECT_EQ(text, try_read_file(path).value_or("")) << "in " << path;
}

std::string default_source(const Workload& given, const HardwareClass& hardware) {
  const auto mapper = make_mapper(analyse(given).kernel, hardware);
  return mapper->generate(mapper->space().default_point());
}

HardwareClass typical_gpu(const char* architecture) {
  return gpu::Target::typical(architecture)->hardware();
}

Workload linear_and_relu() {
  return lower(graph::read_graph(layers_of(1, 8, 32).source.text), {0, 1}).workload;
}

TEST(Snapshots, AMatrixProductInC) {
  const Workload product = workload(kMatmul, {{"M", 4}, {"K", 8}, {"N", 16}});
  expect_snapshot("matmul.avx2.txt", default_source(product, cpu_class("avx2")));
}

TEST(Snapshots, AReductionInCudaAndInHip) {
  const Workload sums = workload(kRowSums, {{"M", 64}, {"N", 256}});
  expect_snapshot("row_sums.sm_90.txt", default_source(sums, typical_gpu("sm_90")));
  expect_snapshot("row_sums.gfx90a.txt", default_source(sums, typical_gpu("gfx90a")));
}

TEST(Snapshots, ALoweredRegion) {
  expect_snapshot("linear_relu.tc", linear_and_relu().source.text);
}

// These are not updated with the files: another key would miss in every cache that users have.
TEST(Snapshots, CacheKeysAreThoseOfFormat1) {
  const auto key_of = [](const Workload& given, const HardwareClass& hardware) {
    return make_tunable(given)->key({hardware, "cc 1.0"}, Timing::Warm).prefix();
  };
  const Workload product = workload(kMatmul, {{"M", 4}, {"K", 8}, {"N", 16}});
  EXPECT_EQ(key_of(product, cpu_class()),
            "b61ea46a0ae2ff07500941c786796668/024e7c1b68f2c4444eb0c00668f428c9/");
  EXPECT_EQ(key_of(product, typical_gpu("sm_90")),
            "b61ea46a0ae2ff07500941c786796668/4a6e0436b14f59402883fef4e8969ae8/");
  EXPECT_EQ(key_of(linear_and_relu(), cpu_class()),
            "2fb672bcc6099eb8cb1c087ccff77496/f643eac2d7d6096b86ce50accfa2b74f/");
  EXPECT_EQ(key_of(layers_of(1, 8, 32), cpu_class()),
            "53b6be01b6ebc3c9c61231807c093ad4/2d2e55775c4a8075e6c3ecd5af34f0f8/");
}

}  // namespace
}  // namespace tuneyard::test
