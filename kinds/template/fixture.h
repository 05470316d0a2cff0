#pragma once

#include <map>

#include "harness/fixture.h"
#include "ir/template/binding.h"
#include "kinds/template/def_reference.h"

namespace tuneyard {

/// For a user's own code, whose arrays all start on a cache line. `analysis` must outlive it.
class TemplateFixture final : public Fixture {
 public:
  /// `ranges` has one for each tensor. Throws InputError for a file or a formula that does not
  /// suit, and as a KernelReference does.
  TemplateFixture(const templates::TemplateAnalysis& analysis, TrialMemory& memory,
                  const std::vector<InputRange>& ranges, InputKind kind, uint64_t seed);

  void poison() override;
  std::function<void()> restorer() override;

  std::optional<std::string> trust_outputs() override;

 private:
  struct Expected {
    std::unique_ptr<TrialTensor> values;
    double typical_size = 0;
  };

  void take_start(const templates::Argument& argument, const InputRange& range, Random& random);
  void fill(TrialTensor& to, const templates::Contents& contents) const;
  void expect(int id, const std::function<void(TrialTensor&)>& set);
  std::optional<std::string> find_fault(int id) override;

  const templates::Template& bound_;
  std::map<int, const templates::Argument*> arguments_;  // These three are by tensor.
  std::map<int, std::unique_ptr<TrialTensor>> starts_;   // Of those that are written.
  std::map<int, Expected> expected_;
  std::optional<DefReference> def_;
};

}  // namespace tuneyard
