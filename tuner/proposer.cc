#include "tuner/proposer.h"

#include <algorithm>

#include "support/hash.h"
#include "support/numbers.h"

namespace tuneyard {

std::optional<int> Choices::made_by(const Point& point) const {
  for (const auto& [parameter, value] : values) {
    if (point[parameter] == value) return parameter;
  }
  return std::nullopt;
}

void Feedback::append(const Feedback& more) {
  results.insert(results.end(), more.results.begin(), more.results.end());
  taken.insert(taken.end(), more.taken.begin(), more.taken.end());
}

Proposer::Proposer(std::shared_ptr<const Space> space, Setup setup)
    : space_(std::move(space)), setup_(std::move(setup)) {
  for (std::vector<Observation>& related : setup_.related) {
    for (Observation& each : related) each.point = space_->legalise(std::move(each.point));
  }
  start(*space_);
}

std::vector<Observation> Proposer::allowed(std::vector<Observation> observations) const {
  std::erase_if(observations,
                [&](const auto& each) { return excluded_.made_by(each.point).has_value(); });
  return observations;
}

void Proposer::start(const Space& space) {
  strategy_ = make_strategy(setup_.strategy, space, setup_.seed);
  for (const std::vector<Observation>& related : setup_.related)
    strategy_->borrow(allowed(related));
  strategy_->heed(setup_.experience);
  inform(history_);
}

void Proposer::inform(const Feedback& feedback) {
  for (const Point& point : feedback.taken) strategy_->pass_over(point);
  for (const auto& [point, seconds] : allowed(feedback.results)) strategy_->tell(point, seconds);
}

void Proposer::exclude(const Choices& excluded) {
  strategy_.reset();
  excluded_ = excluded;
  narrowed_ = *space_;
  std::erase_if(narrowed_.suggestions,
                [&](const Point& each) { return excluded.made_by(each).has_value(); });
  narrowed_.constraints = [this](const Point& point) -> std::optional<Violation> {
    if (const auto parameter = excluded_.made_by(point))
      return Violation{"no worker can build it", {*parameter}, true};
    return space_->violation_at(point);
  };
  if (space_->draw)
    narrowed_.draw = [this](Random& random) {
      return narrowed_.repair(space_->draw(random), random);
    };
  start(narrowed_);
}

const Point& Proposer::first_like(const Point& point) {
  if (const auto known = likes_.find(point); known != likes_.end()) return *known->second;
  const Point& first = firsts_.try_emplace(digest(space_->identity(point)), point).first->second;
  return *(likes_[point] = &first);
}

Proposals Proposer::propose(const Feedback& feedback, const Order& order) {
  // Generating all of a long history again would cost more than the repeats that it saves.
  constexpr size_t kMostRegenerated = 256;
  constexpr int kMostRepeats = 200;
  const bool compares = space_->identity && !order.is_in_hurry;
  if (order.excluded != excluded_) exclude(order.excluded);
  inform(feedback);
  strategy_->bound(order.roofline_share);
  history_.append(feedback);
  for (size_t left = feedback.taken.size(); const Point& point : feedback.taken) {
    if (left-- <= kMostRegenerated && compares) first_like(point);
  }
  for (size_t left = feedback.results.size(); const auto& [point, seconds] : feedback.results) {
    // Most repeats are of a leader, whose neighbours are tried.
    const bool leads = seconds && *seconds < best_seconds_;
    if (leads) best_seconds_ = *seconds;
    const bool was_hurried = hurried_.erase(point) > 0;
    if (left-- <= kMostRegenerated && compares && (leads || !was_hurried))
      times_[first_like(point)] = seconds;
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
  std::ranges::copy(proposals, std::back_inserter(history_.taken));
  if (order.is_in_hurry) hurried_.insert(proposals.begin(), proposals.end());
  return {std::move(proposals), strategy_->has_converged()};
}

std::string digest_of(const Space& space) {
  std::string text = space.edition;
  for (const Parameter& parameter : space.parameters) {
    text += '\n' + parameter.name;
    for (const OptionValue& value : parameter.values) text += ' ' + to_string(value);
  }
  return digest(text + to_string(space.options_at(space.default_point())));
}

bool lies_in(const Space& space, const Point& point) {
  return std::ranges::equal(point, space.parameters, [](int value, const Parameter& parameter) {
    return value >= 0 && value < count_of(parameter.values);
  });
}

}  // namespace tuneyard
