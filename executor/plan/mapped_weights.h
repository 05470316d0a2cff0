// The weights that lie in mapped files, for a plan that streams on the host. It reads each through
// a mapping of its own, never the caller's. So it can drop one without the risk of losing a write,
// and a fault on a weight that stays resident maps none of its neighbours.
#pragma once

#include <map>
#include <vector>

#include "executor/aten/libtorch.h"
#include "executor/plan/program.h"
#include "support/mapped_file.h"

namespace tuneyard::plan {

/// For each of the graph's weights, its place in a file if it has one, in the graph's layout.
std::vector<std::optional<FileRange>> files_of(const graph::Graph& graph,
                                               const std::vector<aten::LibTorch::Strided>& weights);

/// Immutable.
class MappedWeights {
 public:
  /// It has none unless the program streams on the host.
  MappedWeights(const Program& program, const std::vector<aten::LibTorch::Strided>& weights);

  bool empty() const { return entries_.empty(); }
  /// What to read for a root that lies in `memory`: that itself, unless it is one of these. The
  /// pages of a streamed one leave the process with the result. Throws Error.
  aten::Memory read(int root, aten::Memory memory) const;

 private:
  struct Entry {
    std::byte* data;
    FileRange range;
    MappedBytes resident;  ///< Null if it is streamed.
  };

  std::map<int, Entry> entries_;  // By root.
};

}  // namespace tuneyard::plan
