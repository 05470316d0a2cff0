#include "kinds/template/fixture.h"

#include <cmath>

#include "ir/template/contents.h"

namespace tuneyard {

using Fit = GuardedMemory::Fit;

namespace {

/// Every element is compared. Integers must be equal, unless `stated` says otherwise.
std::optional<std::string> find_difference(const TrialTensor& actual, const TrialTensor& expected,
                                           const StatedTolerance& stated, double typical) {
  const ScalarType type = actual.info().type;
  const Tolerance tolerance = stated.over(TolerancePolicy{type}.share(), typical);
  if (expected.compare(actual.data(), stated.is_total ? Tolerance{} : tolerance, 1).empty())
    return std::nullopt;
  // That has not told which element is the first, nor what they add up to.
  const ScalarType stored = type == ScalarType::Bool ? ScalarType::UInt8 : type;
  const std::byte* values = actual.on_host();
  const int64_t count = actual.count();
  double used = 0;
  for (int64_t element = 0; element < count; ++element) {
    const Scalar value = load_scalar(values + element * bytes_of(type), stored);
    Estimate wanted{expected.sealed_at(element)};
    if (wanted.admits(value, type)) continue;
    const double apart = std::fabs(
        is_float(type) ? value.real - wanted.value.real
                       : static_cast<double>(widen(value, type) - widen(wanted.value, type)));
    wanted.error = tolerance.around(to_double(wanted.value, type)) - used;
    if (!(apart <= wanted.error)) return mismatch(actual.info(), element, value, wanted);
    if (stated.is_total) used += apart;
  }
  return std::nullopt;
}

}  // namespace

TemplateFixture::TemplateFixture(const templates::TemplateAnalysis& analysis, TrialMemory& memory,
                                 const std::vector<InputRange>& ranges, InputKind kind,
                                 uint64_t seed)
    : Fixture(analysis.kernel, memory, kind, kind == InputKind::Real ? Fit::Aligned : Fit::Snug),
      bound_(*analysis.bound) {
  Random random = random_for(seed);
  std::vector<TrialTensor*> starts;
  for (const templates::Argument& argument : bound_.arguments) {
    const int id = argument.tensor;
    arguments_[id] = &argument;
    take_start(argument, ranges[id], random);
    starts.push_back(starts_.contains(id) ? starts_.at(id).get() : &tensor(id));
    if (argument.expected.is_stated())
      expect(id, [&](TrialTensor& values) { fill(values, argument.expected); });
  }
  if (bound_.def) def_.emplace(*bound_.def, memory, starts);
}

void TemplateFixture::fill(TrialTensor& to, const templates::Contents& contents) const {
  to.write([&](std::byte* data) { templates::fill(bound_, contents, to.info(), data); });
}

void TemplateFixture::take_start(const templates::Argument& argument, const InputRange& range,
                                 Random& random) {
  if (!argument.is_read() && !argument.start.is_stated()) return;
  TrialTensor* start = &tensor(argument.tensor);
  if (argument.access != templates::Argument::Access::In)
    start = (starts_[argument.tensor] = memory().allocate(start->info(), Fit::Aligned)).get();
  if (argument.start.is_stated()) {
    fill(*start, argument.start);
  } else {
    // Whole numbers help only where the reference knows that a sum is exact.
    start->make_up(range, bound_.def ? kind() : InputKind::Real, random);
  }
  start->seal();
}

void TemplateFixture::expect(int id, const std::function<void(TrialTensor&)>& set) {
  Expected& expected = expected_[id] = {memory().allocate(kernel().tensors[id], Fit::Aligned)};
  set(*expected.values);
  expected.values->seal();
  expected.typical_size = typical_size(*expected.values);
}

void TemplateFixture::poison() {
  Fixture::poison();
  for (const auto& [id, start] : starts_) tensor(id).copy_from(start->data());
}

std::function<void()> TemplateFixture::restorer() {
  std::vector<std::pair<TrialTensor*, std::byte*>> changed;
  for (const auto& [id, start] : starts_) {
    if (arguments_.at(id)->access != templates::Argument::Access::Out)
      changed.emplace_back(&tensor(id), start->data());
  }
  if (changed.empty()) return {};
  return [changed] {
    for (const auto& [output, start] : changed) output->copy_from(start);
  };
}

std::optional<std::string> TemplateFixture::trust_outputs() {
  for (const auto& [id, argument] : arguments_) {
    if (!argument->is_checked) continue;
    const TrialTensor& output = tensor(id);
    expect(id, [&](TrialTensor& values) { values.copy_from(output.data()); });
    const TrialTensor& values = *expected_.at(id).values;
    const int64_t count = is_float(argument->type) ? values.count() : 0;
    for (int64_t element = 0; element < count; ++element) {
      if (!std::isnan(values.sealed_at(element).real)) continue;
      return describe_element(values.info(), element) +
             " is NaN, which would let anything pass. If the kernel does not write it, or adds to "
             "it, give it a fill or make it inout; if an input is to blame, give that its values";
    }
  }
  return verify();
}

std::optional<std::string> TemplateFixture::find_fault(int id) {
  const templates::Argument& argument = *arguments_.at(id);
  if (!argument.is_checked) return std::nullopt;
  if (def_) {
    const auto number = static_cast<int>(&argument - bound_.arguments.data());
    return def_->find_fault(number, tensor(id), argument.tolerance, poison_for(argument.type));
  }
  const Expected& expected = expected_.at(id);
  return find_difference(tensor(id), *expected.values, argument.tolerance, expected.typical_size);
}

}  // namespace tuneyard
