#include "kernels/gpu/block_reduction.h"

namespace tuneyard::gpu {

using nest::Register;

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

  const int meeting = block.take_shared(builder.type_of(values[0]).type, plan.meeting_bytes);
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

}  // namespace tuneyard::gpu
