#include "tuner/gaussian_process.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>

#include "support/numbers.h"

namespace tuneyard {
namespace {

using Eigen::ArrayXf;
using Eigen::MatrixXd;
using Eigen::MatrixXf;
using Eigen::VectorXd;
using Eigen::VectorXf;

/// How unlike two random points are thought to be at first, as minus the log of their correlation.
constexpr double kUsualDistance = 2.5;
/// The deviations of the logs of the weights: each by itself, and all together.
constexpr double kOwnDeviation = 0.4;
constexpr double kSharedDeviation = 0.2;
constexpr double kStride = 0.3;
// Variances.
constexpr double kNoise = 0.005;
constexpr double kOffset = 1.0;
constexpr double kPriorVariance = 0.4;
/// How much of an input's prior is believed before anything is measured.
constexpr double kPriorWeight = 0.7;
/// Hardware comes in powers of two, so those are expected to do better, and to be unlike the rest.
constexpr double kPowerPrior = 0.35;
constexpr double kPowerWeight = 1.5;

/// One way in which the values of a parameter differ.
struct Feature {
  int parameter = 0;
  std::vector<float> positions;  ///< By value. If there are none, any two values are 1 apart.
  double usual_weight = 1;
  double bonus = 0;  ///< What is expected of a position of 1 over one of 0, before any trial.

  float distance(int a, int b) const {
    if (positions.empty()) return a == b ? 0 : 1;
    return std::fabs(positions[a] - positions[b]);
  }

  /// Between two of `count` values that are drawn at random.
  double mean_distance(int count) const {
    if (positions.empty()) return 1 - 1.0 / count;
    std::vector<float> sorted = positions;
    std::ranges::sort(sorted);
    double sum = 0;
    for (int i = 0; i < count; ++i) sum += sorted[i] * (2.0 * i + 1 - count);
    return 2 * sum / count / count;
  }
};

std::vector<Feature> features_of(const Space& space) {
  std::vector<Feature> features;
  for (int i = 0; i < count_of(space.parameters); ++i) {
    const std::vector<OptionValue>& values = space.parameters[i].values;
    if (values.size() == 1) continue;
    if (values.size() == 2 || !space.parameters[i].is_ordered()) {
      features.push_back({i});
      continue;
    }
    Feature rank{i};
    Feature power{i, {}, kPowerWeight, kPowerPrior};
    for (const OptionValue& value : values) {
      rank.positions.push_back(
          static_cast<float>(real(count_of(rank.positions)) / (count_of(values) - 1)));
      power.positions.push_back(
          std::has_single_bit(static_cast<uint64_t>(std::get<int64_t>(value))) ? 1 : 0);
    }
    features.push_back(std::move(rank));
    if (std::ranges::min(power.positions) < std::ranges::max(power.positions))
      features.push_back(std::move(power));
  }
  return features;
}

}  // namespace

class GaussianProcess::Model {
 public:
  explicit Model(const Space& space) : features_(features_of(space)) {
    double distance = 0;
    for (const Feature& feature : features_) {
      distance += feature.usual_weight *
                  feature.mean_distance(count_of(space.parameters[feature.parameter].values));
    }
    usual_.resize(count_of(features_));
    for (int f = 0; f < usual_.size(); ++f)
      usual_[f] = std::log(features_[f].usual_weight * kUsualDistance / distance);
    log_weights_ = usual_;
    for (const Parameter& parameter : space.parameters)
      columns_.emplace_back(parameter.values.size());
  }

  void fit(const std::vector<Example>& examples, int steps) {
    inputs_.clear();
    VectorXd values(count_of(examples));
    for (const Example& example : examples) {
      values[count_of(inputs_)] = example.value - base_mean_at(example.input);
      inputs_.push_back(example.input);
    }
    for (int step = 0;; ++step) {
      forget_columns();
      MatrixXd likeness(values.size(), values.size());
      for (int i = 0; i < values.size(); ++i)
        likeness.col(i) = likeness_to(inputs_[i].point).cast<double>();
      MatrixXd covariance = likeness;
      for (int i = 0; i < values.size(); ++i)
        covariance.col(i) += shared_with(inputs_[i]).cast<double>().matrix();
      covariance.diagonal().array() += kNoise;
      const MatrixXd whitening =
          covariance.llt().matrixL().solve(MatrixXd::Identity(values.size(), values.size()));
      const VectorXd coefficients = whitening.transpose() * (whitening * values);
      if (step == steps) {
        whitening_ = whitening.cast<float>();
        coefficients_ = coefficients.cast<float>();
        return;
      }
      MatrixXd pull = coefficients * coefficients.transpose();
      pull.selfadjointView<Eigen::Lower>().rankUpdate(whitening.transpose(), -1);
      climb(pull.cwiseProduct(likeness));
    }
  }

  void anticipate(const Input& input) {
    const VectorXf known = whitening_ * covariance_with(input);
    const float left = std::sqrt(std::max(variance_of(input) - known.squaredNorm(), 0.0F) +
                                 static_cast<float>(kNoise));
    const Eigen::Index last = whitening_.rows();
    const Eigen::RowVectorXf row = known.transpose() * whitening_ / -left;
    whitening_.conservativeResizeLike(MatrixXf::Zero(last + 1, last + 1));
    whitening_.row(last) << row, 1 / left;
    coefficients_.conservativeResizeLike(VectorXf::Zero(last + 1));
    inputs_.push_back(input);
    forget_columns();
  }

