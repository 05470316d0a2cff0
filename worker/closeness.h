// Compares a template's outputs with values that carry no error bounds of their own.
#pragma once

#include <optional>
#include <string>

#include "ir/template/template.h"
#include "worker/oracle.h"

namespace tuneyard {

/// The median size of the finite elements that are not zero, among an even spread of them. A mean
/// would let a few huge ones loosen the check of all.
double typical_size(const TrialTensor& values);
double typical_size(std::vector<double> values);

/// How far an element may be from `expected`. What `tolerance` leaves open is `share` of that
/// element's size and of the typical one.
double allowance(const templates::Tolerance& tolerance, double share, double expected,
                 double typical);

/// Every element is compared. Integers must be equal, unless `tolerance` says otherwise.
std::optional<std::string> find_difference(const TrialTensor& actual, const TrialTensor& expected,
                                           const templates::Tolerance& tolerance, double typical);

}  // namespace tuneyard
