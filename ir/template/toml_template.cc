#include <algorithm>
#include <cmath>

#include "ir/limits.h"
#include "ir/template/template.h"
#include "support/files.h"
#include "support/text.h"
#include "support/toml_reader.h"

namespace tuneyard::templates {
namespace {

using Names = TomlReader::Names;
using Access = Argument::Access;

const Names kKeys{"source",  "entry",       "language", "includes",   "flags",
                  "timeout", "constraints", "sizes",    "parameters", "defines",
                  "launch",  "argument",    "reference"};
const Names kArgumentKeys{"name",   "type", "shape", "access",   "symbol", "value",
                          "values", "fill", "file",  "expected", "rtol",   "atol"};
const Names kLanguages{"c", "cuda", "hip"};
/// By `Argument::Access`.
const Names kAccesses{"in", "out", "inout", "scratch"};

std::string backend_for(const std::string& language) { return language == "c" ? "cpu" : language; }

class Reader : TomlReader {
 public:
  explicit Reader(const Source& source)
      : TomlReader(source.name, source.text), made_{.name = source.name} {}

  Template read() {
    if (root().contains("workload"))
      throw InputError("{} is a manifest, not a template; give it to 'tuneyard sweep'", made_.name);
    table(root(), "a template", kKeys);
    take_code();
    for (const auto& [name, node] : entries("sizes"))
      made_.sizes[name] = number(*node, name, 1, kMaxExtent);
    for (const auto& [name, node] : entries("parameters")) take_parameter(name, *node);
    for (const auto& [name, node] : entries("defines"))
      made_.defines.emplace_back(name, formula(*node));
    for (const toml::node* node : items(root(), "constraints"))
      made_.constraints.push_back(formula(*node));
    if (const toml::node* node = root().get("launch")) take_launch(*node);
    const toml::node* reference = root().get("reference");
    if (reference != nullptr) take_reference(*reference);
    for (const toml::node* node : list(needed(root(), "argument", "a template"), "argument"))
      take_argument(table(*node, "an [[argument]]", kArgumentKeys));
    return std::move(made_);
  }

 private:
  const toml::node& needed(const toml::table& from, const char* key, std::string_view what) const {
    if (!from.contains(key)) fail(from, fmt::format("{} needs '{}'", what, key));
    return *from.get(key);
  }

  static std::vector<const toml::node*> items(const toml::table& from, std::string_view key) {
    return from.contains(key) ? items_of(*from.get(key)) : std::vector<const toml::node*>();
  }

