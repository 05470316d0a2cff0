#include "coordinator/proposer.h"

#include "support/hash.h"

namespace tuneyard {

Proposer::Proposer(std::shared_ptr<const Mapper> mapper, const std::string& strategy, uint64_t seed)
    : mapper_(std::move(mapper)), strategy_(make_strategy(strategy, mapper_->space(), seed)) {}

bool Proposer::is_new_code(const Point& point) {
  return generated_.insert(point).second &&
         digests_.insert(digest(mapper_->generate(point))).second;
}

std::vector<Point> Proposer::propose(const std::vector<News>& news, int count, bool is_in_hurry) {
  // Generating all of a long history again would cost more than the repeats that it saves.
  constexpr size_t kMostRegenerated = 256;
  constexpr int kMostRepeats = 200;
  for (size_t i = 0; i < news.size(); ++i) {
    strategy_->tell(news[i].first, news[i].second);
    if (!is_in_hurry && news.size() - i <= kMostRegenerated) is_new_code(news[i].first);
  }
  std::vector<Point> proposals;
  for (int repeats = 0; count_of(proposals) < count && repeats < kMostRepeats; ++repeats) {
    const std::vector<Point> points = strategy_->ask(1);
    if (points.empty()) break;
    if (!is_in_hurry && !is_new_code(points[0])) continue;
    proposals.push_back(points[0]);
    repeats = 0;
  }
  return proposals;
}

}  // namespace tuneyard
