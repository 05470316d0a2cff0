#include "kernels/gpu/stage_nest.h"

#include <algorithm>
#include <functional>

#include "kernels/gpu/evaluator.h"
#include "kernels/gpu/matrix_tile.h"
#include "kernels/gpu/pipelining.h"
#include "kernels/gpu/stager.h"

namespace tuneyard::gpu {
namespace {

using nest::Register;
/// A coordinate for each axis.
using Position = std::vector<Affine>;

Shape twice(Shape values) {
  values.resize(2 * values.size());
  std::copy_n(values.begin(), values.size() / 2, values.begin() + std::ssize(values) / 2);
  return values;
}

/// Combines the partial results of the threads that share a reduction: by shuffles within a warp,
/// and through shared memory between warps.
///
/// Every thread of the block must get here. `finish` is built for the one thread of each group
/// that ends up with the totals. `is_repeated` says that an earlier turn of a loop may still be
/// reading the shared memory.
void reduce_across_threads(Block& block, const StagePlan& plan, Op op, std::vector<Register> values,
                           bool is_repeated,
                           const std::function<void(const std::vector<Register>&)>& finish) {
  nest::NestBuilder& builder = block.builder;
  const int64_t others = plan.thread_count / plan.reducers;
  const int64_t warps = plan.reducers / plan.shuffled;
  const bool neighbours = plan.reducers_are_neighbours;
  for (int64_t distance = plan.shuffled / 2; distance > 0; distance /= 2) {
    for (Register& value : values) {
      const Register theirs = builder.define({.code = nest::Code::Exchange,
                                              .type = builder.type_of(value),
                                              .args = {value},
                                              .number = distance * (neighbours ? 1 : others)});
      value = builder.operate(op, {value, theirs});
    }
  }

  const std::vector<Affine> place =
      block.indexer.digits(block.thread, neighbours ? Shape{others, warps, plan.shuffled}
                                                    : Shape{warps, plan.shuffled, others});
  const Affine& group = place[neighbours ? 0 : 2];
  const Affine& warp = place[neighbours ? 1 : 0];
  Conditions leads;
  block.indexer.require_below(block.thread, plan.thread_count, leads);
  block.indexer.require_below(place[neighbours ? 2 : 1], 1, leads);
  if (warps == 1) {
    builder.branch(leads, [&] { finish(values); });
    return;
  }

  const int meeting = block.take_shared(builder.type_of(values[0]).type, plan.partials_bytes);
  const auto slot = [&](int value, const Affine& from) {
    return (from + value * warps) * others + group;
  };
  if (is_repeated) builder.barrier();
  builder.branch(leads, [&] {
    for (int i = 0; i < count_of(values); ++i) builder.store(meeting, slot(i, warp), values[i], 1);
  });
  builder.barrier();
  block.indexer.require_below(warp, 1, leads);
  builder.branch(leads, [&] {
    for (Register& value : values) value = builder.variable(value);
    block.indexer.loop(warps - 1, count_of(values) > 4 ? 1 : 8, [&](const Affine& from) {
      for (int i = 0; i < count_of(values); ++i) {
        const Register theirs = builder.load(meeting, slot(i, from + 1), 1, 1);
        builder.assign(values[i], builder.operate(op, {values[i], theirs}));
      }
    });
    finish(values);
  });
}

// A thread that falls off the end of a parallel axis computes the last element again, and stores
// nothing. So only stores, and the terms of a reduction, need guards.
class StageNest {
 public:
  StageNest(Block& block, const Stage& stage, const StagePlan& plan,
            const std::vector<Window>& windows, ExprPtr target)
      : block_(block),
        builder_(block.builder),
        indexer_(block.indexer),
        stage_(stage),
        plan_(plan),
        windows_(windows),
        target_(std::move(target)),
        axes_(stage.axis_count()),
        stager_(block, plan, windows),
        evaluator_(block, twice(plan.runs), plan.vector),
        value_(stager_.redirect(stage.value)) {}

  void build(bool is_repeated) {
    if (plan_.matrix) matrix_.emplace(block_, plan_, stager_);
    lattices_ = matrix_ ? matrix_->lattices() : thread_lattices();
    const std::vector<Affine> passes = chunks(0, stage_.rank);
    const Affine count = indexer_.product_of(passes);
    is_repeated_ = is_repeated || count != Affine(1);
    const auto walk = [&] {
      indexer_.loop(count, 1, [&](const Affine& pass) {
        corner_ = corner_of(pass, passes, Position(axes_));
        build_tile();
      });
    };
    // Where the threads never meet, those that the stage has no use for can leave it at once.
    const bool meet = !plan_.staged.empty() || plan_.reducers > 1;
    builder_.branch(meet ? Conditions() : takes_part(), walk);
  }

