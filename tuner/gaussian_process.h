// A model of how fast the points of a space are, with its own uncertainty. Two points are the more
// alike the closer their values are, and it learns how much each parameter matters.
#pragma once

#include <memory>
#include <vector>

#include "tunable/space.h"

namespace tuneyard {

class GaussianProcess {
 public:
  /// A point, with what another model makes of it on the scale of `value`, or 0.
  struct Input {
    Point point;
    double prior = 0;
  };
  struct Example {
    Input input;
    double value = 0;  ///< These should have a mean near 0 and a deviation near 1.
  };
  struct Posterior {
    double mean = 0;
    double deviation = 0;
  };

  /// `space` must outlive it.
  explicit GaussianProcess(const Space& space);
  GaussianProcess(GaussianProcess&&) noexcept;
  ~GaussianProcess();

  /// Replaces all that it was shown, and takes `steps` towards the weights of the parameters that
  /// explain it best. The time grows with the cube of the examples, of which there must be one.
  void fit(const std::vector<Example>& examples, int steps);
  /// Until the next `fit`, it is as sure around `input` as it will be once that is measured.
  void anticipate(const Input& input);

  std::vector<Posterior> posteriors(const std::vector<Input>& inputs) const;
  /// The mean alone, which is much quicker.
  double mean_at(const Input& input) const;

 private:
  class Model;
  std::unique_ptr<Model> model_;
};

}  // namespace tuneyard
