// Operators that only move elements.
#include <algorithm>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

constexpr size_t kMostPieces = 64;

void require_shape(const Shape& shape, const Shape& expected) {
  require(shape == expected, "its tensors' shapes do not agree");
}

template <typename List>
List without(List list, int position) {
  list.erase(list.begin() + position);
  return list;
}

void write_concatenation(Site& site, bool stacks) {
  const std::vector<Argument>& pieces = site.argument("tensors").items;
  require(pieces.size() <= kMostPieces, "it has too many pieces");
  const int axis = Site::axis(site.integer("dim"), site.rank);
  const std::string& index = site.space.at[axis];
  std::string value;
  int64_t end = 0;
  for (const Argument& piece : pieces) {
    require(piece.kind == Argument::Kind::Tensor, "a tensor is missing");
    if (product(site.def.graph().values[piece.integer].shape) == 0) continue;
    const Array array = site.def.read(piece.integer);
    require(count_of(array.shape) == site.rank - int{stacks}, "its tensors' ranks do not agree");
    require_shape(stacks ? array.shape : without(array.shape, axis),
                  without(site.result.shape, axis));
    Subscripts at = site.space.at;
    at[axis] = shifted(index, -end);
    end += stacks ? 1 : array.shape[axis];
    const std::string element = site.element(array, stacks ? without(at, axis) : at);
    value += end == site.result.shape[axis] ? element
                                            : fmt::format("{} < {} ? {} : ", index, end, element);
  }
  require(end == site.result.shape[axis], "its tensors' shapes do not agree");
  site.define(value);
}