  std::vector<Posterior> posteriors(const std::vector<Input>& inputs) const {
    if (inputs.empty()) return {};
    MatrixXf covariances(count_of(inputs_), count_of(inputs));
    for (int i = 0; i < count_of(inputs); ++i) covariances.col(i) = covariance_with(inputs[i]);
    const MatrixXf known = whitening_.triangularView<Eigen::Lower>() * covariances;
    std::vector<Posterior> posteriors(inputs.size());
    for (int i = 0; i < count_of(inputs); ++i) {
      posteriors[i] = {
          base_mean_at(inputs[i]) + coefficients_.dot(covariances.col(i)),
          std::sqrt(std::max(variance_of(inputs[i]) - known.col(i).squaredNorm(), 0.0F))};
    }
    return posteriors;
  }

  double mean_at(const Input& input) const {
    return base_mean_at(input) + coefficients_.dot(covariance_with(input));
  }

 private:
  double base_mean_at(const Input& input) const {
    double mean = kPriorWeight * input.prior;
    for (const Feature& feature : features_) {
      if (feature.bonus > 0)
        mean += feature.bonus * (feature.positions[input.point[feature.parameter]] - 0.5);
    }
    return mean;
  }

  /// One step up the posterior of the weights. The lower half of `pull` has, for each pair of
  /// examples, how much the likelihood gains as they become more alike.
  void climb(const MatrixXd& pull) {
    const VectorXd off = log_weights_ - usual_;
    const double own = kOwnDeviation * kOwnDeviation;
    const double shared =
        off.sum() / (own / (kSharedDeviation * kSharedDeviation) + real(off.size()));
    std::vector<int> values(inputs_.size());
    for (int f = 0; f < off.size(); ++f) {
      const Feature& feature = features_[f];
      for (size_t i = 0; i < values.size(); ++i) values[i] = inputs_[i].point[feature.parameter];
      double sum = 0;
      for (int j = 0; j < count_of(values); ++j) {
        for (int i = j + 1; i < count_of(values); ++i)
          sum += pull(i, j) * feature.distance(values[i], values[j]);
      }
      const double slope = -std::exp(log_weights_[f]) * sum - (off[f] - shared) / own;
      log_weights_[f] += kStride * slope / (1 + std::fabs(slope));
    }
  }

  void forget_columns() {
    for (std::vector<ArrayXf>& by_value : columns_) std::ranges::fill(by_value, ArrayXf());
    priors_.resize(count_of(inputs_));
    for (int i = 0; i < priors_.size(); ++i) priors_[i] = static_cast<float>(inputs_[i].prior);
  }

  /// The weighted distance from one value of a parameter to that of each input.
  const ArrayXf& column(int parameter, int value) const {
    ArrayXf& column = columns_[parameter][value];
    if (column.size() > 0) return column;
    column.setZero(count_of(inputs_));
    const auto own = std::ranges::equal_range(features_, parameter, {}, &Feature::parameter);
    for (auto feature = own.begin(); feature != own.end(); ++feature) {
      const auto weight = static_cast<float>(std::exp(log_weights_[feature - features_.begin()]));
      for (int i = 0; i < column.size(); ++i)
        column[i] += weight * feature->distance(value, inputs_[i].point[parameter]);
    }
    return column;
  }

  ArrayXf likeness_to(const Point& point) const {
    ArrayXf distances = ArrayXf::Zero(count_of(inputs_));
    for (int i = 0; i < count_of(point); ++i) distances += column(i, point[i]);
    return (-distances).exp();
  }

  /// What any two points have in common: the unknown mean, and the unknown worth of the priors.
  ArrayXf shared_with(const Input& input) const {
    return static_cast<float>(kOffset) + static_cast<float>(kPriorVariance * input.prior) * priors_;
  }

  VectorXf covariance_with(const Input& input) const {
    return likeness_to(input.point) + shared_with(input);
  }

  static float variance_of(const Input& input) {
    return static_cast<float>(1 + kOffset + kPriorVariance * input.prior * input.prior);
  }

  std::vector<Feature> features_;  // By parameter.
  VectorXd usual_;
  VectorXd log_weights_;
  std::vector<Input> inputs_;  // The examples, and then what is anticipated.
  ArrayXf priors_;
  MatrixXf whitening_;  // The inverse of the Cholesky factor of their covariance.
  VectorXf coefficients_;
  mutable std::vector<std::vector<ArrayXf>> columns_;  // By parameter and value; made when needed.
};

GaussianProcess::GaussianProcess(const Space& space) : model_(std::make_unique<Model>(space)) {}
GaussianProcess::GaussianProcess(GaussianProcess&&) noexcept = default;
GaussianProcess::~GaussianProcess() = default;

void GaussianProcess::fit(const std::vector<Example>& examples, int steps) {
  model_->fit(examples, steps);
}
void GaussianProcess::anticipate(const Input& input) { model_->anticipate(input); }
double GaussianProcess::mean_at(const Input& input) const { return model_->mean_at(input); }

std::vector<GaussianProcess::Posterior> GaussianProcess::posteriors(
    const std::vector<Input>& inputs) const {
  return model_->posteriors(inputs);
}

}  // namespace tuneyard
