#include "kernels/tile/passes.h"

namespace tuneyard::tile {

void keep_local(Program& program, int64_t most_bytes, int64_t alignment) {
  std::vector<std::set<const Launch*>> readers(program.buffers.size());
  for (const Launch& launch : program.launches) {
    for (const Operation* operation : operations_in(launch.body)) {
      for (const ExprPtr& read : operation->reads()) readers[read->id].insert(&launch);
    }
  }
  // What is seen in rows of vectors has to stay in one piece.
  for (const auto& [view, base] : program.views) readers[view] = readers[base] = {nullptr};
  for (Launch& launch : program.launches) {
    if (launch.is_lone() || launch.sweep) continue;
    int64_t taken = 0;
    for (const Operation* operation : operations_in(launch.body)) {
      const Stage& stage = operation->stage;
      std::set<const Launch*>& others = readers[stage.buffer];
      others.erase(&launch);
      if (stage.buffer < program.argument_count || !others.empty() || !stage.subscripts.empty())
        continue;
      launch.locals[stage.buffer] = {
          {operation->dims.begin(), operation->dims.begin() + stage.rank}};
      const int64_t bytes = round_up(tile_of(program, launch, stage.buffer).bytes(), alignment);
      if (bytes <= most_bytes - taken) {
        taken += bytes;
      } else {
        launch.locals.erase(stage.buffer);
      }
    }
  }
}

}  // namespace tuneyard::tile
