#pragma once

#include <map>

#include "ir/template/template.h"
#include "worker/def_reference.h"
#include "worker/fixture.h"

namespace tuneyard {

/// For a user's own code, whose arrays all start on a cache line. `analysis` must outlive it.
class TemplateFixture final : public Fixture {
 public:
  /// `ranges` has one for each tensor. Throws InputError for a file or a formula that does not
  /// suit, and as an Oracle does.
  TemplateFixture(const Analysis& analysis, const std::vector<InputRange>& ranges, InputKind kind,
                  uint64_t seed);

  void poison() override;
  std::vector<int> changed_inputs() const override;
  const std::byte* start_of(int tensor) const override { return starts_.at(tensor).data(); }

  /// Takes the outputs as they are for the reference. Returns why they cannot be one, if so.
  std::optional<std::string> trust_outputs();

 private:
  struct Expected {
    explicit Expected(int64_t bytes) : values(bytes, GuardedMemory::Fit::Aligned) {}

    GuardedMemory values;
    double typical_size = 0;
  };

  void take_start(const templates::Argument& argument, const InputRange& range, Random& random);
  Expected& expect(int tensor);
  void seal(int tensor, Expected& expected) const;
  std::optional<std::string> find_fault(int tensor) override;

  const templates::Template& bound_;
  std::map<int, const templates::Argument*> arguments_;  // These three are by tensor.
  std::map<int, GuardedMemory> starts_;                  // Of those that are written.
  std::map<int, Expected> expected_;
  std::optional<DefReference> def_;
};

}  // namespace tuneyard
