// Collects the inputs and statements of a region's def, and makes its workload.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph/arrays.h"
#include "ir/graph/lowering.h"
#include "ir/graph/statements.h"

namespace tuneyard::graph {

/// The type of a value that a kernel can take as PyTorch does. Throws InputError for any other.
ScalarType kernel_type_of(const Value& value);

/// How much of the language's limits some nodes take.
struct Footprint {
  int statements = 0;
  int inputs = 0;
  int64_t bytes = 0;
};

/// Its functions throw InputError for what a kernel cannot do.
class DefWriter {
 public:
  /// `constants` is by value; if it is empty, no weight is packed.
  DefWriter(const Graph& graph, std::vector<int> nodes, std::vector<bool> constants = {});

  const Graph& graph() const { return graph_; }
  const Footprint& footprint() const { return footprint_; }

  /// Makes `value` an input, unless its root has been defined.
  Array read(int value);
  /// Likewise, but if it is a constant, asks for a copy with `axis` innermost.
  Array read_packed(int value, int axis);
  /// For large constant filters, a copy whose first axis is split into blocks of `kPackedBlock`.
  /// Each block lies in one piece, so that it can be streamed from memory. Nothing for others.
  std::optional<Array> read_blocked(int value);
  /// Says that the made-up elements of `array`, if it is an input, must be from 0 to `end` - 1.
  void limit_values(const Array& array, int64_t end);

  /// The indices for `root`'s statement. If the region reads it only through a view that splits its
  /// axes, they are split likewise, so that the readers can be an epilogue.
  Space space_of(int root) const;

  /// A new tensor, with `value` at each element of `space`. `value` must have the type `type`.
  Array add(const Space& space, ScalarType type, const std::string& assignment, std::string value,
            const Space& reduced = {});
  /// Gives `root` its elements. `space` must be in its layout.
  void define(int root, const Space& space, const std::string& value);

  Lowered finish(const std::vector<int>& outputs);

 private:
  struct Input {
    Lowered::Input source;
    Array array;
    Shape extents;
    Shape strides;
    int64_t values_end = 0;
  };

  bool can_pack(int value) const;
  Array input(int value, const Shape& packed_strides);

  const Graph& graph_;
  std::vector<int> nodes_;
  std::vector<bool> constants_;
  std::vector<Input> inputs_;
  std::vector<DefStatement> statements_;
  std::map<int, int> defined_;  // The statement of each root.
  Footprint footprint_;
};

}  // namespace tuneyard::graph
