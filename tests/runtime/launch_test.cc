// Reading a Python workload's description.
#include <gmock/gmock.h>

#include "tests/helpers/gpus.h"
#include "tests/helpers/launches.h"
#include "tunable/tunable.h"

namespace tuneyard::test {
namespace {

Key launch_key(const Workload& workload, const std::string& compiler = "nvrtc 13") {
  return make_tunable(workload)->key({gpu_class("sm_90"), compiler}, Timing::Warm);
}

TEST(ALaunch, IsKeyedByItsCodeAndPackagesButNotByItsValuesOrTheWorkersCompiler) {
  const Workload usual = launch_of(launch_description(4));
  const auto is_same_with = [&](const std::function<void(Workload&)>& change) {
    Workload changed = usual;
    change(changed);
    return launch_key(changed).id() == launch_key(usual).id();
  };
  EXPECT_EQ(launch_key(usual).compiler, "triton 3.9.0");
  EXPECT_EQ(launch_key(usual, "nvrtc 12").id(), launch_key(usual).id());
  EXPECT_TRUE(is_same_with([](Workload& each) { each.files["values.zlib"].bytes = "others"; }));
  EXPECT_FALSE(is_same_with([](Workload& each) { each.files["code.json"].bytes = "other"; }));
  EXPECT_FALSE(is_same_with([](Workload& each) { each.scalars["triton"] = "3.6.0"; }));
}

TEST(ALaunch, ThatIsDamagedIsRefusedWithTheCause) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"({"format": 2})", "upgrade Tuneyard"},
      {R"({"name": null})", "is not a recorded launch"},
      {R"({"parameters": [1]})", "is not a recorded launch"},
      {R"({"parameters": {"BLOCK": []}})", "'BLOCK' needs different values"},
      {R"({"parameters": {"BLOCK": [2, 1]}})", "integers in order"},
      {R"({"parameters": {"BLOCK": [1, "a"]}})", "of one type"},
      {R"({"default": [4]})", "the position of a value"},
      {R"({"configurations": [[0], [-1]]})", "the position of a value"},
      {R"({"configurations": [[1], [0]]})", "must be the default"},
      {R"({"timeout": 0})", "'timeout' must be above 0"}};
  for (const auto& [change, words] : cases) {
    Json description = launch_description(4);
    description.merge_patch(Json::parse(change));
    EXPECT_THAT([&] { make_tunable(launch_of(description)); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(words)));
  }
  Workload resized = launch_of(launch_description(4));
  resized.sizes["n"] = 200;
  EXPECT_THAT([&] { make_tunable(resized); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("record it again")));
}

}  // namespace
}  // namespace tuneyard::test
