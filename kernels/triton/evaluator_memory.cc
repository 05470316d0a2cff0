// The part of Evaluator that reads and writes: locals, pointers under masks, and descriptors.
#include <fmt/format.h>

#include <algorithm>

#include "kernels/spelling.h"
#include "kernels/triton/evaluator.h"
#include "support/text.h"

namespace tuneyard::triton {

int64_t reach_in_bytes(const TensorInfo& buffer) {
  return buffer.bytes() * (buffer.varying_strides.empty() ? 1 : gpu::kMostStrideGrowth);
}

Value Evaluator::read_local(const ExprPtr& expr) {
  const Value& held = kernel_.locals.at(expr->id);
  std::vector<int> axes;
  for (size_t i = 0; i < expr->args.size(); ++i) {
    if ((held.axes >> i & 1) != 0) axes.push_back(expr->args[i]->id);
  }
  Value value = into_frame(held.name, axes, held.type);
  value.is_padded = held.is_padded;
  return value;
}

Value Evaluator::check(const Value& subscript, const ExprPtr& access, int dimension,
                       const Value* guard, std::vector<Value>& masks) {
  const Value wide = as(subscript, ScalarType::Int64);
  const int64_t extent = kernel_.program.buffers[access->id].shape[dimension];
  const auto varying = kernel_.program.varying.find(extent);
  const std::string end = varying == kernel_.program.varying.end()
                              ? std::to_string(extent)
                              : kernel_.number(varying->second);
  const Value fits =
      define(fmt::format("({0} >= 0) & ({0} < {1})", wide.name, end), ScalarType::Bool, wide.axes);
  std::vector<Value> fails = inside(wide.axes | (guard != nullptr ? guard->axes : 0));
  if (guard != nullptr) fails.push_back(*guard);
  fails.push_back(define("~" + fits.name, ScalarType::Bool, fits.axes));
  const Value failure = all_of(fails);
  kernel_.line(fmt::format("tl.atomic_max(fault + {}, {}, mask={}, sem=\"relaxed\")",
                           spread(evaluate(make_int32(0)), failure.axes).name,
                           kernel_.program.tensors[access->id] + 1, failure.name));
  masks.push_back(fits);
  return subscript;
}

Value Evaluator::address(const ExprPtr& access, const Value* guard, std::vector<Value>& masks,
                         const std::string& part) {
  const TensorInfo& buffer = kernel_.program.buffers[access->id];
  Affine affine;
  std::vector<std::pair<Value, int64_t>> terms;
  const int64_t bytes = reach_in_bytes(buffer);
  for (int i = 0; i < count_of(access->args); ++i) {
    const bool is_checked = (access->checked >> i & 1) != 0;
    const auto varying = buffer.varying_strides.find(i);
    const bool varies = varying != buffer.varying_strides.end();
    if (const auto form = is_checked || varies ? std::nullopt : as_affine(access->args[i])) {
      affine += *form * buffer.strides[i];
      continue;
    }
    Value subscript = evaluate(access->args[i], guard);
    if (is_checked) subscript = check(subscript, access, i, guard, masks);
    if (varies) {
      const ScalarType type = bytes > INT32_MAX ? ScalarType::Int64 : ScalarType::Int32;
      const Value stride = as({kernel_.number(varying->second.scalar), ScalarType::Int64}, type);
      subscript = define(as(subscript, type).name + " * " + stride.name, type, subscript.axes);
    }
    terms.emplace_back(subscript, varies ? varying->second.unit : buffer.strides[i]);
  }
  if (!part.empty()) terms.emplace_back(Value{part}, buffer.strides.back());
  for (const auto& [axis, factor] : affine.terms) {
    if (operation_.stage.extents[axis] > 1) terms.emplace_back(index(axis), factor);
  }
  // What overflows on the way to an offset that fits does no harm.
  const auto is_large = [](int64_t number) { return std::abs(number) > INT32_MAX; };
  const bool is_wide = is_large(bytes) || is_large(affine.constant) ||
                       std::ranges::any_of(terms, is_large, &std::pair<Value, int64_t>::second);
  const ScalarType type = is_wide ? ScalarType::Int64 : ScalarType::Int32;
  std::vector<std::string> parts;
  uint64_t axes = 0;
  for (const auto& [value, factor] : terms) {
    const std::string name = as(value, type).name;
    parts.push_back(factor == 1 ? name : fmt::format("{} * {}", name, factor));
    axes |= value.axes;
  }
  if (affine.constant != 0) parts.push_back(std::to_string(affine.constant));
  if (guard != nullptr) masks.push_back(*guard);
  uint64_t masked = axes;
  for (const Value& mask : masks) masked |= mask.axes;
  std::ranges::copy(inside(masked), std::back_inserter(masks));
  const auto view = kernel_.program.views.find(access->id);
  const int base = view == kernel_.program.views.end() ? access->id : view->second;
  kernel_.pointers.insert(base);
  const std::string start = fmt::format("b{}", base);
  const Value pointer =
      parts.empty() ? Value{start}
                    : define(fmt::format("{} + ({})", start, join(parts, " + ")), type, axes);
  return spread(pointer, masked);
}

std::optional<DescribedAccess> Evaluator::described(const ExprPtr& access) const {
  const auto writes_it = [&](const tile::Operation* each) {
    return each != &operation_ && each->stage.buffer == access->id;
  };
  // The copy engine does not see a block's ordinary stores in time.
  if (!kernel_.uses_descriptors || frame_.size() != 2 ||
      kernel_.program.views.contains(access->id) ||
      std::ranges::any_of(operations_in(kernel_.launch.body), writes_it))
    return std::nullopt;
  return describe(kernel_.program, operation_, access, blocks_);
}

std::pair<std::string, std::vector<int>> Evaluator::through(const DescribedAccess& access,
                                                            std::string_view verb) {
  std::vector<Descriptor>& all = kernel_.descriptors;
  auto found = std::ranges::find(all, access.descriptor);
  if (found == all.end()) found = all.insert(found, access.descriptor);
  const int64_t number = found - all.begin();
  std::vector<std::string> corner;
  std::vector<int> axes;
  for (size_t i = 0; i < access.coordinates.size(); ++i) {
    const ExprPtr& coordinate = access.coordinates[i];
    if (access.descriptor.block[i] == 1) {
      corner.push_back(as(evaluate(coordinate), ScalarType::Int32).name);
      continue;
    }
    const auto origin = kernel_.origins.find(operation_.dims[coordinate->id]);
    corner.push_back(origin == kernel_.origins.end() ? "0" : origin->second);
    axes.push_back(coordinate->id);
  }
  return {fmt::format("d{}.{}([{}]", number, verb, join(corner)), axes};
}

Value Evaluator::read(const ExprPtr& expr, const Value* guard) {
  if (kernel_.launch.locals.contains(expr->id)) return read_local(expr);
  const ScalarType type = kernel_.program.buffers[expr->id].type;
  if (expr->args.empty() && gpu::numbers_of(kernel_.program).contains(expr->id))
    return as({kernel_.number(expr->id), ScalarType::Int64}, type);
  Value value;
  if (const auto access = described(expr)) {
    auto [text, axes] = through(*access, "load");
    text += ")";
    if (access->coordinates.size() > 2)
      text += fmt::format(".reshape([{}, {}])", blocks_[axes[0]], blocks_[axes[1]]);
    value = into_frame(define(text, type, 0).name, axes, type);
  } else {
    std::vector<Value> masks;
    const Value pointer = address(expr, guard, masks);
    std::string more = masks.empty() ? "" : fmt::format(", mask={}, other=0", all_of(masks).name);
    if (const auto found = kernel_.rereads.find({&operation_, expr->id});
        found != kernel_.rereads.end())
      more += fmt::format(", eviction_policy=\"evict_{}\"", found->second ? "last" : "first");
    const ScalarType stored = type == ScalarType::Bool ? ScalarType::UInt8 : type;
    value =
        as(define(fmt::format("tl.load({}{})", pointer.name, more), stored, pointer.axes), type);
  }
  value.is_padded = true;
  return value;
}

void Evaluator::store(const Value& value, const std::string& part) {
  const ExprPtr target = operation_.stage.target(kernel_.program.buffers);
  const ScalarType type = kernel_.program.buffers[target->id].type;
  Value stored = broadcast(as(value, type));
  if (kernel_.launch.locals.contains(target->id)) {
    const auto [held, is_new] = kernel_.locals.emplace(target->id, stored);
    if (!is_new) return kernel_.line(held->second.name + " = " + stored.name);
    // It gets a name of its own, since a loop may change it.
    held->second.name = kernel_.let(stored.name);
    held->second.is_padded = value.is_padded && value.axes == stored.axes;
    return;
  }
  if (const auto access = kernel_.launch.is_lone() ? described(target) : std::nullopt) {
    const auto [text, axes] = through(*access, "store");
    if (axes != frame_) stored.name = fmt::format("tl.permute({}, [1, 0])", stored.name);
    if (access->coordinates.size() > 2)
      stored.name += fmt::format(".reshape([{}])", join(access->descriptor.block));
    return kernel_.line(fmt::format("{}, {})", text, stored.name));
  }
  if (type == ScalarType::Bool) stored = as(stored, ScalarType::UInt8);
  std::vector<Value> masks;
  const Value pointer = address(target, nullptr, masks, part);
  kernel_.line(fmt::format("tl.store({}, {}{})", pointer.name, stored.name,
                           masks.empty() ? "" : ", mask=" + all_of(masks).name));
}

}  // namespace tuneyard::triton
