#pragma once

#include <deque>
#include <map>
#include <vector>

#include "executor/aten/module/bridge.h"
#include "ir/graph/graph.h"

namespace tuneyard::aten {

template <typename Item>
bridge::Items<Item> items_of(const std::vector<Item>& items) {
  return {items.data(), std::ssize(items)};
}

/// A part of a graph as the module takes it, with only the values that it uses. The arguments are
/// as for LibTorch::prepare, and `graph` must outlive it.
class Description {
 public:
  Description(const graph::Graph& graph, const std::vector<int>& nodes,
              const std::vector<int>& inputs, const std::vector<int>& outputs);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const bridge::Program& program() const { return program_; }

 private:
  int add(int value);
  bridge::Items<int> add_all(const std::vector<int>& values);
  int number_of(int value);
  bridge::Items<bridge::Argument> describe(const std::vector<graph::Argument>& arguments);

  const graph::Graph& graph_;
  std::map<int, int> numbers_;
  std::vector<bridge::Value> values_;
  std::vector<bridge::Node> nodes_;
  std::deque<std::vector<bridge::Argument>> arguments_;
  std::deque<std::vector<int>> lists_;
  bridge::Program program_{};
};

}  // namespace tuneyard::aten
