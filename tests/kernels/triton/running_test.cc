#include <gmock/gmock.h>

#include "kernels/binary_cache.h"
#include "kernels/triton/binary.h"
#include "support/text.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/project.h"
#include "tests/kernels/triton/modules.h"
#include "tools/conformance/kernel_checker.h"

namespace tuneyard::test {
namespace {

class TritonModules : public OnEmulators {
 protected:
  static Workload row_peaks() {
    return {.source = {"", kRowPeakDef}, .sizes = {{"M", 6}, {"N", 50}}};
  }

  static std::unique_ptr<Toolchain> toolchain_of(const std::string& model) {
    return find_toolchain(device(model).hardware, program());
  }

  static Compiled compile_for(const std::string& model, const std::string& source,
                              Toolchain::Output output = Toolchain::Output::Binary) {
    return toolchain_of(model)->compile(source, output);
  }

  /// The compiler's own Python, which puts no source after an image.
  bool use_plain_triton() {
    if (!use_triton()) return false;
    set("TUNEYARD_PYTHON", nullptr);
    return true;
  }
};

TEST_F(TritonModules, PassTheHarnessOnBothVendors) {
  if (!use_triton()) return;
  for (const char* model : {"a100", "mi300x"}) {
    const Measurement result = conformance::KernelChecker(device(model), program())
                                   .check_source(row_peaks(), kRowPeakModule, 1);
    EXPECT_EQ(result.failure, Failure::None) << model << ": " << result.detail;
  }
}

TEST_F(TritonModules, ReadAndWriteThroughTheTensorMapsThatTheyAreGiven) {
  if (!use_triton()) return;
  const Workload product{.source = {"", kProductDef},
                         .sizes = {{"M", 100}, {"K", 200}, {"N", 120}}};
  const Measurement result = conformance::KernelChecker(device("h100"), program())
                                 .check_source(product, kProductModule, 1);
  EXPECT_EQ(result.failure, Failure::None) << result.detail;
}

TEST_F(TritonModules, FailTheHarnessIfTheyAreWrongOrStray) {
  if (!use_triton(Triton::Quick)) return;
  conformance::KernelChecker checker(device("a100"), program());
  const auto check = [&](const char* from, const char* to) {
    return checker.check_source(row_peaks(), replace_all(kRowPeakModule, from, to), 1);
  };
  EXPECT_EQ(check("a > b", "a < b").failure, Failure::WrongResult);
  EXPECT_THAT(check("row * 50", "row * 5000000").detail, testing::HasSubstr("outside"));
}

TEST_F(TritonModules, CompileToTheSameBytesWhateverTheirNamesAndTheUsersVariables) {
  if (!use_plain_triton()) return;
  for (const char* model : {"h100", "mi300x"}) {
    set("DISABLE_PTXAS_OPT", nullptr);
    set("TRITON_INTERPRET", nullptr);
    const Compiled first = compile_for(model, kRowPeakModule);
    ASSERT_EQ(first.outcome, Compiled::Outcome::Done) << first.bytes;
    EXPECT_EQ(first.spilled_bytes, 0);
    EXPECT_EQ(first.bytes.find("kernel.py"), std::string::npos);
    set("DISABLE_PTXAS_OPT", "1");
    set("TRITON_INTERPRET", "1");
    const std::string renamed = replace_all(kRowPeakModule, "    values =", "\n    values =");
    EXPECT_TRUE(compile_for(model, replace_all(renamed, "values", "v")).bytes == first.bytes);
    EXPECT_THROW(triton::Binary::read(first.bytes.substr(0, first.bytes.size() - 1)), Error);
  }
}

TEST_F(TritonModules, ReportTheirSpillsAndGiveTheirAssembly) {
  if (!use_plain_triton()) return;
  // The compilers cannot move a volatile load past the barrier, so all of the values are live
  // there.
  const std::string crowded = kTritonPreamble + R"(
@triton.jit
def tuneyard_kernel0(fault, x):
    n = tl.arange(0, 131072)
    values = tl.load(x + n)
    tl.debug_barrier()
    tl.store(x + 131072 + n, values)

SCRATCH_BYTES = 0
LAUNCHES = [{"kernel": tuneyard_kernel0, "blocks": 1, "num_warps": 16, "num_stages": 1,
             "arguments": [{"type": "fp32", "place": 0}]}]
)";
  for (const auto& [model, word] : {std::pair("a100", ".entry"), std::pair("mi300x", "s_endpgm")}) {
    const Compiled compiled = compile_for(model, crowded, Toolchain::Output::Assembly);
    EXPECT_NE(compiled.bytes.find(word), std::string::npos) << compiled.bytes.substr(0, 2000);
    EXPECT_GT(compiled.spilled_bytes, 0) << model;
  }
}

TEST_F(TritonModules, AreRefusedIfTheyCannotBeLaunched) {
  if (!use_plain_triton()) return;
  EXPECT_THAT(compile_for("h100", replace_all(kProductModule, "stages\": 3", "stages\": 12")).bytes,
              testing::HasSubstr("bytes of shared memory, of 232448"));
  const std::string own_descriptor =
      replace_all(kRowPeakModule, "tl.load(t + m, m < 6)",
                  "tl.make_tensor_descriptor(t, [6], [1], [8]).load([0])");
  EXPECT_THAT(compile_for("h100", own_descriptor).bytes, testing::HasSubstr("global scratch"));
}

TEST_F(TritonModules, NeedATritonThatIsAcceptedUnlessTheirBinaryIsCached) {
  if (!use_triton(Triton::Quick)) return;
  const TemporaryFolder folder;
  const BinaryCache cache(folder.path() / "binaries");
  const auto toolchain = toolchain_of("a100");
  const std::string made = cache.get(*toolchain, kRowPeakModule).product();
  const auto refusal = [&] { return cache.get(*toolchain, kRowPeakModule + "\n").bytes; };

  make_folder(folder.path() / "triton");
  replace_file(folder.path() / "triton/__init__.py", {"__version__ = '3.10.0'\n"});
  set("PYTHONPATH", folder.path().c_str());
  EXPECT_THAT(refusal(),
              testing::HasSubstr("has Triton 3.10.0; name a Python that has Triton 3.6"));
  set("TUNEYARD_PYTHON", "true");
  EXPECT_THAT(refusal(), testing::HasSubstr("true has no Triton"));
  set("TUNEYARD_PYTHON", "no-python");
  EXPECT_THAT(refusal(), testing::HasSubstr("there is no no-python"));
  EXPECT_EQ(cache.get(*toolchain, kRowPeakModule).product(), made);
}

}  // namespace
}  // namespace tuneyard::test