  /// In the order in which they were written.
  std::vector<std::pair<std::string, const toml::node*>> entries(const char* key) const {
    std::vector<std::pair<std::string, const toml::node*>> all;
    if (!root().contains(key)) return all;
    for (const auto& [name, node] : table(*root().get(key), fmt::format("[{}]", key), {})) {
      if (name.str() == "constraints") fail(name, "'constraints' belongs above the first table");
      all.emplace_back(name.str(), &node);
    }
    std::ranges::sort(all, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    return all;
  }

  size_t one_of(const toml::node& node, std::string_view name, const Names& choices) const {
    const auto found = std::ranges::find(choices, lowercase(text(node, name)));
    if (found == choices.end())
      fail(node, fmt::format("'{}' must be one of {}", name, join(choices)));
    return found - choices.begin();
  }

  Value value(const toml::node& node) const {
    if (const auto whole = node.value_exact<int64_t>()) return {*whole};
    if (const auto flag = node.value_exact<bool>()) return {*flag};
    if (const auto word = node.value_exact<std::string>()) return {*word};
    if (const auto real = node.value_exact<double>(); real && std::isfinite(*real)) return {*real};
    fail(node, "a value must be a finite number, text, true or false");
  }

  Formula formula(const toml::node& node) const {
    return node.is_string() ? Formula(node.as_string()->get(), place_of(node))
                            : Formula(value(node), place_of(node));
  }

  std::string file(const toml::table& from, const char* key) const {
    return from.contains(key) ? attachment_name(text(*from.get(key), key)) : "";
  }

  Names languages() const {
    Names named;
    if (const toml::node* given = root().get("language")) {
      for (const toml::node* node : list(*given, "language"))
        named.push_back(kLanguages[one_of(*node, "language", kLanguages)]);
      if (named.size() > 1 && std::ranges::count(named, "c") > 0)
        fail(*given, "one source can be both CUDA and HIP, but not C as well");
      return named;
    }
    const std::string ending = Path(made_.source).extension();
    if (ending == ".cu" || ending == ".cuh") return {"cuda"};
    if (ending == ".c" || ending == ".hip") return {ending.substr(1)};
    fail(*root().get("source"), "its ending does not say whether 'language' is c, cuda or hip");
  }

  void take_code() {
    made_.source = attachment_name(text(needed(root(), "source", "a template"), "source"));
    made_.entry = text(needed(root(), "entry", "a template"), "entry");
    for (const std::string& each : texts(items(root(), "includes"), "includes"))
      made_.includes.push_back(attachment_name(each));
    const Names named = languages();
    const toml::table* by_language = root().get_as<toml::table>("flags");
    if (by_language != nullptr) table(*by_language, "'flags'", named);
    for (const std::string& language : named) {
      made_.backends.push_back(backend_for(language));
      made_.flags[backend_for(language)] = texts(
          by_language != nullptr ? items(*by_language, language) : items(root(), "flags"), "flags");
    }
    if (const toml::node* node = root().get("timeout")) {
      made_.call_seconds = duration(*node, "timeout");
      if (made_.call_seconds == 0) fail(*node, "'timeout' must be above 0");
    }
  }

  void take_parameter(const std::string& name, const toml::node& node) {
    TuningParameter& parameter = made_.parameters.emplace_back(TuningParameter{name});
    const toml::node* values = &node;
    if (node.is_table()) {
      const toml::table& from = table(node, "a parameter", {"values", "default"});
      values = &needed(from, "values", "a parameter");
      if (const toml::node* usual = from.get("default")) parameter.usual = value(*usual);
    }
    if (values->is_string()) {
      parameter.stated = formula(*values);
      return;
    }
    Value::List all;
    for (const toml::node* each : list(*values, name)) all.push_back(value(*each));
    parameter.stated = Formula(Value::list_of(std::move(all)), place_of(*values));
  }

  std::array<Formula, 3> extents(const toml::table& from, const char* key) const {
    const toml::node& node = needed(from, key, "[launch]");
    const std::vector<const toml::node*> given = list(node, key);
    std::array<Formula, 3> all;
    if (given.size() > all.size()) fail(node, fmt::format("'{}' has more than three axes", key));
    for (size_t axis = 0; axis < all.size(); ++axis)
      all.at(axis) = axis < given.size() ? formula(*given[axis]) : Formula(Value{int64_t{1}});
    return all;
  }

  void take_launch(const toml::node& node) {
    const toml::table& from = table(node, "[launch]", {"grid", "block", "shared"});
    made_.launch = {extents(from, "grid"), extents(from, "block"),
                    from.contains("shared") ? formula(*from.get("shared")) : Formula()};
  }

  StatedTolerance tolerance_in(const toml::table& from, StatedTolerance tolerance) const {
    for (const auto& [key, bound] :
         {std::pair("rtol", &tolerance.relative), std::pair("atol", &tolerance.absolute)}) {
      if (!from.contains(key)) continue;
      *bound = from.get(key)->value<double>();
      if (!(*bound >= 0 && *bound < HUGE_VAL))
        fail(*from.get(key), fmt::format("'{}' must be a number from 0 up", key));
    }
    return tolerance;
  }

  void take_reference(const toml::node& node) {
    const toml::table& from =
        table(node, "[reference]", {"def", "file", "entry", "configuration", "rtol", "atol"});
    tolerance_ = tolerance_in(from, {});
    if (std::ranges::count_if(Names{"def", "file", "configuration"},
                              [&](const std::string& key) { return from.contains(key); }) > 1)
      fail(from, "[reference] takes only one of 'def', 'file' and 'configuration'");
    if (const toml::node* trusted = from.get("configuration")) {
      made_.trusted.emplace();
      for (const auto& [name, each] : table(*trusted, "'configuration'", {}))
        made_.trusted->emplace(name.str(), value(each));
    }
    if (!from.contains("def") && !from.contains("file")) return;
    Def& def = made_.def.emplace(Def{file(from, "file"), place_of(from)});
    if (const toml::node* inside = from.get("def"))
      def.workload.source = {"the def in " + made_.name, text(*inside, "def")};
    if (const toml::node* entry = from.get("entry")) def.workload.entry = text(*entry, "entry");
  }

  void take_argument(const toml::table& from) {
    Argument& argument = made_.arguments.emplace_back(
        Argument{text(needed(from, "name", "an [[argument]]"), "name"), place_of(from)});
    const toml::node& type = needed(from, "type", "an [[argument]]");
    const auto known = scalar_type_named(text(type, "type"));
    if (!known) {
      fail(type, fmt::format("'{}' is not a type, such as float, half, bfloat16, int or uint8",
                             text(type, "type")));
    }
    argument.type = *known;
    if (from.contains("shape")) argument.shape.emplace();
    for (const toml::node* extent : items(from, "shape"))
      argument.shape->push_back(formula(*extent));
    if (const toml::node* node = from.get("access"))
      argument.access = static_cast<Access>(one_of(*node, "access", kAccesses));
    if (const toml::node* node = from.get("symbol"); node != nullptr && flag(*node, "symbol"))
      argument.passing = Argument::Passing::Symbol;
    argument.is_checked = argument.access == Access::Out || argument.access == Access::InOut;
    argument.tolerance = tolerance_in(from, tolerance_);
    argument.expected.file = file(from, "expected");

    if (std::ranges::count_if(Names{"value", "values", "fill", "file"},
                              [&](const std::string& key) { return from.contains(key); }) > 1)
      fail(from, "an [[argument]] takes only one of 'value', 'values', 'fill' and 'file'");
    if (from.contains(argument.shape ? "value" : "fill"))
      fail(from, "a scalar has a 'value', and an array has a 'shape' and perhaps a 'fill'");
    if (const toml::node* node = from.get(argument.shape ? "fill" : "value"))
      argument.start.formula = formula(*node);
    if (const toml::node* node = from.get("values")) argument.values = text(*node, "values");
    argument.start.file = file(from, "file");
  }

  Template made_;
  StatedTolerance tolerance_;
};

}  // namespace

Template read_toml(const Source& source) { return Reader(source).read(); }

}  // namespace tuneyard::templates
