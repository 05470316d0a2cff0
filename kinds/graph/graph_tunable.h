// A captured model, or a region of one. Its candidates are plans.
#pragma once

#include "ir/graph/passes.h"
#include "tunable/planner.h"

namespace tuneyard {

Kind graph_kind();

class GraphTunable final : public Tunable {
 public:
  explicit GraphTunable(const Workload& workload)
      : Tunable(workload), analysis_(graph::analyse_graph(workload)) {}

  const std::shared_ptr<const graph::Graph>& graph() const { return analysis_.graph; }
  const Summary& summary() const override { return analysis_; }
  /// It has no options of its own, so this has one point and no parameter.
  std::shared_ptr<const Space> space(const HardwareClass& /*hardware*/) const override {
    return std::make_shared<Space>(Space{.suggestions = {Point()}});
  }
  std::unique_ptr<Builder> builder(const BuildContext& context) const override;
  std::unique_ptr<Planner> planner(const Device& device, const Budget& budget) const override;
  /// That for the typical sizes alone, which is all there is to do if the shapes do not vary.
  std::unique_ptr<Planner> typical_planner(const Device& device, const Budget& budget) const;
  std::string title_as(const std::string& name) const override;
  void validate() const override;
  /// A plan has to allocate its results, on whichever device it runs.
  double least_seconds(const HardwareClass& /*hardware*/) const override { return 1e-8; }

 private:
  graph::GraphAnalysis analysis_;
};

}  // namespace tuneyard
