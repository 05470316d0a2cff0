// A Python function with a space of configurations: one of the user's own, a Triton or Helion
// kernel, or an operator that Inductor has choices for.
#pragma once

#include "kinds/python/description.h"
#include "tunable/tunable.h"

namespace tuneyard {

Kind python_kind();

class PythonTunable final : public Tunable {
 public:
  explicit PythonTunable(const Workload& workload) : Tunable(workload), description_(workload) {}

  const python::Description& description() const { return description_; }

  /// The versions in it are those of its packages, and not of the device's compiler.
  Key key(const Device& device, Timing timing) const override {
    return Key::of(summary(), {device.hardware, description_.versions()}, timing);
  }
  const Summary& summary() const override { return description_.summary; }
  std::shared_ptr<const Space> space(const HardwareClass& hardware) const override;
  std::unique_ptr<Builder> builder(const BuildContext& context) const override;
  /// On a CPU, Triton interprets.
  bool can_cross_compile(const HardwareClass& hardware) const override {
    return description_.runner == "triton" && hardware.is_gpu();
  }
  std::string title_as(const std::string& name) const override;
  Backends backends() const override { return description_.backends; }
  void validate() const override;
  std::optional<Budget> stated_budget() const override { return description_.budget; }

 private:
  python::Description description_;
};

}  // namespace tuneyard
