#include "harness/input_ranges.h"

#include <gmock/gmock.h>

#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

std::pair<int64_t, int64_t> range_of_ids(const std::string& body, const std::string& stated = "") {
  Workload gather = workload("def f(int(7) Ids, float(1000) Table) -> (O) { " + body + " }");
  if (!stated.empty()) gather.values["Ids"] = stated;
  const InputRange range = input_ranges(analyse(gather).kernel, gather)[0];
  return {range.low.integer, range.high.integer};
}

TEST(InputRanges, OfSubscriptsFollowTheExtentThatTheyIndex) {
  using testing::Pair;
  EXPECT_THAT(range_of_ids("O(i) = Table(Ids(i))"), Pair(0, 1000));
  EXPECT_THAT(range_of_ids("O(i) +=! Table(2 * Ids(i) + k) where k in 0:10"), Pair(0, 496));
  EXPECT_THAT(range_of_ids("O(i) = Table(Ids(i) - 1)"), Pair(1, 1001));
  EXPECT_THAT(range_of_ids("J(i) = Ids(i) + 100  O(i) = Table(J(i))"), Pair(0, 900));
  EXPECT_THAT(
      range_of_ids(
          "O(i) = i > 0 ? Table(Ids(i) + 999) + (Ids(i) - 1 >= 0 ? Table(Ids(i) - 1) : 0) : 0"),
      Pair(0, 1));
  EXPECT_THAT(range_of_ids("O(i) = Table(i) + Ids(i)"), Pair(-50, 51));
  EXPECT_THAT(range_of_ids("O(i) = Table(Ids(i))", "5:10"), Pair(5, 10));
}

TEST(InputRanges, ThatAreWrongAreRefused) {
  for (const char* stated : {"5", "5:5", "9:1", "0:9999999999", "a:b", "0.5:2"}) {
    EXPECT_THAT(refusal([&] { range_of_ids("O(i) = Ids(i)", stated); }),
                testing::HasSubstr("for 'Ids'"))
        << stated;
  }
}

}  // namespace
}  // namespace tuneyard::test
