#include "kernels/schedule.h"

#include <array>

#include "kernels/tile/passes.h"

namespace tuneyard {
namespace {

void bind_sweeps(Knobs& knobs, const tile::OnlineLaunches& online, Structure& structure) {
  for (int number = 0; number < count_of(online.all); ++number) {
    const tile::OnlineLaunch& found = online.all[number];
    SweepSchedule& sweep = structure.sweeps[number];
    knobs.toggle(knobs.name("w{}.online", number), sweep.is_used, true);
    for (int dim = 0; dim < count_of(sweep.blocks); ++dim) {
      knobs.number(knobs.name("w{}.d{}.block", number, dim), sweep.blocks[dim],
                   sweep_blocks(found, dim), sweep.is_used);
    }
    knobs.number(knobs.name("w{}.split", number), sweep.splits, sweep_splits(found.launch),
                 sweep.is_used && sweep.blocks.back() < found.launch.dims.back().extent);
  }
}

}  // namespace

Structure::Structure(const tile::OnlineLaunches& online) {
  for (int index = 0; index < online.fusion.stage_count(); ++index) {
    const FusionInfo& info = online.fusion.info(index);
    shared_tiles.resize(info.group + 1, Shape(info.shared_axes.size(), 1));
  }
  for (const tile::OnlineLaunch& each : online.all) {
    Shape& blocks = sweeps.emplace_back().blocks;
    for (int dim = 0; dim < count_of(each.launch.dims); ++dim)
      blocks.push_back(sweep_blocks(each, dim)[0]);
  }
}

Placement Structure::placement_of(const tile::OnlineLaunches& online, int stage,
                                  Placement wanted) const {
  for (int number = 0; number < count_of(sweeps); ++number) {
    if (sweeps[number].is_used) wanted = online.placement_beside(number, stage, wanted);
  }
  return wanted;
}

tile::Program make_program(const tile::OnlineLaunches& online, const Structure& structure,
                           const std::vector<FusionChoice>& choices) {
  tile::Program program = tile::make_program(online.fusion, choices, structure.shared_tiles);
  program.buffers = online.base.buffers;
  program.tensors = online.base.tensors;
  program.has_tasks_by_call = online.base.has_tasks_by_call;
  for (int number = 0; number < count_of(structure.sweeps); ++number) {
    const SweepSchedule& sweep = structure.sweeps[number];
    if (sweep.is_used) online.insert(number, sweep.blocks, program);
  }
  for (int index = count_of(program.launches) - 1; index >= 0; --index) {
    if (!program.launches[index].sweep) continue;
    split_sweep(program, index, structure.sweeps[program.launches[index].sweep->number].splits);
    tile::skip_masked_blocks(program.launches[index]);
  }
  return program;
}

std::vector<Stage> scheduled_stages(const tile::OnlineLaunches& online) {
  std::vector<Stage> stages = online.fusion.pipeline().stages;
  for (const tile::Operation* product : online.products()) stages.push_back(product->stage);
  return stages;
}

bool have_same_structure(const tile::OnlineLaunches& a, const tile::OnlineLaunches& b) {
  const auto form_of = [](const Stage& stage) {
    return std::tuple(stage.buffer, stage.rank, stage.axis_count(), stage.operands.size());
  };
  const auto sweep_of = [](const tile::OnlineLaunch& each) {
    return std::pair(each.stages, each.launch.dims.size());
  };
  const auto choices_of = [](const Fusion& fusion, int stage) {
    const FusionInfo& info = fusion.info(stage);
    return std::tie(info.placements, info.group, info.shared_axes);
  };
  if (!std::ranges::equal(scheduled_stages(a), scheduled_stages(b), {}, form_of, form_of) ||
      !std::ranges::equal(a.all, b.all, {}, sweep_of, sweep_of))
    return false;
  for (int stage = 0; stage < a.fusion.stage_count(); ++stage) {
    if (choices_of(a.fusion, stage) != choices_of(b.fusion, stage)) return false;
  }
  return true;
}

std::vector<StageRole> bind_structure(Knobs& knobs, const tile::OnlineLaunches& online,
                                      Structure& structure,
                                      const std::vector<FusionChoice*>& choices) {
  constexpr std::array kPlacementNames{"separate", "epilogue", "inline"};
  const Fusion& fusion = online.fusion;
  bind_sweeps(knobs, online, structure);
  std::vector<StageRole> roles;
  std::vector<FusionChoice> chosen;
  int live_before = 0;
  bool shares = false;
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const FusionInfo& info = fusion.info(index);
    FusionChoice& choice = *choices[index];
    std::vector<std::pair<std::string, Placement>> placements;
    placements.reserve(info.placements.size());
    for (const Placement each : info.placements)
      placements.emplace_back(kPlacementNames.at(static_cast<size_t>(each)), each);
    const bool is_swept =
        structure.placement_of(online, index, Placement::Separate) == Placement::Swept;
    knobs.choice(knobs.name("s{}.place", index), choice.placement, placements, !is_swept);
    const Placement placement = structure.placement_of(online, index, choice.placement);
    const bool live = placement == Placement::Separate;
    if (index > 0 && fusion.info(index - 1).group == info.group) {
      knobs.flag(knobs.name("s{}.join", index), choice.joins, live && live_before > 0);
      shares = shares || (choice.joins && live && live_before > 0);
    }
    roles.push_back({knobs.name("s{}.", index), live});
    chosen.push_back({placement, choice.joins});
    live_before = is_swept ? 0 : live_before + (live ? 1 : 0);
    if (index + 1 < fusion.stage_count() && fusion.info(index + 1).group == info.group) continue;
    for (size_t i = 0; i < info.shared_axes.size(); ++i) {
      const int64_t extent = fusion.pipeline().stages[index].extents[info.shared_axes[i]];
      knobs.number(knobs.name("g{}.a{}.tile", info.group, info.shared_axes[i]),
                   structure.shared_tiles[info.group][i], tile_sizes(1, extent), shares);
    }
    live_before = 0;
    shares = false;
  }
  for (const Run& run : fusion.runs(chosen)) roles[run.front()].run = run;
  for (int number = 0; number < count_of(online.all); ++number) {
    int count = 0;
    for (const tile::Operation* each : tile::operations_in(online.all[number].launch.body)) {
      if (each->schedule == tile::kNoSchedule) continue;
      roles.push_back(
          {knobs.name("w{}.p{}.", number, count++), structure.sweeps[number].is_used, true});
    }
  }
  return roles;
}

Shape sweep_blocks(const tile::OnlineLaunch& sweep, int dim) {
  const int64_t extent = sweep.launch.dims[dim].extent;
  if (dim != sweep.launch.sweep->dim) return tile_sizes(1, std::min<int64_t>(extent, 256));
  return tile_sizes(16, std::min<int64_t>(extent, sweep.has_products ? 512 : 16384));
}

Shape sweep_splits(const tile::Launch& sweep) {
  constexpr int64_t kMostRows = int64_t{1} << 16;
  constexpr int64_t kShortestPart = 32;
  Shape rows;
  for (int dim = 0; dim < sweep.sweep->dim; ++dim) rows.push_back(sweep.dims[dim].extent);
  const int64_t most =
      std::min(sweep.dims[sweep.sweep->dim].extent / kShortestPart, kMostRows / product(rows));
  return doublings(1, floor_power_of_two(std::clamp<int64_t>(most, 1, 256)));
}

void split_sweep(tile::Program& program, int index, int64_t parts) {
  const int swept = program.launches[index].sweep->dim;
  const tile::Dim dim = program.launches[index].dims[swept];
  tile::split_reduction(program, index, swept, ceil_div(dim.blocks(), parts) * dim.block);
}

}  // namespace tuneyard
