#include "support/files.h"

#include <gmock/gmock.h>

#include "support/error.h"

namespace tuneyard::test {
namespace {

TEST(DraftFile, LeavesTheOldFileAndNothingElseUnlessItIsCommitted) {
  const TemporaryFolder folder;
  const Path file = folder.path() / "file";
  replace_file(file, {"old"});
  for (const bool commits : {false, true}) {
    {
      DraftFile draft(file);
      draft.write("n");
      draft.write("ew");
      draft.sync();
      EXPECT_EQ(read_value(file), "old");
      if (commits) draft.commit();
    }
    EXPECT_EQ(read_value(file), commits ? "new" : "old");
    EXPECT_THAT(files_matching(folder.path(), "*"), testing::ElementsAre(file));
  }
  make_folder(folder.path() / "taken" / "inside");
  EXPECT_THROW(replace_file(folder.path() / "taken", {"text"}), Error);
  EXPECT_THAT(files_matching(folder.path(), "*"), testing::SizeIs(2));
}

}  // namespace
}  // namespace tuneyard::test
