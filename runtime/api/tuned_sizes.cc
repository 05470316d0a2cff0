#include "runtime/api/tuned_sizes.h"

#include <algorithm>
#include <cmath>

#include "ir/bounded.h"
#include "support/text.h"

namespace tuneyard::tc {
namespace {

constexpr size_t kMostOtherSizes = 8;
/// A search with less would spend it all on starting and confirming.
constexpr Budget kLeastForASize{8, 3};

double ratio_of(int64_t a, int64_t b) { return real(std::max(a, b)) / real(std::min(a, b)); }

/// Null unless the code for `bounded` can run at these sizes.
std::shared_ptr<const BoundedKernel::Instance> served_at(const BoundedKernel& bounded,
                                                         const Shape& sizes) {
  try {
    auto instance = bounded.at(sizes);
    return instance->is_served ? instance : nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
}

/// With `factor` times the typical sizes' product, as far as the bounds allow.
Shape scaled_sizes(const BoundedKernel& bounded, double factor) {
  Shape sizes = bounded.typical_sizes();
  const double each = std::pow(factor, 1 / real(std::ssize(sizes)));
  for (size_t i = 0; i < sizes.size(); ++i) {
    const BoundedSize& bound = bounded.bounds()[i];
    sizes[i] = std::clamp<int64_t>(std::llround(real(sizes[i]) * each), bound.begin, bound.end - 1);
  }
  return sizes;
}

/// What `signature` has in the places of the bounded sizes, with 0 where it has nothing.
Shape sizes_in(const Signature& signature, const BoundedKernel& bounded) {
  const std::vector<std::string> shapes =
      split(replace_all(replace_all(signature.shapes, "(", ""), ")", ""), ' ');
  Shape sizes;
  for (const BoundedSize& bound : bounded.bounds()) {
    const auto extents = split(bound.input < count_of(shapes) ? shapes[bound.input] : "", ',');
    sizes.push_back(
        parse_integer(bound.axis < count_of(extents) ? extents[bound.axis] : "").value_or(0));
  }
  return sizes;
}

}  // namespace

SizeSearch::SizeSearch(const Problem& problem, const Budget& budget)
    : problem_(problem), own_budget_(budget) {
  const auto& bounded = problem.analysis.kernel.bounded;
  all_.push_back({bounded ? bounded->typical_sizes() : Shape()});
  if (!bounded) return;
  const Budget half{budget.trials / 2, budget.seconds / 2};
  most_ += static_cast<size_t>(
      std::min({real(half.trials / kLeastForASize.trials), half.seconds / kLeastForASize.seconds,
                double{kMostOtherSizes}}));
  for (const double factor : {1.0 / 4, 4.0, 1.0 / 16, 16.0}) add(scaled_sizes(*bounded, factor), 2);
  // There is a middle for each at most.
  most_ = std::min(most_, 2 * all_.size() - 1);
  if (most_ == 1) return;
  own_budget_ = half;
  const auto others = static_cast<int64_t>(most_ - 1);
  other_budget_ = {half.trials / others, half.seconds / real(others)};
}

void SizeSearch::add(const Shape& sizes, double least_ratio) {
  const auto is_near = [&](const Searched& each) {
    return ratio_of(product(each.sizes), product(sizes)) < least_ratio;
  };
  if (all_.size() < most_ && std::ranges::none_of(all_, is_near) &&
      served_at(*problem_.analysis.kernel.bounded, sizes))
    all_.push_back({sizes});
}

// A search starts with the winners of the nearest sizes, so there they race each other.
void SizeSearch::add_middles() {
  std::vector<Searched> sorted = all_;
  std::erase_if(sorted, [](const Searched& each) { return !each.winner; });
  std::ranges::sort(sorted, {}, [](const Searched& each) { return product(each.sizes); });
  for (size_t upper = 1; upper < sorted.size(); ++upper) {
    if (sorted[upper - 1].winner == sorted[upper].winner) continue;
    Shape middle = sorted[upper].sizes;
    for (size_t i = 0; i < middle.size(); ++i)
      middle[i] = std::llround(std::sqrt(real(middle[i]) * real(sorted[upper - 1].sizes[i])));
    add(middle, 1.3);
  }
}

std::optional<Workload> SizeSearch::next(std::optional<Options> winner) {
  all_.at(done_++).winner = std::move(winner);
  if (done_ == all_.size() && !std::exchange(has_middles_, true)) add_middles();
  if (done_ == all_.size()) return std::nullopt;
  const BoundedKernel& bounded = *problem_.analysis.kernel.bounded;
  const Shape& sizes = all_[done_].sizes;
  Workload workload = problem_.workload;
  for (size_t i = 0; i < sizes.size(); ++i)
    workload.sizes[bounded.bounds()[i].name.text] = sizes[i];
  const auto instance = bounded.at(sizes);
  for (const TensorInfo& each : instance->kernel.tensors) {
    if (workload.strides.contains(each.name)) workload.strides[each.name] = each.strides;
  }
  return workload;
}

std::vector<TunedSize> other_tuned_sizes(const Kernel& kernel, const Key& own,
                                         const std::vector<WinnerRecord>& relatives) {
  const BoundedKernel& bounded = *kernel.bounded;
  const int64_t typical = product(bounded.typical_sizes());
  std::map<int64_t, Key> by_product;
  for (const WinnerRecord& record : relatives) {
    Key key = own;
    key.signature = record.key.signature;
    if (!key.has_case_of(record.key) || record.withdrawn) continue;
    const Shape sizes = sizes_in(key.signature, bounded);
    const auto instance = served_at(bounded, sizes);
    if (instance && product(sizes) != typical && signature_of(instance->kernel) == key.signature)
      by_product.emplace(product(sizes), std::move(key));
  }
  std::vector<TunedSize> all;
  all.reserve(by_product.size());
  for (auto& [size, key] : by_product) all.push_back({size, std::move(key)});
  std::ranges::stable_sort(all, {},
                           [&](const TunedSize& each) { return ratio_of(each.product, typical); });
  all.resize(std::min(all.size(), kMostOtherSizes));
  return all;
}

int64_t cut_between(int64_t below, int64_t above) {
  return std::min(static_cast<int64_t>(std::sqrt(real(below) * real(above))) + 1, above);
}

}  // namespace tuneyard::tc
