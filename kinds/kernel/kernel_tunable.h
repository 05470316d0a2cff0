// A def in the kernel language, specialised for its sizes.
#pragma once

#include "harness/compiled.h"

namespace tuneyard {

Kind kernel_kind();

class KernelTunable final : public SourceTunable {
 public:
  explicit KernelTunable(const Workload& workload)
      : KernelTunable(workload, std::make_shared<Analysis>(analyse(workload))) {}
  KernelTunable(const Workload& workload, std::shared_ptr<const Analysis> analysis)
      : SourceTunable(workload), analysis_(std::move(analysis)) {}

  const Analysis& analysis() const override { return *analysis_; }
  std::unique_ptr<Mapper> mapper(const HardwareClass& hardware) const override {
    return make_mapper(analysis_->kernel, hardware);
  }
  std::vector<InputRange> ranges() const override {
    return input_ranges(analysis_->kernel, workload());
  }
  std::unique_ptr<Builder> builder(const BuildContext& context) const override;
  double least_seconds(const HardwareClass& hardware) const override;
  Work work() const override { return work_of(analysis_->kernel); }

 private:
  std::shared_ptr<const Analysis> analysis_;
};

}  // namespace tuneyard