 private:
  std::vector<Lattice> thread_lattices() {
    Shape radices;
    for (const int axis : plan_.thread_order) radices.push_back(plan_.threads[axis]);
    const std::vector<Affine> place = indexer_.digits(block_.thread, radices);
    std::vector<Lattice> lattices(axes_);
    for (int i = 0; i < axes_; ++i) {
      const int axis = plan_.thread_order[i];
      const int64_t run = plan_.runs[axis];
      lattices[axis] = {place[i] * run, Shape(plan_.registers[axis])};
      for (int64_t j = 0; j < plan_.registers[axis]; ++j)
        lattices[axis].offsets[j] = j / run * plan_.threads[axis] * run + j % run;
    }
    return lattices;
  }

  Conditions takes_part() const {
    Conditions conditions;
    indexer_.require_below(block_.thread, plan_.thread_count, conditions);
    return conditions;
  }

  /// As the plan's, but only those that the call needs.
  std::vector<Affine> chunks(int first, int end) {
    const Shape most = plan_.chunks(first, end);
    std::vector<Affine> counts(most.begin(), most.end());
    for (int axis = first; axis < end; ++axis) {
      const Window& window = windows_[axis];
      // Matrix units get zeros only beyond their depth, so another axis must stop where it ends.
      const bool must_be_exact = plan_.matrix && axis >= stage_.rank && axis != plan_.matrix->depth;
      if (window.varies || must_be_exact)
        counts[axis] = indexer_.pieces(window.length, plan_.chunk(axis));
    }
    return counts;
  }

  /// In a chunk. With nothing staged, that is the whole window.
  Affine steps_along(int axis) {
    if (!windows_[axis].varies || !plan_.staged.empty()) return plan_.steps[axis];
    return indexer_.pieces(windows_[axis].length, plan_.tile[axis]);
  }

  /// `base`, moved to chunk `number` of a box of them.
  Position corner_of(const Affine& number, const std::vector<Affine>& counts, Position base) {
    const std::vector<Affine> place = indexer_.position(number, counts);
    for (int axis = 0; axis < axes_; ++axis) base[axis] += place[axis] * plan_.chunk(axis);
    return base;
  }

  /// This thread's positions in a tile along the axes in [first, end), with 0 for the others.
  std::vector<Position> positions(int first, int end) const {
    Shape counts(axes_, 1);
    for (int axis = first; axis < end; ++axis) counts[axis] = count_of(lattices_[axis].offsets);
    std::vector<Position> all;
    Shape at(axes_);
    do {
      Position& position = all.emplace_back(axes_);
      for (int axis = first; axis < end; ++axis)
        position[axis] = lattices_[axis].first + lattices_[axis].offsets[at[axis]];
    } while (advance(at, counts));
    return all;
  }

  /// Where this thread's results are computed. Reduced axes are left for `move_to` to set.
  std::vector<Location> result_locations() {
    std::vector<Location> locations;
    for (const Position& position : positions(0, stage_.rank)) {
      Location& location = locations.emplace_back(Location{Position(2 * axes_)});
      for (int axis = 0; axis < stage_.rank; ++axis) {
        location.indices[axis] =
            windows_[axis].origin +
            indexer_.clamp(corner_[axis] + position[axis], windows_[axis].length);
        location.indices[axes_ + axis] = position[axis];
      }
    }
    return locations;
  }

  void move_to(const Position& chunk, const Position& term, Location& location) const {
    for (int axis = stage_.rank; axis < axes_; ++axis) {
      location.indices[axis] = windows_[axis].origin + chunk[axis] + term[axis];
      location.indices[axes_ + axis] = term[axis];
    }
  }

  void build_tile() {
    std::vector<Location> locations = result_locations();
    const Conditions stores = plan_.staged.empty() ? Conditions() : takes_part();
    if (!stage_.reduction) {
      for_each_chunk(
          [&](const Position&) { builder_.branch(stores, [&] { store(value_, locations); }); });
      return;
    }
    const auto finish = [&](const std::vector<Register>& results) {
      for (size_t i = 0; i < locations.size(); ++i) locations[i].result = results[i];
      store(stage_.epilogue ? stage_.epilogue : make_read(kReductionResult, value_->type, {}),
            locations);
    };
    const std::vector<Register> results = matrix_ ? multiply() : reduce(locations);
    if (plan_.reducers > 1) {
      reduce_across_threads(block_, plan_, *stage_.reduction, results,
                            is_repeated_ && plan_.staged.empty(), finish);
    } else {
      builder_.branch(stores, [&] { finish(results); });
    }
  }

  std::vector<Register> multiply() {
    matrix_->start();
    for_each_step([&](const Position&, const Position& step) {
      matrix_->multiply(step[plan_.matrix->depth]);
    });
    return matrix_->results();
  }

