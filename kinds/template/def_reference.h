// Holds a template's outputs to a def in the kernel language.
//
// A user's code can be wrong anywhere, so a sample of the elements will not do. Generated code
// computes all of them, and those at which a candidate differs most from that are interpreted too.
// The interpreter alone decides.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/kernel_reference.h"
#include "ir/template/template.h"

namespace tuneyard {

/// `def` and the inputs must outlive it.
class DefReference {
 public:
  /// `starts` has what each of the template's arguments holds before a call. Throws as a
  /// KernelReference does.
  DefReference(const templates::Def& def, TrialMemory& memory,
               const std::vector<TrialTensor*>& starts);

  /// `argument` is its number in the template, and `poison` what it was filled with.
  std::optional<std::string> find_fault(int argument, const TrialTensor& output,
                                        const StatedTolerance& tolerance, uint64_t poison);

 private:
  const templates::Def& def_;
  std::vector<TrialTensor*> inputs_;
  KernelReference reference_;
  // By output.
  std::vector<double> typical_sizes_;
  TrialTensors generated_;  // None if the reference covers everything, or with no C compiler.
};

}  // namespace tuneyard
