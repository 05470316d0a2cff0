#include "runtime/client/cache_upkeep.h"

#include <gmock/gmock.h>

#include "cache/store.h"
#include "tests/helpers/winners.h"

namespace tuneyard::test {
namespace {

TEST(Pruning, OfWinnersThatDifferInTheirHeadersKeepsTheLater) {
  for (const auto& [earlier, later] : {std::pair("aa", "ff"), std::pair("ff", "aa")}) {
    const TemporaryFolder folder;
    Store store = Store::open(CacheFolder(folder.path()));
    for (int64_t date = 1; const char* headers : {earlier, later}) {
      Device device{cpu_class(), "gcc 12"};
      device.set_version(kHeaders, headers);
      store.put(winner_with(2, date++, device));
    }
    EXPECT_THAT(plan_prune(store, {.superseded = true}).winners,
                testing::ElementsAre(testing::Field(&WinnerRecord::unix_milliseconds, 1)));
  }
}

}  // namespace
}  // namespace tuneyard::test
