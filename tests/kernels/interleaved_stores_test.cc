// Results whose vector axis has a short stride, which another axis fills.
#include <gmock/gmock.h>

#include "kernels/mapper.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

Workload pixel_shuffle(const std::string& type, int64_t factor, int64_t width) {
  return workload(fmt::format("def f({}(R,H,W) X) -> (Y) {{ Y(h,w,r) = X(r,h,w) }}", type),
                  {{"R", factor}, {"H", 3}, {"W", width}});
}

TEST(InterleavedStores, GiveTheInterpretersResultsForAnyStrideTypeAndRemainder) {
  const std::vector<std::pair<std::string, int64_t>> cases{
      {"float", 2}, {"float", 3}, {"float", 4}, {"half", 3}, {"int64", 4}, {"uint8", 3}};
  for (const HardwareClass& hardware : runnable_classes()) {
    for (const auto& [type, factor] : cases) {
      SCOPED_TRACE(fmt::format("{} by {}", type, factor));
      const Options options{{"s0.vector", std::string("a1")}, {"s0.a2.registers", factor}};
      EXPECT_THAT(checked_source(pixel_shuffle(type, factor, 37), hardware, options),
                  testing::HasSubstr("= SHUFFLE("));
    }
  }
}

TEST(InterleavedStores, AreTheDefaultForAPixelShuffle) {
  const auto mapper =
      make_mapper(analyse(pixel_shuffle("float", 3, 255)).kernel, runnable_classes().front());
  const Options options = mapper->space().options_at(mapper->space().default_point());
  EXPECT_EQ(to_string(options.at("s0.vector")), "a1");
  EXPECT_EQ(to_string(options.at("s0.a2.registers")), "3");
}

}  // namespace
}  // namespace tuneyard::test
