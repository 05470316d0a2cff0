// Outputs that are written past the caches.
#include <gmock/gmock.h>

#include "kernels/mapper.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Only some of its rows are aligned.
Workload outer_sum(const std::string& type, int64_t rows) {
  return workload(fmt::format("def f({0}(M) A, {0}(N) B) -> (Y) {{ Y(m,n) = A(m) + B(n) }}", type),
                  {{"M", rows}, {"N", 2052}});
}

TEST(StreamingStores, GiveTheSameValuesAtAnyAlignment) {
  for (const HardwareClass& hardware : runnable_classes()) {
    for (const Workload& kernel : {outer_sum("float", 2048), outer_sum("int64", 1024)}) {
      const auto mapper = make_mapper(analyse(kernel).kernel, hardware);
      EXPECT_THAT(mapper->generate(mapper->space().default_point()), Not(HasSubstr("movntps")));
      const std::string source = checked_source(kernel, hardware, {{"streaming_stores", true}});
#if defined(__x86_64__)
      EXPECT_THAT(source, AllOf(HasSubstr("movntps"), HasSubstr("sfence")));
#endif
    }
  }
}

TEST(StreamingStores, AreNoOptionForAnOutputThatACacheKeeps) {
  const auto mapper =
      make_mapper(analyse(outer_sum("float", 512)).kernel, runnable_classes().front());
  for (const Parameter& each : mapper->space().parameters) EXPECT_NE(each.name, "streaming_stores");
}

}  // namespace
}  // namespace tuneyard::test
