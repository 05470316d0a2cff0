// A graph's text, in both directions.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/graph/graph.h"
#include "ir/graph/sizes.h"
#include "support/error.h"
#include "support/json.h"

namespace tuneyard::graph {
namespace {

using Kind = Argument::Kind;

constexpr int kFormat = 1;
constexpr int kFormatWithSizes = 2;
constexpr std::array<std::string_view, 4> kValueKinds{"input", "weight", "computed", "view"};

[[noreturn]] void refuse(const Json& found, std::string_view wanted) {
  constexpr size_t kMostShown = 60;
  throw InputError("the graph has {} where it needs {}",
                   found.dump(-1, ' ', true, Json::error_handler_t::replace).substr(0, kMostShown),
                   wanted);
}

/// Null if it is absent or null.
const Json* optional_member(const Json& object, const char* key) {
  if (!object.is_object()) refuse(object, "an object");
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& member(const Json& object, const char* key) {
  const Json* found = optional_member(object, key);
  if (!found) refuse(object, fmt::format("an object with \"{}\"", key));
  return *found;
}

int64_t read_integer(const Json& json) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX))
    refuse(json, "an integer of 64 bits");
  return json.get<int64_t>();
}

int read_int(const Json& json) {
  const int64_t number = read_integer(json);
  if (number < INT32_MIN || number > INT32_MAX) refuse(json, "an integer of 32 bits");
  return static_cast<int>(number);
}

bool read_flag(const Json& json) {
  if (!json.is_boolean()) refuse(json, "true or false");
  return json.get<bool>();
}

std::string read_text(const Json& json) {
  if (!json.is_string()) refuse(json, "a string");
  return json.get<std::string>();
}

template <typename Read>
auto read_list(const Json& json, const Read& read_item) {
  if (!json.is_array()) refuse(json, "a list");
  std::vector<decltype(read_item(json))> items;
  items.reserve(json.size());
  for (const Json& item : json) items.push_back(read_item(item));
  return items;
}

Size read_size(const Json& json) {
  Size size{"", read_integer(member(json, "least")), read_integer(member(json, "most")),
            read_integer(member(json, "value"))};
  if (const Json* name = optional_member(json, "name")) size.name = read_text(*name);
  if (size.least < 1 || size.value < size.least || size.most < size.value || size.most > INT32_MAX)
    refuse(json, "a size from 1 up, with a value within its bounds");
  return size;
}

/// Reads what may have formulas, and leaves the numbers that those give for later.
class Reader {
 public:
  /// `formulas` is null for a graph with no sizes.
  explicit Reader(Formulas* formulas) : formulas_(formulas) {}

  int read_formula(const Json& json) const {
    if (formulas_ == nullptr) refuse(json, "a number, since it has no sizes");
    return formulas_->add(read_text(json));
  }

  Value read_value(const Json& json) const {
    const auto kind = std::ranges::find(kValueKinds, read_text(member(json, "kind")));
    if (kind == kValueKinds.end()) refuse(json["kind"], "input, weight, computed or view");
    Value value;
    value.kind = static_cast<Value::Kind>(kind - kValueKinds.begin());
    value.type = read_text(member(json, "type"));
    value.element_bytes = read_int(member(json, "element_bytes"));
    const auto read_number = [&](const Json& number) {
      value.formulas.push_back(number.is_string() ? read_formula(number) : kNoFormula);
      return number.is_string() ? 0 : read_integer(number);
    };
    value.shape = read_list(member(json, "shape"), read_number);
    value.strides = read_list(member(json, "strides"), read_number);
    const Json* offset = optional_member(json, "offset");
    value.offset = read_number(offset ? *offset : Json(0));
    if (std::ranges::max(value.formulas) == kNoFormula ||
        value.shape.size() != value.strides.size())
      value.formulas.clear();
    if (const Json* name = optional_member(json, "name")) value.name = read_text(*name);
    if (const Json* base = optional_member(json, "base")) value.base = read_int(*base);
    if (const Json* device = optional_member(json, "device")) value.device = read_text(*device);
    if (const Json* range = optional_member(json, "range")) {
      const Shape ends = read_list(*range, read_integer);
      if (ends.size() != 2) refuse(*range, "the two ends of a range");
      value.range = Range{ends[0], ends[1]};
    }
    return value;
  }

