// Reductions along axes, and the norms and softmaxes that are made of them.
#include <algorithm>
#include <cfloat>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

/// PyTorch adds in a tree. Beyond this many terms, a running float32 sum strays too far from that.
constexpr int64_t kMostFloat32Terms = 1 << 14;

/// A tensor's axes, parted into those that stay and those that are reduced.
struct Rows {
  Space kept;  // With an extent of 1 for the others, so that what is written over it broadcasts.
  Space reduced;
  Subscripts at;
  int64_t length = 1;
};

Rows rows_of(const Shape& shape, const Shape& layout, const std::vector<bool>& is_reduced) {
  Shape kept = shape;
  Shape reduced = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) (is_reduced[axis] ? kept : reduced)[axis] = 1;
  Rows rows{Space::over(kept, layout), Space::over(reduced, layout, 'r'), {}, product(reduced)};
  rows.at = rows.kept.at;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_reduced[axis]) rows.at[axis] = rows.reduced.at[axis];
  }
  return rows;
}

/// All of them if `axes` is empty.
std::vector<bool> marked(const Shape& axes, int rank) {
  std::vector<bool> is_reduced(rank, axes.empty());
  for (const int64_t number : axes) {
    const int axis = Site::axis(number, std::max(rank, 1));
    if (rank > 0) is_reduced[axis] = true;
  }
  return is_reduced;
}

Array sum_of(Site& site, const Rows& rows, const std::string& term) {
  const bool widens = site.work == ScalarType::Float32 && rows.length > kMostFloat32Terms;
  const ScalarType type = widens ? ScalarType::Float64 : site.work;
  return site.def.add(rows.kept, type, "+=!", converted(term, site.work, type), rows.reduced);
}

/// Its value at `rows.kept.at`.
std::string mean_of(Site& site, const Rows& rows, const std::string& term) {
  return fmt::format("{} / {}", sum_of(site, rows, term).at(rows.kept.at), size_text(rows.length));
}

/// A reduction of "self" along "dim".
struct Reduced {
  Rows rows;
  std::string term;
  Subscripts at;  // Of a tensor over `rows.kept`, for the result's element.
};

Reduced reduced_by(Site& site) {
  const Array input = site.array("self");
  const std::vector<bool> is_reduced = marked(site.integers("dim"), count_of(input.shape));
  Reduced found{rows_of(input.shape, site.value("self").strides, is_reduced)};
  found.term = site.element(input, found.rows.at);
  Shape shape;
  for (size_t axis = 0; axis < is_reduced.size(); ++axis) {
    if (!is_reduced[axis] || site.flag("keepdim")) shape.push_back(found.rows.kept.shape[axis]);
    found.at.push_back(
        is_reduced[axis] || count_of(shape) > site.rank ? "0" : site.space.at[shape.size() - 1]);
  }
  require(shape == site.result.shape, "its tensors' shapes do not agree");
  return found;
}

void write_fold(Site& site, const std::string& assignment) {
  const auto [rows, term, at] = reduced_by(site);
  site.define(site.reduction(rows.kept, assignment, term, rows.reduced).at(at));
}

void write_sum(Site& site, bool averages) {
  require(averages ? is_float(site.type) : site.type != ScalarType::Bool,
          "the rule is not for this type");
  const auto [rows, term, at] = reduced_by(site);
  const std::string sum = sum_of(site, rows, term).at(at);
  site.define(averages ? sum + " / " + size_text(rows.length) : sum);
}

void write_truth(Site& site, const std::string& assignment) {
  // To these, unlike the others, an empty list means no axis.
  require(!site.has("dim") || !site.integers("dim").empty(), "it reduces no axis");
  const auto [rows, term, at] = reduced_by(site);
  site.define(
      site.def.add(rows.kept, ScalarType::Bool, assignment, "bool(" + term + ")", rows.reduced)
          .at(at));
}

void write_variance(Site& site, std::string_view function) {
  require(is_float(site.type), "the rule is not for this type");
  const auto [rows, term, at] = reduced_by(site);
  const double usual = !site.has("unbiased") || site.flag("unbiased") ? 1 : 0;
  const double correction = site.has("correction") ? site.number("correction") : usual;
  require(real(rows.length) > correction, "it has too few elements");
  const Array mean = site.temporary(rows.kept, mean_of(site, rows, term));
  const Array squares =
      sum_of(site, rows, fmt::format("({0} - {1}) * ({0} - {1})", term, mean.at(rows.at)));
  site.define(fmt::format("{}({} / ({} - {}))", function, squares.at(at), size_text(rows.length),
                          literal(correction, site.work)));
}

Array input_like_result(Site& site, std::string_view name) {
  Array input = site.array(name);
  require(is_float(site.type) && input.shape == site.result.shape,
          "it is not shaped as its result");
  return input;
}

enum class Softmax : uint8_t { Plain, Logarithmic, ZeroIfMasked };

