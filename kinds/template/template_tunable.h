// A user's own CUDA, HIP or C with tunable parameters.
#pragma once

#include "harness/compiled.h"
#include "ir/template/binding.h"

namespace tuneyard {

/// For templates that are stated in TOML, and in T1.
Kind template_kind();
Kind t1_kind();

/// As `Kind::read`.
void read_with_attachments(const Path& path, Workload& workload);

class TemplateTunable final : public SourceTunable {
 public:
  explicit TemplateTunable(const Workload& workload)
      : SourceTunable(workload), analysis_(templates::analyse_template(workload)) {}

  const templates::Template& bound() const { return *analysis_.bound; }
  const templates::TemplateAnalysis& analysis() const override { return analysis_; }
  std::unique_ptr<Mapper> mapper(const HardwareClass& hardware) const override;
  std::vector<InputRange> ranges() const override;
  std::unique_ptr<Builder> builder(const BuildContext& context) const override;
  std::string title_as(const std::string& name) const override {
    return title_of(name, bound().sizes, workload().scalars);
  }
  Backends backends() const override { return {bound().backends}; }
  double least_seconds(const HardwareClass& hardware) const override;
  std::optional<Budget> stated_budget() const override;
  Work work() const override { return bound().def ? work_of(bound().def->kernel) : Work{}; }

 private:
  templates::TemplateAnalysis analysis_;
};

}  // namespace tuneyard
