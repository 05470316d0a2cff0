#include <gmock/gmock.h>

#include <set>

#include "kernels/mapper.h"
#include "kernels/template/source_tree.h"
#include "kinds/template/template_tunable.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/world.h"
#include "tuner/strategy.h"

namespace tuneyard::test {
namespace {

/// Nine parameters, from a to i, of ten values each.
Workload billion_points(const std::string& constraints) {
  std::string text = R"(source = "k.c"
entry = "k"
argument = [{name = "y", type = "int", shape = [1], access = "out"}]
reference = {configuration = {}}
constraints = [)" + constraints +
                     "]\n[parameters]\n";
  for (char name = 'a'; name <= 'i'; ++name) text += name + std::string(" = 'range(1, 11)'\n");
  return {.source = {"t.toml", text}, .kind = "template", .files = {{"k.c", {}}}};
}

std::unique_ptr<Mapper> mapper_with(const std::string& constraints) {
  return TemplateTunable(billion_points(constraints)).mapper(cpu_class());
}

TEST(TemplateSpaces, RefuseConstraintsThatAreSlowAloneOrTogether) {
  std::string many = "'a > 0'";
  for (int i = 0; i < 100; ++i) many += ", 'sum([j * a for j in range(100)]) > 0'";
  for (const std::string& slow :
       {std::string("'sum([j * a + b for j in range(60000)]) == 1'"), many}) {
    EXPECT_THAT([&] { mapper_with(slow); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr("may take 20000 steps")));
  }
  // Where that shows only at other configurations, those are illegal.
  const auto mapper = mapper_with("'len(range(1 + 6000 * (a - 1))) > 0'");
  Random random(1);
  for (int i = 0; i < 20; ++i) EXPECT_LT(mapper->space().sample(random)[0], 4);
}

TEST(TemplateSpaces, RefuseFormulasThatAreSlowToReadTogether) {
  Workload many = billion_points("");
  for (int i = 0; i < 100; ++i)
    many.source.text += fmt::format("p{} = '[sum([j for j in range(60000)])]'\n", i);
  EXPECT_THAT([&] { templates::analyse_template(many); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("takes too long")));
}

TEST(TemplateSpaces, GiveEveryStrategyNewLegalPointsHoweverSparseTheyAre) {
  for (const std::string constraints :
       {"'a * b <= 32', 'c % d == 0', 'e + f > g'", "'a+b+c+d+e+f+g+h+i == 86'",
        "'a*b*c*d*e*f*g*h*i == 5040'", "'a < b < c < d < e', 'f == g == h == i'"}) {
    const auto mapper = mapper_with(constraints);
    for (const std::string& name : strategy_names()) {
      const auto strategy = make_strategy(name, mapper->space(), 1);
      Random random(1);
      std::set<Point> seen;
      for (int trial = 0; trial < 30; ++trial) {
        const std::vector<Point> points = strategy->ask(1);
        ASSERT_EQ(points.size(), 1) << name << " with " << constraints;
        EXPECT_TRUE(mapper->space().is_legal(points[0]));
        EXPECT_TRUE(seen.insert(points[0]).second);
        strategy->tell(points[0], 1 + random.unit());
      }
    }
  }
}

TEST(TemplateSpaces, AreExhaustedWithoutVisitingWhatIsIllegal) {
  const auto mapper = mapper_with("'a < b < c < d < e < f < g < h < i'");
  EXPECT_THAT(make_strategy("exhaustive", mapper->space(), 0)->ask(100), testing::SizeIs(10));
}

TEST(TemplateSpaces, WithNoLegalPointAreRefused) {
  EXPECT_THAT(refusal([] { mapper_with("'a + b > 20'"); }),
              testing::HasSubstr("no configuration is legal; with a=1 b=1"));
  EXPECT_THAT(refusal([] { mapper_with("'a+b+c+d+e+f+g+h+i > 90'"); }),
              testing::HasSubstr("no legal configuration was found"));
}

TEST(TemplateSpaces, ChangeTheirEditionAndNotTheKey) {
  const std::string unconstrained = templates::analyse_template(billion_points("")).structure;
  EXPECT_EQ(templates::analyse_template(billion_points("'a < 9'")).structure, unconstrained);
  // This one moves the trusted configuration.
  EXPECT_NE(templates::analyse_template(billion_points("'a > 1'")).structure, unconstrained);
  EXPECT_NE(mapper_with("'a > 1'")->space().edition, mapper_with("")->space().edition);
  EXPECT_EQ(mapper_with("'a > 1'")->space().edition, mapper_with("'a>1'")->space().edition);
}

TEST(TemplateFiles, StayInsideTheCompilersFolderWhateverTheyAreCalled) {
  const TemporaryFolder folder;
  Workload workload = billion_points("");
  workload.files["../../up.h"] = workload.files["a/../../../../b.h"] = {"x"};
  workload.files[folder.path() / "absolute.h"] = {"x"};
  const Path inside = folder.path() / "1/2/3/4";
  templates::SourceTree(*templates::analyse_template(workload).bound, "cpu").lay_out(inside);
  int files = 0;
  for (const auto& each : std::filesystem::recursive_directory_iterator(folder.path())) {
    if (!each.is_regular_file()) continue;
    EXPECT_THAT(each.path().string(), testing::StartsWith(inside.string() + "/"));
    ++files;
  }
  EXPECT_EQ(files, 4);
}

}  // namespace
}  // namespace tuneyard::test