void write_softmax(Site& site, Softmax kind) {
  const Array input = input_like_result(site, "self");
  const Rows rows =
      rows_of(input.shape, site.result.strides, marked(site.integers("dim", 1), site.rank));
  const Subscripts& at = site.space.at;
  const Array top = site.reduction(rows.kept, "max=!", site.element(input, rows.at), rows.reduced);
  const auto lowered = [&](const Subscripts& where) {
    const std::string shift =
        kind == Softmax::ZeroIfMasked ? finite_top(top.at(where), site.work) : top.at(where);
    return fmt::format("({} - {})", site.element(input, where), shift);
  };
  if (kind == Softmax::Logarithmic) {
    const Array total = sum_of(site, rows, "exp" + lowered(rows.at));
    const Array logarithm = site.temporary(rows.kept, "log(" + total.at(rows.kept.at) + ")");
    site.define(lowered(at) + " - " + logarithm.at(at));
    return;
  }
  const Array weights = site.temporary(site.space, "exp" + lowered(at));
  const Array sum = sum_of(site, rows, weights.at(rows.at));
  const std::string total = converted(sum.at(at), sum.type, site.work);
  site.define(weights.at(at) + " / " + (kind == Softmax::Plain ? total : "max(" + total + ", 1)"));
}

/// Normalises `input` by the statistics of `rows`, which the result reads at `row`. The weight and
/// the bias have the shape `parameters`, and are read at `parameter`.
void write_norm(Site& site, const Array& input, const Rows& rows, const Subscripts& row,
                const Shape& parameters, const Subscripts& parameter, bool centres) {
  require(site.has("eps") || site.type == site.work, "its default eps depends on the version");
  const double usual_eps = site.type == ScalarType::Float64 ? DBL_EPSILON : FLT_EPSILON;
  const std::string eps = literal(site.has("eps") ? site.number("eps") : usual_eps, site.work);
  std::string term = site.element(input, rows.at);
  std::string value = site.element(input, site.space.at);
  if (centres) {
    const Array mean = site.temporary(rows.kept, mean_of(site, rows, term));
    term = fmt::format("({} - {})", term, mean.at(rows.kept.at));
    value = fmt::format("({} - {})", value, mean.at(row));
  }
  const std::string variance = mean_of(site, rows, term + " * " + term);
  value += " * " + site.temporary(rows.kept, fmt::format("rsqrt({} + {})", variance, eps)).at(row);
  for (const auto& [name, symbol] : {std::pair("weight", " * "), std::pair("bias", " + ")}) {
    if (!site.has(name)) continue;
    const Array array = site.array(name);
    require(array.shape == parameters, "its tensors' shapes do not agree");
    value += symbol + converted(array.at(parameter), array.type, site.work);
  }
  site.define(value);
}

void write_layer_norm(Site& site, bool centres) {
  const Array input = input_like_result(site, "input");
  const Shape inner = site.integers("normalized_shape");
  require_broadcast(inner, input.shape);
  std::vector<bool> is_reduced(input.shape.size() - inner.size());
  is_reduced.resize(input.shape.size(), true);
  write_norm(site, input, rows_of(input.shape, site.result.strides, is_reduced), site.space.at,
             inner, site.space.at, centres);
}

void write_group_norm(Site& site) {
  const Array input = input_like_result(site, "input");
  const int64_t groups = site.integer(site.has("group") ? "group" : "num_groups");
  require(site.rank >= 2 && groups > 0 && input.shape[1] % groups == 0, "its groups are uneven");
  const int64_t members = input.shape[1] / groups;
  Shape inner = input.shape;
  inner[0] = 1;
  inner[1] = members;
  Rows rows{Space::over({input.shape[0], groups}, {groups, 1}),
            Space::over(inner, site.value("input").strides, 'r'),
            {},
            product(inner)};
  rows.at = rows.reduced.at;
  rows.at[0] = rows.kept.at[0];
  rows.at[1] = combined(members, rows.kept.at[1], rows.at[1]);
  const std::string& channel = site.space.at[1];
  const std::string group = members == 1 ? channel : fmt::format("({}/{})", channel, members);
  write_norm(site, input, rows, {site.space.at[0], group}, {input.shape[1]}, {channel}, true);
}

}  // namespace

std::string finite_top(const std::string& top, ScalarType type) {
  return fmt::format("max({}, {})", top,
                     literal(type == ScalarType::Float64 ? -DBL_MAX : -FLT_MAX, type));
}

void add_reduction_rules(Rules& rules) {
  const auto add = [&](std::string_view operators, const std::function<void(Site&)>& write) {
    rules.add(operators, Family::Reduction, write);
  };
  add("sum sum.dim_IntList", [](Site& s) { write_sum(s, false); });
  add("mean mean.dim", [](Site& s) { write_sum(s, true); });
  add("prod prod.dim_int", [](Site& s) { write_fold(s, "*=!"); });
  add("amax max max.dim", [](Site& s) { write_fold(s, "max=!"); });
  add("amin min min.dim", [](Site& s) { write_fold(s, "min=!"); });
  add("any any.dim any.dims", [](Site& s) { write_truth(s, "max=!"); });
  add("all all.dim all.dims", [](Site& s) { write_truth(s, "min=!"); });
  add("var var.dim var.correction", [](Site& s) { write_variance(s, ""); });
  add("std std.dim std.correction", [](Site& s) { write_variance(s, "sqrt"); });
  add("softmax.int _softmax", [](Site& s) { write_softmax(s, Softmax::Plain); });
  add("_safe_softmax", [](Site& s) { write_softmax(s, Softmax::ZeroIfMasked); });
  add("log_softmax.int _log_softmax", [](Site& s) { write_softmax(s, Softmax::Logarithmic); });
  add("layer_norm native_layer_norm", [](Site& s) { write_layer_norm(s, true); });
  add("rms_norm", [](Site& s) { write_layer_norm(s, false); });
  add("group_norm native_group_norm", write_group_norm);
}

}  // namespace tuneyard::graph
