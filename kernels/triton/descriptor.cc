#include "kernels/triton/descriptor.h"

#include <algorithm>

#include "kernels/gpu/target.h"
#include "kernels/triton/schedule.h"

namespace tuneyard::triton {
namespace {

constexpr size_t kMostBoxDimensions = 5;
constexpr int64_t kLongestBoxSide = 256;

struct Side {
  ExprPtr coordinate;
  int64_t extent = 1;
  int64_t stride = 0;
  int64_t block = 1;
};

/// A subscript that is a sum of axes has a side for each, so that a view's rows end where it does.
bool add_sides(const Stage& stage, const ExprPtr& subscript, int64_t extent, int64_t stride,
               const Shape& blocks, std::vector<Side>& sides) {
  const auto is_tiled = [&](int axis) { return blocks[axis] > 1 && subscript->uses(axis); };
  if (std::ranges::none_of(stage.long_axes(), is_tiled)) {
    if (extent > 1 || subscript->op == Op::Index) {
      const bool is_bare = subscript->op == Op::Index;
      sides.push_back({subscript, is_bare ? stage.extents[subscript->id] : extent, stride});
    }
    return reads_in(subscript).empty();
  }
  const std::optional<Affine> form = as_affine(subscript);
  if (!form || form->constant != 0) return false;
  for (const auto& [axis, factor] : form->terms)
    sides.push_back({make_index(axis), stage.extents[axis], factor * stride, blocks[axis]});
  return true;
}

}  // namespace

std::optional<DescribedAccess> describe(const tile::Program& program,
                                        const tile::Operation& operation, const ExprPtr& access,
                                        const Shape& blocks) {
  const TensorInfo& buffer = program.buffers[access->id];
  if (access->may_fault || access->args.size() != buffer.shape.size() || !is_float(buffer.type))
    return std::nullopt;
  std::vector<Side> sides;
  for (size_t i = 0; i < access->args.size(); ++i) {
    if (!add_sides(operation.stage, access->args[i], buffer.shape[i], buffer.strides[i], blocks,
                   sides))
      return std::nullopt;
  }
  // A tensor map is encoded with the shape and the strides that the module states.
  const auto varies = [&](const Side& side) { return program.varying.contains(side.extent); };
  if (!buffer.varying_strides.empty() || std::ranges::any_of(sides, varies)) return std::nullopt;
  std::erase_if(sides, [](const Side& side) { return side.extent == 1; });
  std::ranges::sort(sides, std::greater(), &Side::stride);
  const int64_t unit = gpu::kVectorBytes / bytes_of(buffer.type);
  if (sides.size() < 2 || sides.size() > kMostBoxDimensions || sides.back().stride != 1 ||
      sides.back().block < unit)
    return std::nullopt;
  DescribedAccess described{{access->id}};
  std::set<int> tiled;
  for (size_t i = 0; i < sides.size(); ++i) {
    const Side& side = sides[i];
    const bool is_apart =
        i + 1 == sides.size() ||
        (side.stride % unit == 0 && side.stride >= sides[i + 1].stride * sides[i + 1].extent);
    if (!is_apart || side.block > kLongestBoxSide ||
        (side.block > 1 && !tiled.insert(side.coordinate->id).second))
      return std::nullopt;
    described.descriptor.shape.push_back(side.extent);
    described.descriptor.strides.push_back(side.stride);
    described.descriptor.block.push_back(side.block);
    described.coordinates.push_back(side.coordinate);
  }
  return tiled.size() == 2 ? std::optional(described) : std::nullopt;
}

bool may_have_descriptor(const tile::Program& program, const tile::Operation& operation,
                         const ExprPtr& access) {
  const auto product = tile::contraction_of(operation.stage, program.buffers);
  if (!product) return false;
  Shape blocks(operation.dims.size(), 1);
  for (const int axis : {product->sides[0], product->sides[1], product->depth})
    blocks[axis] = kLeastDotBlock;
  return describe(program, operation, access, blocks).has_value();
}

}  // namespace tuneyard::triton
