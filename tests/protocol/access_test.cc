#include "protocol/access.h"

#include <gtest/gtest.h>

#include "protocol/keys.h"

namespace tuneyard {
namespace {

class Access : public testing::Test {
 protected:
  void write(const std::string& text) const { replace_file(file, {text}); }

  TemporaryFolder folder;
  Path file = folder.path() / "allowed";
  std::string first = KeyPair::generate().public_key;
  std::string second = KeyPair::generate().public_key;
};

TEST_F(Access, AFileThatIsCaughtHalfWrittenTakesNothingAway) {
  const std::string text = key_text(first) + " worker\n";
  write(text);
  AccessList list(file);
  write("");
  list.refresh(10);
  EXPECT_TRUE(list.grants(first, Role::Worker));
  write(text);
  list.refresh(11);
  list.refresh(20);
  EXPECT_TRUE(list.grants(first, Role::Worker));
}

TEST_F(Access, GrantsHoldAtOnceAndRemovalsOnceTheFileHasSettled) {
  write(key_text(first) + " worker");
  AccessList list(file);
  write("\xEF\xBB\xBF" + key_text(second) + "\tsubmit # saved on Windows\r\n");
  list.refresh(10);
  EXPECT_TRUE(list.grants(second, Role::Read));
  EXPECT_FALSE(list.grants(second, Role::Worker));
  EXPECT_TRUE(list.knows(first));
  list.refresh(11);
  EXPECT_FALSE(list.knows(first));
}

TEST_F(Access, AKeyHasAnOwnerAndAHighestPriority) {
  const std::string third = KeyPair::generate().public_key;
  write(key_text(first) + " submit priority=5 owner=ann her laptop\n" + key_text(second) +
        " submit was owner=ann\n" + key_text(third) + " admin");
  const AccessList list(file);
  const auto fields = [&](const std::string& key) {
    const Principal principal = list.principal_of(key);
    return std::tuple(principal.owner, principal.rights, principal.highest_priority);
  };
  using Rights = Principal::Rights;
  EXPECT_EQ(fields(first), std::tuple("ann", Rights::Own, 5));
  EXPECT_EQ(fields(second), std::tuple("key-" + key_text(second).substr(0, 12), Rights::Own, 0));
  EXPECT_EQ(fields(third),
            std::tuple("key-" + key_text(third).substr(0, 12), Rights::Admin, INT32_MAX));
  EXPECT_TRUE(list.grants(third, Role::Submit) && list.grants(third, Role::Read));
  EXPECT_FALSE(list.grants(third, Role::Worker));
}

TEST_F(Access, AMissingOrMistakenFileChangesNothing) {
  write(key_text(first) + " read");
  AccessList list(file);
  std::filesystem::remove(file);
  for (const double now : {10, 20}) list.refresh(now);
  write(key_text(second) + " read\nnonsense");
  for (const double now : {30, 40}) list.refresh(now);
  EXPECT_TRUE(list.knows(first));
  EXPECT_FALSE(list.knows(second));
}

}  // namespace
}  // namespace tuneyard
