#include "kernels/gpu/matrix_tile.h"

namespace tuneyard::gpu {

using nest::Code;
using nest::Register;

MatrixTile::MatrixTile(Block& block, const StagePlan& plan, const Stager& stager)
    : block_(block), plan_(plan), stager_(stager), is_nvidia_(block.target.is_nvidia()) {
  const auto [rows, columns] = plan.matrix->sides;
  const std::vector<Affine> place = block.indexer.digits(
      block.thread, {plan.threads[rows], plan.threads[columns], block.target.warp});
  for (const int side : {0, 1}) corner_[side] = place[side] * (fragments(side) * kFragment);
  lane_ = place[2];
}

std::vector<Lattice> MatrixTile::lattices() const {
  const auto [high, low] = block_.indexer.divide(lane_, is_nvidia_ ? 4 : 16);
  // AMD's instruction gives a thread four rows of one column, so it is fed the transposed product.
  const std::array<Lattice, 2> within =
      is_nvidia_ ? std::array{Lattice{high, {0, 8}}, Lattice{low * 2, {0, 1, 8, 9}}}
                 : std::array{Lattice{low, {0}}, Lattice{high * 4, {0, 1, 2, 3}}};
  std::vector<Lattice> all(plan_.tile.size());
  for (const int side : {0, 1}) {
    Lattice& lattice = all[plan_.matrix->sides[side]] = {corner_[side] + within[side].first, {}};
    for (int64_t fragment = 0; fragment < fragments(side); ++fragment) {
      for (const int64_t offset : within[side].offsets)
        lattice.offsets.push_back(fragment * kFragment + offset);
    }
  }
  return all;
}

void MatrixTile::start() {
  nest::NestBuilder& builder = block_.builder;
  accumulators_.resize(fragments(0) * fragments(1) * (is_nvidia_ ? 2 : 1));
  for (Register& each : accumulators_)
    each = builder.variable(builder.broadcast(builder.constant(ScalarType::Float32, {}), 4));
}

Affine MatrixTile::address_of(int side, int64_t number, const Affine& across,
                              const Affine& along) const {
  const StagedTile& tile = plan_.staged[side];
  const Affine line = corner_[side] + number * kFragment + across;
  return stager_.layout(side).offset +
         stager_.place_of(side, line * tile.stride_along(plan_.matrix->sides[side]) +
                                    along * tile.stride_along(plan_.matrix->depth));
}

Register MatrixTile::load_fragment(int side, int64_t number, const Affine& depth) {
  const int buffer = stager_.layout(side).buffer;
  if (!is_nvidia_) {
    const auto [quarter, line] = block_.indexer.divide(lane_, kFragment);
    std::vector<Affine> addresses(4);
    for (int i = 0; i < 4; ++i)
      addresses[i] = address_of(side, number, line, depth + quarter * 4 + i);
    return block_.memory.load_bits(buffer, addresses);
  }
  // Eight threads point at the rows of each quarter. The quarters go across first, and then along.
  const std::vector<Affine> place = block_.indexer.digits(lane_, {2, 2, 8});
  const bool is_transposed = plan_.staged[side].stride_along(plan_.matrix->depth) != 1;
  return block_.builder.define(
      {.code = Code::LoadMatrices,
       .type = {ScalarType::UInt32, 4},
       .id = buffer,
       .number = is_transposed ? 1 : 0,
       .address = address_of(side, number, place[1] * 8 + (is_transposed ? 0 : place[2]),
                             depth + place[0] * 8 + (is_transposed ? place[2] : 0))});
}

// Four neighbouring threads share a row of the one factor, and a column of the other.
void MatrixTile::multiply_tf32(const Affine& depth) {
  const auto [line, step] = block_.indexer.divide(lane_, 4);
  const auto load = [&](int side, const Affine& first, const Affine& second) {
    return block_.memory.load_bits(stager_.layout(side).buffer, {first, second});
  };
  for (const Affine& k : {depth + step, depth + step + 8}) {
    auto accumulator = accumulators_.begin();
    for (int64_t row = 0; row < fragments(0); ++row) {
      const Register near = load(0, address_of(0, row, line, k), address_of(0, row, line + 8, k));
      const Register far =
          load(0, address_of(0, row, line, k + 4), address_of(0, row, line + 8, k + 4));
      for (int64_t half = 0; half < 2 * fragments(1); ++half) {
        const Affine column = line + half % 2 * 8;
        add(*accumulator++,
            {near, far,
             load(1, address_of(1, half / 2, column, k), address_of(1, half / 2, column, k + 4))});
      }
    }
  }
}

void MatrixTile::add(Register accumulator, std::vector<Register> factors) {
  factors.push_back(accumulator);
  block_.builder.assign(accumulator,
                        block_.builder.define({.code = Code::MultiplyMatrices,
                                               .type = {ScalarType::Float32, 4},
                                               .args = std::move(factors),
                                               .id = static_cast<int>(plan_.matrix->type)}));
}

void MatrixTile::multiply(const Affine& depth) {
  if (plan_.matrix->is_tf32) return multiply_tf32(depth);
  auto accumulator = accumulators_.begin();
  for (int64_t row = 0; row < fragments(0); ++row) {
    for (int64_t column = 0; column < fragments(1); ++column) {
      const Register a = load_fragment(0, row, depth);
      const Register b = load_fragment(1, column, depth);
      if (!is_nvidia_) {
        add(*accumulator++, {b, a});
        continue;
      }
      for (const int half : {0, 1})
        add(*accumulator++, {a, block_.builder.lane(b, half), block_.builder.lane(b, half + 2)});
    }
  }
}

std::vector<Register> MatrixTile::results() {
  // An accumulator holds two columns of two rows, or four columns of one.
  const int rows = is_nvidia_ ? 2 : 1;
  const int columns = 4 / rows;
  const int64_t side_by_side = count_of(accumulators_) / fragments(0);
  std::vector<Register> values;
  for (int64_t row = 0; row < fragments(0) * rows; ++row) {
    for (int64_t column = 0; column < side_by_side * columns; ++column) {
      values.push_back(
          block_.builder.lane(accumulators_[row / rows * side_by_side + column / columns],
                              static_cast<int>(row % rows * columns + column % columns)));
    }
  }
  return values;
}

}  // namespace tuneyard::gpu
