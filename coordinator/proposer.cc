#include "coordinator/proposer.h"

#include "support/hash.h"
#include "support/numbers.h"

namespace tuneyard {

Proposer::Proposer(std::shared_ptr<const Space> space, const std::string& strategy, uint64_t seed)
    : space_(std::move(space)), strategy_(make_strategy(strategy, *space_, seed)) {}

const Point& Proposer::first_like(const Point& point) {
  if (const auto known = likes_.find(point); known != likes_.end()) return *known->second;
  const Point& first = firsts_.try_emplace(digest(space_->identity(point)), point).first->second;
  return *(likes_[point] = &first);
}

std::vector<Point> Proposer::propose(const Feedback& feedback, const Order& order) {
  // Generating all of a long history again would cost more than the repeats that it saves.
  constexpr size_t kMostRegenerated = 256;
  constexpr int kMostRepeats = 200;
  const bool compares = space_->identity && !order.is_in_hurry;
  for (const Point& point : feedback.taken) {
    strategy_->pass_over(point);
    if (compares) first_like(point);
  }
  for (size_t left = feedback.results.size(); const auto& [point, seconds] : feedback.results) {
    strategy_->tell(point, seconds);
    if (left-- <= kMostRegenerated && compares) times_[first_like(point)] = seconds;
  }
  std::vector<Point> proposals;
  std::vector<Observation> known;
  for (int repeats = 0; count_of(proposals) < order.count && repeats < kMostRepeats; ++repeats) {
    strategy_->expect(order.trials_left - count_of(proposals));
    std::vector<Point> points = strategy_->ask(1);
    if (points.empty()) break;
    if (!compares || first_like(points[0]) == points[0]) {
      proposals.push_back(std::move(points[0]));
      repeats = 0;
      continue;
    }
    strategy_->pass_over(points[0]);
    if (const auto time = times_.find(first_like(points[0])); time != times_.end())
      known.push_back({std::move(points[0]), time->second});
  }
  // A repeat is a result for free. They are told together, since each news costs a model a new fit.
  for (const auto& [point, seconds] : known) strategy_->tell(point, seconds);
  return proposals;
}

}  // namespace tuneyard
