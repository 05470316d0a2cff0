#include "kernels/gpu/in_call.h"

namespace tuneyard::gpu {

std::set<int> numbers_of(const tile::Program& program) {
  std::set<int> numbers;
  for (const auto& extent : program.varying) numbers.insert(extent.second);
  for (const TensorInfo& buffer : program.buffers) {
    for (const auto& stride : buffer.varying_strides) numbers.insert(stride.second.scalar);
  }
  return numbers;
}

std::optional<Pieces> axis_in_call(const tile::Program& program, const tile::Operation& operation,
                                   int axis) {
  Pieces pieces{operation.stage.extents[axis]};
  if (operation.combined && axis == operation.stage.axis_count() - 1)
    pieces = {operation.combined->extent, operation.combined->span};
  return program.varying.contains(pieces.extent) ? std::optional(pieces) : std::nullopt;
}

std::optional<Pieces> digit_in_call(const tile::Program& program, const tile::Launch& launch,
                                    const tile::Digit& digit) {
  const tile::Dim& dim = launch.dims[digit.dim];
  // A group is always whole, so the last one may have tasks beyond the end.
  const bool is_within_group = digit.count * digit.weight < dim.parts();
  if (is_within_group || !program.varying.contains(dim.extent)) return std::nullopt;
  return Pieces{dim.extent, dim.span * digit.weight};
}

CallGrid grid_in_call(const tile::Program& program, const tile::Launch& launch) {
  CallGrid grid;
  for (const tile::Digit& digit : launch.grid) {
    if (const auto pieces = digit_in_call(program, launch, digit)) {
      grid.cuts.push_back({program.varying.at(pieces->extent), pieces->length});
    } else {
      grid.fixed *= digit.count;
    }
  }
  return grid;
}

}  // namespace tuneyard::gpu
