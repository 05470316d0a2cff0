// The table of operators that can be lowered. To add one, add a line to its family's file.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/graph/site.h"

namespace tuneyard::graph {

/// What grouping needs to know of an operator.
enum class Family : uint8_t {
  Pointwise,  ///< It can be an epilogue.
  Movement,
  Gather,  ///< Its operands come from outside the kernel, so that each subscript is checked.
  Reduction,
  Pooling,
  Contraction,
  Attention,
};

struct Rule {
  Family family = Family::Pointwise;
  /// Ends with `Site::define`. Throws InputError unless it is sure of PyTorch's result.
  std::function<void(Site&)> write;
};

class Rules {
 public:
  /// `operators` is a list with spaces, as in "add.Tensor add.Scalar".
  void add(std::string_view operators, Family family, const std::function<void(Site&)>& write);
  /// Null if there is none.
  const Rule* find(std::string_view op) const;
  std::vector<std::string> operators() const;

 private:
  std::map<std::string, Rule, std::less<>> rules_;
};

void add_pointwise_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_product_rules(Rules& rules);
void add_window_rules(Rules& rules);

/// What a softmax subtracts from a row whose greatest element is `top`, so that a row of -inf gets
/// weights of 0. Any other row's weights add up to at least 1.
std::string finite_top(const std::string& top, ScalarType type);

const Rules& all_rules();

/// Null if there is none.
const Rule* rule_for(const Node& node);

/// Of the node as a kernel of its own; nothing if it cannot be lowered.
std::optional<Footprint> footprint_of(const Graph& graph, int node);

}  // namespace tuneyard::graph
