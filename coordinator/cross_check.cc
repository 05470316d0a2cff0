#include "coordinator/cross_check.h"

#include <algorithm>

#include "support/text.h"

namespace tuneyard {
namespace {

using Opinion = CrossCheck::Opinion;

/// A shared machine's speed drifts by up to this.
constexpr double kAgreementFactor = 2;
constexpr size_t kMostOpinions = 3;

bool is_firm(const Opinion& opinion) {
  return std::ranges::none_of(opinion.results, &Measurement::is_rough);
}

/// The most by which `a` makes a finalist faster than `b` does.
double lead_of(const Opinion& a, const Opinion& b) {
  double lead = 1;
  for (size_t i = 0; i < a.results.size(); ++i) {
    const auto first = a.results[i].seconds();
    const auto second = b.results[i].seconds();
    if (first && second) lead = std::max(lead, *second / *first);
  }
  return lead;
}

double gap_between(const Opinion& a, const Opinion& b) {
  return std::max(lead_of(a, b), lead_of(b, a));
}

/// For each finalist a failure, else the longest time.
std::vector<Measurement> worst_of(const std::vector<const Opinion*>& opinions) {
  std::vector<Measurement> worst = opinions[0]->results;
  for (const Opinion* each : opinions) {
    for (size_t i = 0; i < worst.size(); ++i) {
      const auto seconds = each->results[i].seconds();
      const double rotating =
          std::max(worst[i].rotating_seconds, each->results[i].rotating_seconds);
      if (worst[i].seconds() && (!seconds || seconds > worst[i].seconds()))
        worst[i] = each->results[i];
      worst[i].rotating_seconds = rotating;
    }
  }
  return worst;
}

/// What has failed for anyone stays failed, whatever their times are worth.
void add_failures(const Opinion& opinion, std::vector<Measurement>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (!opinion.results[i].seconds()) results[i] = opinion.results[i];
  }
}

}  // namespace

void CrossCheck::add(Opinion opinion) {
  asked_.insert(opinion.worker);
  std::erase_if(opinions_, [&](const Opinion& each) { return each.worker == opinion.worker; });
  opinions_.push_back(std::move(opinion));
}

std::optional<std::pair<const Opinion*, const Opinion*>> CrossCheck::agreeing_pair() const {
  for (const Opinion& a : opinions_) {
    for (const Opinion& b : opinions_) {
      if (&a < &b && is_firm(a) && is_firm(b) && gap_between(a, b) <= kAgreementFactor)
        return std::pair(&a, &b);
    }
  }
  return std::nullopt;
}

bool CrossCheck::needs_another() const {
  return opinions_.size() < kMostOpinions && !agreeing_pair();
}

CrossCheck::Verdict CrossCheck::decide() const {
  std::vector<const Opinion*> all;
  std::vector<const Opinion*> firm;
  for (const Opinion& each : opinions_) {
    all.push_back(&each);
    if (is_firm(each)) firm.push_back(&each);
  }
  Verdict verdict;
  std::vector<const Opinion*> believed;
  if (const auto pair = agreeing_pair()) {
    believed = {pair->first, pair->second};
    for (const Opinion* each : firm) {
      if (std::min(gap_between(*each, *pair->first), gap_between(*each, *pair->second)) >
          kAgreementFactor)
        verdict.dissent = each;
    }
  } else if (firm.size() == 2) {
    if (lead_of(*firm[0], *firm[1]) < lead_of(*firm[1], *firm[0])) std::swap(firm[0], firm[1]);
    if (lead_of(*firm[0], *firm[1]) > kGrossFactor) {
      verdict.dissent = firm[0];
      believed = {firm[1]};
    }
  } else if (firm.size() == 1) {
    const auto bears_it_out = [&](const Opinion* each) {
      return lead_of(*firm[0], *each) <= kAgreementFactor;
    };
    if (std::ranges::all_of(all, bears_it_out)) believed = firm;
  }
  verdict.results = worst_of(believed.empty() ? all : believed);
  for (const Opinion* each : all) {
    if (each != verdict.dissent) add_failures(*each, verdict.results);
  }
  for (Measurement& each : verdict.results) each.is_rough = believed.empty() && each.seconds();
  if (verdict.dissent != nullptr) {
    verdict.reason = fmt::format("its times differ from those of {} by a factor of {:.1f}",
                                 counted(std::ssize(believed), "other worker"),
                                 gap_between(*verdict.dissent, *believed[0]));
  }
  return verdict;
}

}  // namespace tuneyard
