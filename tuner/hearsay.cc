#include "tuner/hearsay.h"

#include "support/numbers.h"

namespace tuneyard {
namespace {

constexpr int kMostPerSource = 128;
constexpr int kFavourites = 40;
constexpr int kSourceSteps = 10;

}  // namespace

void Hearsay::add(const std::vector<Observation>& related) {
  Evidence evidence;
  for (const Observation& each : related) evidence.add(each.point, each.seconds);
  const std::vector<Point> fastest = evidence.leaders(kFavourites);
  if (fastest.empty()) return;
  winners_.push_back(fastest[0]);
  favourites_.insert(favourites_.end(), fastest.begin(), fastest.end());
  const Evidence::Scale scale(evidence);
  std::vector<GaussianProcess::Example> examples;
  for (Observation& each : evidence.selection(kMostPerSource))
    examples.push_back({{std::move(each.point)}, scale(each.seconds)});
  sources_.push_back({std::move(evidence), scale, GaussianProcess(space_)});
  sources_.back().model.fit(examples, kSourceSteps);
}

double Hearsay::rumour_of(const Point& point) const {
  double sum = 0;
  for (const Source& source : sources_) {
    const std::optional<double>* known = source.evidence.find(point);
    sum += known != nullptr ? source.scale(*known) : source.model.mean_at({point});
  }
  return sources_.empty() ? 0 : sum / count_of(sources_);
}

}  // namespace tuneyard