  Argument read_argument(const Json& json) const {
    if (json.is_null()) return {};
    if (json.is_boolean()) return {.kind = Kind::Bool, .integer = json.get<bool>()};
    if (json.is_number_float()) return {.kind = Kind::Real, .real = json.get<double>()};
    if (json.is_number()) return {.kind = Kind::Integer, .integer = read_integer(json)};
    if (json.is_string()) return {.kind = Kind::Text, .text = read_text(json)};
    if (json.is_array()) {
      return {.kind = Kind::List,
              .items = read_list(json, [&](const Json& item) { return read_argument(item); })};
    }
    if (json.contains("integer"))
      return {.kind = Kind::Integer, .formula = read_formula(json["integer"])};
    if (json.contains("float")) return {.kind = Kind::Real, .formula = read_formula(json["float"])};
    if (json.contains("value")) return {.kind = Kind::Tensor, .integer = read_int(json["value"])};
    if (json.contains("type")) return {.kind = Kind::Type, .text = read_text(json["type"])};
    if (json.contains("device")) return {.kind = Kind::Device};
    const std::string word = json.contains("real") ? read_text(json["real"]) : "";
    if (word != "inf" && word != "-inf" && word != "nan") refuse(json, "an operator's argument");
    return {.kind = Kind::Real, .real = word == "nan" ? NAN : word == "inf" ? INFINITY : -INFINITY};
  }

  Node read_node(const Json& json) const {
    Node node;
    node.id = read_text(member(json, "id"));
    node.op = read_text(member(json, "op"));
    node.outputs = read_list(member(json, "outputs"), read_int);
    const Json& arguments = member(json, "arguments");
    if (!arguments.is_object()) refuse(arguments, "arguments by name");
    for (const auto& entry : arguments.items())
      node.arguments.emplace_back(read_argument(entry.value())).name = entry.key();
    if (const Json* random = optional_member(json, "random")) node.is_random = read_flag(*random);
    return node;
  }

 private:
  Formulas* formulas_;
};

Graph::Write read_write(const Json& json) {
  return {read_int(member(json, "to")), read_int(member(json, "from"))};
}

template <typename Item>
Json list_json(const Graph& graph, const std::vector<Item>& items,
               Json (*item_json)(const Graph&, const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(item_json(graph, item));
  return list;
}

Json formula_json(const Graph& graph, const int& formula) {
  return (*graph.formulas)[formula].text();
}

Json size_json(const Graph& /*graph*/, const Size& size) {
  return {{"name", size.name}, {"least", size.least}, {"most", size.most}, {"value", size.value}};
}

Json value_json(const Graph& graph, const Value& value) {
  Json json{{"kind", kValueKinds[static_cast<int>(value.kind)]},
            {"name", value.name},
            {"type", value.type},
            {"element_bytes", value.element_bytes},
            {"shape", value.shape},
            {"strides", value.strides}};
  if (value.kind == Value::Kind::View) {
    json["base"] = value.base;
    json["offset"] = value.offset;
  }
  const size_t rank = value.shape.size();
  for (size_t i = 0; i < value.formulas.size(); ++i) {
    if (value.formulas[i] == kNoFormula) continue;
    (i < rank       ? json["shape"][i]
     : i < 2 * rank ? json["strides"][i - rank]
                    : json["offset"]) = formula_json(graph, value.formulas[i]);
  }
  if (value.device != "cpu") json["device"] = value.device;
  if (value.range) json["range"] = Shape{value.range->begin, value.range->end};
  return json;
}

Json argument_json(const Graph& graph, const Argument& argument) {
  if (argument.formula != kNoFormula)
    return {
        {argument.kind == Kind::Real ? "float" : "integer", formula_json(graph, argument.formula)}};
  switch (argument.kind) {
    case Kind::None: return nullptr;
    case Kind::Bool: return argument.integer != 0;
    case Kind::Integer: return argument.integer;
    case Kind::Real:
      if (std::isfinite(argument.real)) return argument.real;
      return {{"real", std::isnan(argument.real) ? "nan" : argument.real > 0 ? "inf" : "-inf"}};
    case Kind::Text: return argument.text;
    case Kind::Tensor: return {{"value", argument.integer}};
    case Kind::Type: return {{"type", argument.text}};
    case Kind::Device: return {{"device", true}};
    case Kind::List: return list_json(graph, argument.items, argument_json);
  }
  bug("an argument of no kind");
}

Json node_json(const Graph& graph, const Node& node) {
  Json arguments = Json::object();
  for (const Argument& each : node.arguments) arguments[each.name] = argument_json(graph, each);
  return {{"id", node.id},
          {"op", node.op},
          {"arguments", std::move(arguments)},
          {"outputs", node.outputs},
          {"random", node.is_random}};
}

Json write_json(const Graph& /*graph*/, const Graph::Write& write) {
  return {{"to", write.to}, {"from", write.from}};
}

}  // namespace

