#include "runtime/sweep/manifest.h"

#include <gmock/gmock.h>

#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kWorkload = "[[workload]]\nfile = 'k.tc'\nsizes = { M = 2, K = 3, N = 4 }\n";

class Manifests : public testing::Test {
 protected:
  std::vector<SweepCase> read(const std::string& text) const {
    replace_file(folder.path() / "k.tc", {kMatmul});
    replace_file(folder.path() / "m.toml", {text});
    return read_manifest(folder.path() / "m.toml");
  }

  TemporaryFolder folder;
};

TEST_F(Manifests, ListsOfSizesGiveEveryCombination) {
  std::vector<std::string> names;
  for (const SweepCase& each :
       read("[[workload]]\nname = 'mm'\nfile = 'k.tc'\n"
            "sizes = [{ M = [1, 2], K = 3, N = [4, 5] }, { M = 9, K = 9, N = 9 }]"))
    names.push_back(each.name);
  EXPECT_THAT(names, ElementsAre("mm K=3 M=1 N=4", "mm K=3 M=1 N=5", "mm K=3 M=2 N=4",
                                 "mm K=3 M=2 N=5", "mm K=9 M=9 N=9"));
}

TEST_F(Manifests, AWorkloadsOwnSettingsReplaceTheDefaults) {
  const std::vector<SweepCase> cases = read(
      "[defaults]\ndevices = ['h100', 'cpu']\ntolerance = '8%'\n"
      "budgets = [{ level = 1 }, { time = '10m', device = 'cuda' }]\n" +
      kWorkload + kWorkload + "name = 'own'\ntrials = 7\noptional_devices = 'hip'\n");
  EXPECT_THAT(cases[0].devices, ElementsAre("h100", "cpu"));
  EXPECT_EQ(cases[0].stages.at(1).budget.seconds, 600);
  EXPECT_EQ(cases[0].stages.at(1).device, "cuda");
  EXPECT_EQ(cases[1].devices, cases[0].devices);
  EXPECT_THAT(cases[1].optional_devices, ElementsAre("hip"));
  EXPECT_THAT(cases[1].stages, testing::SizeIs(1));
  EXPECT_EQ(cases[1].stages[0].budget.trials, 7);
  EXPECT_EQ(cases[1].tolerance, 0.08);
}

TEST_F(Manifests, AMistakeIsAnErrorWithItsLine) {
  for (const auto& [text, problem] : std::vector<std::pair<std::string, std::string>>{
           {kWorkload + "devcies = ['cpu']", "line 4: a [[workload]] has no key 'devcies'"},
           {kWorkload + "\nbudgets = [{ trails = 3 }]", "line 5: a budget has no key 'trails'"},
           {kWorkload + "time = 30", "line 4: 'time' must be text"},
           {kWorkload + "level = 9", "line 4: 'level' must be a whole number from 0 to 5"},
           {kWorkload + "tolerance = 0.05", "line 4: a tolerance must be a percentage"},
           {kWorkload + "strategy = 'luck'", "line 4: "},
           {kWorkload + "devices = []", "line 4: 'devices' is an empty list"},
           {kWorkload + kWorkload, "line 4: there are two cases called"},
           {"level = 1\n" + kWorkload, "line 1: 'level' belongs under [defaults]"},
           {"[[workloads]]", "line 1: a manifest has no key 'workloads'"},
           {"[[workload]]\nfile = 'absent.tc'", "line 2: "},
           {"[[workload]]\nfile = 'k.tc'\nsizes = { M = 2 }", "line 1: "},
           {"\n[[workload]\n", "line 2: "},
           {"# nothing\n", "has no [[workload]]"}}) {
    EXPECT_THAT(refusal([this, manifest = text] { read(manifest); }), HasSubstr(problem)) << text;
  }
}

}  // namespace
}  // namespace tuneyard::test