  std::vector<Register> reduce(std::vector<Location> locations) {
    const Op op = *stage_.reduction;
    std::vector<Register> accumulators(locations.size());
    for (Register& each : accumulators)
      each = builder_.variable(builder_.constant(value_->type, identity_of(op, value_->type)));
    for_each_step([&](const Position& chunk, const Position& step) {
      std::vector<Position> terms = positions(stage_.rank, axes_);
      std::vector<Conditions> exists(terms.size());
      for (size_t i = 0; i < terms.size(); ++i) {
        for (int axis = stage_.rank; axis < axes_; ++axis) {
          terms[i][axis] += step[axis];
          indexer_.require_below(chunk[axis] + terms[i][axis], windows_[axis].length, exists[i]);
        }
      }
      // Terms under one guard can share their loads.
      for (size_t first = 0, end = 0; first < terms.size(); first = end) {
        while (end < terms.size() && exists[end] == exists[first]) ++end;
        builder_.branch(exists[first], [&] {
          for (size_t term = first; term < end; ++term) {
            for (size_t i = 0; i < locations.size(); ++i) {
              move_to(chunk, terms[term], locations[i]);
              evaluator_.accumulate(op, value_, locations[i], accumulators[i]);
            }
          }
        });
      }
    });
    return accumulators;
  }

  /// `body` gets the corner of a chunk whose operands are staged.
  void for_each_chunk(const std::function<void(const Position&)>& body) {
    const std::vector<Affine> counts = chunks(stage_.rank, axes_);
    const auto corner = [&](const Affine& number) { return corner_of(number, counts, corner_); };
    if (plan_.staged.empty()) return body(corner_);
    pipeline_chunks(block_, plan_, stager_,
                    {indexer_.product_of(counts), is_repeated_, corner, body});
  }

  /// `body` gets the corner of a chunk, and of a step within it.
  void for_each_step(const std::function<void(const Position&, const Position&)>& body) {
    Shape unrolls(axes_, 1);
    for (int64_t axis = axes_ - 1, left = plan_.unroll; axis >= stage_.rank && left > 1; --axis) {
      unrolls[axis] = std::min(left, plan_.steps[axis]);
      left /= plan_.steps[axis];
    }
    for_each_chunk([&](const Position& chunk) {
      Position step(axes_);
      const std::function<void(int)> descend = [&](int axis) {
        if (axis == axes_) return body(chunk, step);
        indexer_.loop(steps_along(axis), unrolls[axis], [&](const Affine& number) {
          step[axis] = number * plan_.tile[axis];
          descend(axis + 1);
        });
      };
      descend(stage_.rank);
    });
  }

  void store(const ExprPtr& expr, const std::vector<Location>& locations) {
    const int buffer = block_.layouts.at(target_->id).buffer;
    const std::vector<Position> places = positions(0, stage_.rank);
    std::vector<Memory::Element> elements(locations.size());
    const auto evaluate = [&](size_t i) {
      elements[i].value = evaluator_.evaluate_for(builder_.buffer(buffer).type, expr, locations[i]);
    };
    const auto is_target = [&](const ExprPtr& read) { return read->id == target_->id; };
    const bool updates = std::ranges::any_of(reads_in(expr), is_target);
    const bool is_whole = block_.layouts.at(target_->id).has_whole_vectors;
    for (size_t i = 0; i < locations.size(); ++i) {
      Location unclamped;
      for (int axis = 0; axis < stage_.rank; ++axis) {
        const Affine position = corner_[axis] + places[i][axis];
        unclamped.indices.push_back(windows_[axis].origin + position);
        indexer_.require_below(position, windows_[axis].length, elements[i].stored);
      }
      elements[i].address = evaluator_.address_of(target_, unclamped);
      if (!updates) evaluate(i);
    }
    if (!updates) {
      block_.memory.store(buffer, block_.memory.coalesce(buffer, elements, plan_.vector, is_whole));
      return;
    }
    // An element that is being written may be read by its own thread alone.
    evaluator_.read_only_own(target_->id);
    for (size_t first = 0, end = 0; first < elements.size(); first = end) {
      const Conditions stored = elements[first].stored;
      while (end < elements.size() && elements[end].stored == stored)
        elements[end++].stored.clear();
      builder_.branch(stored, [&] {
        std::vector<Memory::Element> own;
        for (size_t i = first; i < end; ++i) {
          evaluate(i);
          own.push_back(elements[i]);
        }
        block_.memory.store(buffer, block_.memory.coalesce(buffer, own, plan_.vector));
      });
    }
  }

  Block& block_;
  nest::NestBuilder& builder_;
  Indexer& indexer_;
  const Stage& stage_;
  const StagePlan& plan_;
  const std::vector<Window>& windows_;
  ExprPtr target_;
  int axes_;
  Stager stager_;
  Evaluator evaluator_;
  ExprPtr value_;
  std::optional<MatrixTile> matrix_;
  std::vector<Lattice> lattices_;
  Position corner_;  // Of the tile, in the windows.
  bool is_repeated_ = false;
};

}  // namespace

void build_stage(Block& block, const Stage& stage, const StagePlan& plan,
                 const std::vector<Window>& windows, const ExprPtr& target, bool is_repeated) {
  const int64_t taken = block.shared_bytes;
  StageNest(block, stage, plan, windows, target).build(is_repeated);
  block.shared_bytes = taken;
}

}  // namespace tuneyard::gpu