void write_slice_scatter(Site& site) {
  const int axis = Site::axis(site.integer("dim"), site.rank);
  const int64_t extent = site.result.shape[axis];
  const auto bound = [&](std::string_view name, int64_t usual) {
    const int64_t given = site.has(name) ? site.integer(name) : usual;
    return std::clamp<int64_t>(given < 0 ? given + extent : given, 0, extent);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = bound("end", extent);
  const int64_t step = site.integers("step", 1)[0];
  require(step > 0 && start < end, "its slice is empty");
  const Array source = site.array("src");
  Shape shape = site.result.shape;
  shape[axis] = ceil_div(end - start, step);
  require_shape(source.shape, shape);
  Subscripts at = site.space.at;
  std::string inside = fmt::format("{0} >= {1} && {0} < {2}", at[axis], start, end);
  at[axis] = shifted(at[axis], -start);
  if (step > 1) {
    inside += fmt::format(" && {} % {} == 0", at[axis], step);
    at[axis] = fmt::format("({}/{})", at[axis], step);
  }
  site.define(fmt::format("{} ? {} : {}", inside, site.element(source, at),
                          site.operand("self", site.space.at)));
}

void write_select_scatter(Site& site) {
  const int axis = Site::axis(site.integer("dim"), site.rank);
  const int index = Site::axis(site.integer("index"), static_cast<int>(site.result.shape[axis]));
  const Array source = site.array("src");
  require_shape(source.shape, without(site.result.shape, axis));
  const Subscripts& at = site.space.at;
  site.define(fmt::format("{} == {} ? {} : {}", at[axis], index,
                          site.element(source, without(at, axis)), site.operand("self", at)));
}

void write_padding(Site& site) {
  require(!site.has("mode") || site.argument("mode").text == "constant", "it is not constant");
  const Array input = site.array("self");
  const Shape pad = site.integers("pad");
  require(
      count_of(input.shape) == site.rank && pad.size() % 2 == 0 && count_of(pad) <= 2 * site.rank,
      "its tensors' ranks do not agree");
  Subscripts at = site.space.at;
  Shape shape = input.shape;
  std::string inside = "bool(1)";
  for (int i = 0, axis = site.rank - 1; i < count_of(pad); i += 2, --axis) {
    if (pad[i] > 0) inside += fmt::format(" && {} >= {}", at[axis], pad[i]);
    if (pad[i + 1] > 0) inside += fmt::format(" && {} < {}", at[axis], pad[i] + shape[axis]);
    at[axis] = shifted(at[axis], -pad[i]);
    shape[axis] += pad[i] + pad[i + 1];
  }
  require_shape(site.result.shape, shape);
  site.define(fmt::format("{} ? {} : {}", inside, site.element(input, at),
                          site.has("value") ? site.operand("value", {}) : literal(0, site.work)));
}

/// Matches runs of axes with equal products, so that only axes that are merged need a division.
void write_reshape(Site& site) {
  const Array input = site.array("self");
  const Shape& shape = site.result.shape;
  require(product(input.shape) == product(shape), "its tensors' shapes do not agree");
  Subscripts at(input.shape.size(), "0");
  for (int from = 0, to = 0; from < count_of(at);) {
    const int first = from;
    int64_t wanted = input.shape[from++];
    std::string position = "0";
    for (int64_t covered = 1; covered != wanted;) {
      if (covered > wanted) {
        wanted *= input.shape[from++];
      } else {
        position = combined(shape[to], position, site.space.at[to]);
        covered *= shape[to++];
      }
    }
    for (int axis = first; axis < from; ++axis) {
      wanted /= input.shape[axis];
      at[axis] = wanted == 1 ? position : fmt::format("({}/{})", position, wanted);
      if (axis > first) at[axis] = fmt::format("({}%{})", at[axis], input.shape[axis]);
    }
  }
  site.define(site.element(input, at));
}

void write_flip(Site& site) {
  Subscripts at = site.space.at;
  for (const int64_t number : site.integers("dims")) {
    const int axis = Site::axis(number, site.rank);
    at[axis] = fmt::format("({}-1-{})", size_text(site.result.shape[axis]), site.space.at[axis]);
  }
  site.define(site.operand("self", at));
}

/// The axes of `indices` take the place of `table`'s `axis`.
void write_lookup(Site& site, const Array& table, int axis, const Array& indices) {
  // A tensor leaves out an axis of extent 1, and the check of its subscript with it.
  require(table.shape[axis] > 1, "its table has one row");
  require(indices.type == ScalarType::Int64 || indices.type == ScalarType::Int32,
          "its indices are not integers");
  Shape shape = without(table.shape, axis);
  shape.insert(shape.begin() + axis, indices.shape.begin(), indices.shape.end());
  require_shape(site.result.shape, shape);
  site.def.limit_values(indices, table.shape[axis]);
  Subscripts at = site.space.at;
  const auto first = at.begin() + axis;
  const auto last = first + count_of(indices.shape);
  const std::string row = indices.at({first, last});
  at.insert(at.erase(first, last), row);
  site.define(site.element(table, at));
}

void write_embedding(Site& site) {
  const Array table = site.array("weight");
  require(table.shape.size() == 2, "its table is not a matrix");
  write_lookup(site, table, 0, site.array("indices"));
}

void write_index_select(Site& site) {
  const Array table = site.array("self");
  Array indices = site.array("index");
  if (indices.shape.empty()) indices.shape = {1};
  write_lookup(site, table, Site::axis(site.integer("dim"), count_of(table.shape)), indices);
}

}  // namespace

void add_movement_rules(Rules& rules) {
  rules.add("cat concat", Family::Movement, [](Site& s) { write_concatenation(s, false); });
  rules.add("stack", Family::Movement, [](Site& s) { write_concatenation(s, true); });
  rules.add("slice_scatter", Family::Movement, write_slice_scatter);
  rules.add("select_scatter", Family::Movement, write_select_scatter);
  rules.add("constant_pad_nd pad", Family::Movement, write_padding);
  rules.add("view_copy _reshape_copy", Family::Movement, write_reshape);
  rules.add("flip", Family::Movement, write_flip);
  rules.add("embedding", Family::Gather, write_embedding);
  rules.add("index_select", Family::Gather, write_index_select);
}

}  // namespace tuneyard::graph
