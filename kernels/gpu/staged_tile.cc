#include "kernels/gpu/staged_tile.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/gpu/lowered.h"

namespace tuneyard::gpu {
namespace {

using Dimension = StagedTile::Dimension;

/// Keeps the sizes of absurd tiles from overflowing. They are still far beyond any limit.
constexpr int64_t kHuge = int64_t{1} << 24;

bool describe_box(const Stage& stage, const TensorInfo& buffer, const Shape& chunk,
                  StagedTile& tile) {
  const ExprPtr& read = tile.operand;
  std::vector<ExprPtr> subscripts;
  bool overlaps = false;
  for (int i = 0; i < count_of(read->args); ++i) {
    const std::optional<Affine> form = as_affine(read->args[i]);
    if (!form) return false;
    Dimension& dimension = tile.dimensions.emplace_back(Dimension{*form});
    for (const auto& [axis, factor] : form->terms) {
      overlaps = overlaps || (dimension.extent > 1 && chunk[axis] > 1);
      dimension.extent = std::min(kHuge, dimension.extent + std::abs(factor) * (chunk[axis] - 1));
      dimension.lowest += std::min<int64_t>(factor, 0) * (chunk[axis] - 1);
    }
    // There is no telling such an axis from a merged one, which rightly runs past its dimension.
    if (const int axis = dimension.axis();
        read->guarded && axis != kNoAxis && stage.extents[axis] > buffer.shape[i])
      return false;
    subscripts.push_back(make_index(i));
  }
  tile.element = make_read(read->id, read->type, std::move(subscripts));
  return overlaps || read->guarded;
}

void describe_axes(const TileRequest& request, StagedTile& tile) {
  tile.element = tile.operand;
  tile.dimensions.clear();
  for (int axis = 0; axis < count_of(request.chunk); ++axis) {
    const bool is_spanned =
        tile.operand->uses(axis) || std::ranges::count(request.matrix_axes, axis) > 0;
    tile.dimensions.push_back({Affine::variable(axis), is_spanned ? request.chunk[axis] : 1});
  }
}

void choose_copying_order(const Stage& stage, const std::vector<TensorInfo>& buffers,
                          int64_t vector, StagedTile& tile) {
  for (int i = 0; i < count_of(tile.dimensions); ++i) {
    if (tile.dimensions[i].extent > 1) tile.order.push_back(i);
  }
  const std::vector<ExprPtr> reads = reads_in(tile.element);
  if (reads.empty() || tile.order.empty()) return;
  const ExprPtr main =
      std::ranges::max(reads, {}, [](const ExprPtr& read) { return std::popcount(read->indices); });
  const TensorInfo& source = buffers[main->id];
  const auto distance = [&](int i) {
    const int64_t stride = stride_along(main, i, source.strides).value_or(0);
    return stride == 0 ? INT64_MAX : std::abs(stride);
  };
  std::ranges::stable_sort(tile.order, std::greater<>(), distance);
  const Dimension& fastest = tile.dimensions[tile.order.back()];
  if (distance(tile.order.back()) != 1) return;
  const int64_t length =
      fastest.axis() != kNoAxis ? stage.extents[fastest.axis()] : source.shape[tile.order.back()];
  tile.run = std::gcd(std::min(vector, kVectorBytes / bytes_of(source.type)),
                      std::gcd(fastest.extent, length));
}

void lay_out(const Stage& stage, const TileRequest& request, StagedTile& tile) {
  std::vector<int> order = tile.order;
  if (request.layout == Staging::Transposed) {
    std::ranges::stable_sort(order, {}, [&](int i) {
      int last = kNoAxis;
      for (const auto& term : tile.dimensions[i].form.terms) {
        if (term.first < stage.rank) last = term.first;
      }
      return last;
    });
  }
  for (auto i = order.rbegin(); i != order.rend(); ++i) {
    Dimension& dimension = tile.dimensions[*i];
    dimension.stride = tile.elements;
    const int64_t padding = i == order.rbegin() && order.size() > 1 ? request.padding : 0;
    tile.elements = std::min(kHuge, tile.elements * (dimension.extent + padding));
  }
  tile.elements = round_up(tile.elements, kVectorBytes / bytes_of(tile.type));
}

}  // namespace

int Dimension::axis() const {
  const bool is_bare =
      form.constant == 0 && form.terms.size() == 1 && form.terms.begin()->second == 1;
  return is_bare ? form.terms.begin()->first : kNoAxis;
}

Shape StagedTile::runs() const {
  Shape counts(order.size());
  std::ranges::transform(order, counts.begin(), [&](int i) { return dimensions[i].extent; });
  if (!counts.empty()) counts.back() /= run;
  return counts;
}

int64_t StagedTile::stride_along(int axis) const {
  int64_t stride = 0;
  for (const Dimension& each : dimensions) stride += each.form.coefficient(axis) * each.stride;
  return stride;
}

std::optional<StagedTile> stage_operand(const Stage& stage, const ExprPtr& operand,
                                        const std::vector<TensorInfo>& buffers,
                                        const TileRequest& request) {
  StagedTile tile{.operand = operand,
                  .type = request.type.value_or(narrowest_type(operand, buffers))};
  // A factor of a product is always evaluated, so whatever guards it needs are inside it.
  const bool is_factor = !request.matrix_axes.empty();
  if (!is_factor && has_checks(stage.value)) return std::nullopt;
  if (is_factor || operand->op != Op::Read ||
      !describe_box(stage, buffers[operand->id], request.chunk, tile)) {
    if (!is_factor && (operand->may_fault || operand->indices == 0)) return std::nullopt;
    describe_axes(request, tile);
  }
  choose_copying_order(stage, buffers, request.vector, tile);
  lay_out(stage, request, tile);
  return tile;
}

}  // namespace tuneyard::gpu