Graph read_graph(const std::string& text) {
  const Json json = parse_json(text, "the graph");
  const int64_t format = read_integer(member(json, "format"));
  if (format != kFormat && format != kFormatWithSizes) {
    throw InputError(
        "the graph has format {}, but this version of Tuneyard reads formats {} and {}", format,
        kFormat, kFormatWithSizes);
  }
  Graph graph;
  if (const Json* sizes = optional_member(json, "sizes"))
    graph.sizes = read_list(*sizes, read_size);
  if (count_of(graph.sizes) > kMostSizes)
    throw InputError("the graph has more than the limit of {} sizes that vary", kMostSizes);
  const auto formulas =
      graph.sizes.empty() ? nullptr : std::make_shared<Formulas>(count_of(graph.sizes));
  const Reader reader(formulas.get());
  graph.formulas = formulas;
  if (const Json* conditions = optional_member(json, "conditions"))
    graph.conditions =
        read_list(*conditions, [&](const Json& each) { return reader.read_formula(each); });
  if (const Json* name = optional_member(json, "name")) graph.name = read_text(*name);
  graph.values =
      read_list(member(json, "values"), [&](const Json& each) { return reader.read_value(each); });
  graph.nodes =
      read_list(member(json, "nodes"), [&](const Json& each) { return reader.read_node(each); });
  graph.inputs = read_list(member(json, "inputs"), read_int);
  graph.weights = read_list(member(json, "weights"), read_int);
  graph.results = read_list(member(json, "results"), read_int);
  graph.writes = read_list(member(json, "writes"), read_write);
  graph.outputs = read_list(member(json, "outputs"), read_int);
  if (const Json* frozen = optional_member(json, "frozen"))
    graph.has_frozen_weights = read_flag(*frozen);
  if (const Json* backward = optional_member(json, "backward"))
    graph.is_backward = read_flag(*backward);
  if (const Json* residuals = optional_member(json, "residuals"))
    graph.residual_count = std::clamp(read_int(*residuals), 0, count_of(graph.outputs));
  const Shape typical = typical_sizes(graph);
  if (const std::string fault = complaint_about(graph, typical); !fault.empty())
    throw InputError("the graph does not hold for its own sizes: {}", fault);
  graph = at_sizes(std::move(graph), typical);
  check_graph(graph);
  return graph;
}

std::string to_text(const Graph& graph) {
  Json json{{"format", graph.sizes.empty() ? kFormat : kFormatWithSizes},
            {"name", graph.name},
            {"values", list_json(graph, graph.values, value_json)},
            {"nodes", list_json(graph, graph.nodes, node_json)},
            {"inputs", graph.inputs},
            {"weights", graph.weights},
            {"results", graph.results},
            {"writes", list_json(graph, graph.writes, write_json)},
            {"outputs", graph.outputs}};
  // Cache keys hash this text, and those of frozen graphs have never had the member.
  if (!graph.has_frozen_weights) json["frozen"] = false;
  if (graph.is_backward) json["backward"] = true;
  if (graph.residual_count > 0) json["residuals"] = graph.residual_count;
  if (!graph.sizes.empty()) {
    json["sizes"] = list_json(graph, graph.sizes, size_json);
    json["conditions"] = list_json(graph, graph.conditions, formula_json);
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tuneyard::graph
