#include "runtime/sweep/manifest.h"

#include <algorithm>
#include <set>

#include "ir/limits.h"
#include "support/log.h"
#include "support/text.h"
#include "support/toml_reader.h"
#include "tunable/tunable.h"
#include "tuner/strategy.h"

namespace tuneyard {
namespace {

using Names = std::vector<std::string>;
using Sizes = std::map<std::string, int64_t>;

constexpr size_t kMostCases = 10'000;

const Names kBudgetKeys{"level", "trials", "time"};
const Names kSettingKeys{
    "level",    "trials", "time",     "budgets", "devices",  "optional_devices",
    "gpu_only", "timing", "strategy", "seed",    "tolerance"};
const Names kWorkloadKeys{"name", "file", "entry", "sizes", "scalars", "values"};

Names operator+(Names a, const Names& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

class Reader : TomlReader {
 public:
  explicit Reader(const Path& path)
      : TomlReader(path, read_text_file(path, kMaxSourceBytes)), path_(path) {}

  std::vector<SweepCase> read() {
    const toml::table& manifest = root();
    for (const auto& [key, value] : manifest) {
      if (std::ranges::count(kSettingKeys, key.str()) > 0)
        fail(key, fmt::format("'{}' belongs under [defaults] or a [[workload]]", key.str()));
    }
    table(manifest, "a manifest", {"defaults", "workload"});
    const toml::table none;
    const toml::node* stated = manifest.get("defaults");
    const toml::table& defaults =
        stated != nullptr ? table(*stated, "[defaults]", kSettingKeys) : none;
    // A mistake in them is named before any in a workload.
    SweepCase unused;
    take_settings(defaults, unused);
    const toml::node* workloads = manifest.get("workload");
    if (workloads == nullptr) throw InputError("{} has no [[workload]]", path_.string());
    for (const toml::node* node : list(*workloads, "workload"))
      add_cases(table(*node, "a [[workload]]", kWorkloadKeys + kSettingKeys), defaults);
    return std::move(cases_);
  }

 private:
  std::optional<Budget> budget_in(const toml::table& from, const Workload& workload) const {
    const auto is_given = [&](const std::string& key) { return from.contains(key); };
    if (std::ranges::none_of(kBudgetKeys, is_given)) return std::nullopt;
    Budget budget;
    if (const toml::node* node = from.get("level")) {
      const int64_t level = number(*node, "level", 0, kHighestLevel);
      budget = budget_of_level(level, kind_of(workload).is_planned);
    }
    if (budget.trials == 0 && (is_given("trials") || is_given("time")))
      fail(*from.get("level"), "level 0 never searches, so it does not go with trials or a time");
    if (const toml::node* node = from.get("trials"))
      budget.trials = number(*node, "trials", 0, Budget::kAnyTrials);
    if (const toml::node* node = from.get("time")) budget.seconds = duration(*node, "time");
    return budget;
  }

  void take_budgets(const toml::table& from, SweepCase& to) const {
    const std::optional<Budget> own = budget_in(from, to.workload);
    if (own) to.stages = {{*own}};
    const toml::node* budgets = from.get("budgets");
    if (budgets == nullptr) return;
    if (own) fail(*budgets, "'budgets' does not go with a level, trials or a time beside it");
    to.stages.clear();
    for (const toml::node* node : list(*budgets, "budgets")) {
      const toml::table& each = table(*node, "a budget", kBudgetKeys + Names{"device"});
      const std::optional<Budget> budget = budget_in(each, to.workload);
      if (!budget) fail(*node, "a budget needs a level, trials or a time");
      const toml::node* device = each.get("device");
      to.stages.push_back({*budget, device != nullptr ? text(*device, "device") : "all"});
    }
  }

  void take_settings(const toml::table& from, SweepCase& to) const {
    take_budgets(from, to);
    for (const auto& [key, node] : from) {
      const std::string_view name = key.str();
      if (name == "devices") to.devices = texts(list(node, name), name);
      if (name == "optional_devices") to.optional_devices = texts(list(node, name), name);
      if (name == "seed") to.seed = number(node, name, 0, INT64_MAX);
      if (name == "gpu_only") to.gpu_only = flag(node, name);
      if (name == "timing") {
        const auto timing = timing_named(text(node, name));
        if (!timing) fail(node, R"('timing' must be "warm" or "cold")");
        to.timing = *timing;
      } else if (name == "strategy") {
        to.strategy = text(node, name);
        at(node, [&] { check_strategy(to.strategy); });
      } else if (name == "tolerance") {
        const std::string tolerance = node.value_or("");
        to.tolerance = at(node, [&] { return parse_tolerance(tolerance); });
      }
    }
  }

  /// A list of tables gives each table's, and a list for a size gives every combination.
  std::vector<Sizes> sizes_in(const toml::node& node) const {
    std::vector<Sizes> all;
    for (const toml::node* item : list(node, "sizes")) {
      std::vector<Sizes> combinations(1);
      for (const auto& [key, values] : table(*item, "'sizes'", {})) {
        std::vector<Sizes> longer;
        for (Sizes& sizes : combinations) {
          for (const toml::node* value : list(values, key.str())) {
            sizes[std::string(key.str())] = number(*value, key.str(), 1, kMaxExtent);
            longer.push_back(sizes);
            if (cases_.size() + all.size() + longer.size() > kMostCases)
              fail(node, fmt::format("a sweep may have {} cases at most", kMostCases));
          }
        }
        combinations = std::move(longer);
      }
      all.insert(all.end(), combinations.begin(), combinations.end());
    }
    return all;
  }

  std::string scalar(const toml::node& node, std::string_view name) const {
    if (const auto whole = node.value_exact<int64_t>()) return std::to_string(*whole);
    if (const auto real = node.value_exact<double>()) return fmt::format("{}", *real);
    if (const auto flag = node.value_exact<bool>()) return *flag ? "1" : "0";
    return text(node, name);
  }

  Workload workload_in(const toml::table& from) const {
    const toml::node* file = from.get("file");
    if (file == nullptr) fail(from, "a [[workload]] needs a 'file'");
    const Path path = (path_.parent_path() / text(*file, "file")).lexically_normal();
    Workload workload = at(*file, [&] { return read_workload(path); });
    if (const toml::node* node = from.get("entry")) workload.entry = text(*node, "entry");
    if (const toml::node* node = from.get("scalars")) {
      for (const auto& [key, value] : table(*node, "'scalars'", {}))
        workload.scalars[std::string(key.str())] = scalar(value, key.str());
      at(*node, [&] { normalise(workload); });
    }
    if (const toml::node* node = from.get("values")) {
      for (const auto& [key, value] : table(*node, "'values'", {}))
        workload.values[std::string(key.str())] = text(value, key.str());
    }
    return workload;
  }

  void add_cases(const toml::table& from, const toml::table& defaults) {
    // What a level means depends on the workload.
    SweepCase common{.workload = workload_in(from), .devices = {}};
    take_settings(defaults, common);
    take_settings(from, common);
    if (common.devices.empty() && common.optional_devices.empty()) common.devices = {"all"};
    const toml::node* name = from.get("name");
    const toml::node* sizes = from.get("sizes");
    if (sizes != nullptr && kind_of(common.workload).is_planned)
      fail(*sizes, "a model has the sizes that it was exported with; export it again for others");
    const std::vector<Sizes> all = sizes != nullptr ? sizes_in(*sizes) : std::vector<Sizes>(1);
    for (const Sizes& each : all) {
      SweepCase& added = cases_.emplace_back(common);
      added.workload.sizes = each;
      const auto tunable = at(from, [&] { return make_tunable(added.workload); });
      at(from, [&] { tunable->validate(); });
      added.backends = tunable->backends();
      added.name = name != nullptr ? text(*name, "name") : tunable->summary().name;
      if (name == nullptr || all.size() > 1) added.name = tunable->title_as(added.name);
      if (added.timing == Timing::Cold && name == nullptr) added.name += " cold";
      if (!names_.insert(added.name).second)
        fail(from, fmt::format("there are two cases called '{}'; give each a 'name'", added.name));
    }
  }

  Path path_;
  std::vector<SweepCase> cases_;
  std::set<std::string> names_;
};

}  // namespace

double parse_tolerance(std::string_view text) {
  const auto percent =
      text.ends_with('%') ? parse_real(trim(text.substr(0, text.size() - 1))) : std::nullopt;
  if (percent >= 0 && percent <= 1000) return *percent / 100;
  throw InputError(R"(a tolerance must be a percentage, such as "5%")");
}

std::vector<SweepCase> read_manifest(const Path& path) { return Reader(path).read(); }

std::vector<SweepCase> known_cases(const CacheReader& reader) {
  std::vector<SweepCase> cases;
  for (WorkloadRecord& record : reader.workloads("")) {
    try {
      const auto tunable = make_tunable(record.workload);
      std::string name = tunable->title();
      if (record.timing == Timing::Cold) name += " cold";
      cases.push_back({std::move(name), std::move(record.workload), record.timing});
      cases.back().backends = tunable->backends();
    } catch (const InputError& error) {
      log(LogLevel::Warning, "passing over a stored workload: {}", error.what());
    }
  }
  std::ranges::stable_sort(cases, {}, &SweepCase::name);
  return cases;
}

}  // namespace tuneyard
