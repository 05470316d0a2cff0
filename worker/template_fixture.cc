#include "worker/template_fixture.h"

#include <cmath>
#include <cstring>

#include "ir/template/contents.h"
#include "worker/closeness.h"

namespace tuneyard {

using Fit = GuardedMemory::Fit;

TemplateFixture::TemplateFixture(const Analysis& analysis, const std::vector<InputRange>& ranges,
                                 InputKind kind, uint64_t seed)
    : Fixture(analysis.kernel, kind, kind == InputKind::Real ? Fit::Aligned : Fit::Snug),
      bound_(*analysis.user_template) {
  Random random = random_for(seed);
  std::vector<std::byte*> starts;
  for (const templates::Argument& argument : bound_.arguments) {
    const int id = argument.tensor;
    arguments_[id] = &argument;
    take_start(argument, ranges[id], random);
    starts.push_back(starts_.contains(id) ? starts_.at(id).data() : memory(id).data());
    if (!argument.expected.is_stated()) continue;
    Expected& expected = expect(id);
    templates::fill(bound_, argument.expected, kernel().tensors[id], expected.values.data());
    seal(id, expected);
  }
  if (bound_.def) def_.emplace(*bound_.def, starts);
}

void TemplateFixture::take_start(const templates::Argument& argument, const InputRange& range,
                                 Random& random) {
  if (!argument.is_read() && !argument.start.is_stated()) return;
  const TensorInfo& info = kernel().tensors[argument.tensor];
  GuardedMemory& start =
      argument.access == templates::Argument::Access::In
          ? memory(argument.tensor)
          : starts_.try_emplace(argument.tensor, info.bytes(), Fit::Aligned).first->second;
  if (argument.start.is_stated()) {
    templates::fill(bound_, argument.start, info, start.data());
  } else {
    // Whole numbers help only where the reference knows that a sum is exact.
    make_up(start, info.type, range, bound_.def ? kind() : InputKind::Real, random);
  }
  start.make_read_only();
}

TemplateFixture::Expected& TemplateFixture::expect(int tensor) {
  return expected_.try_emplace(tensor, memory(tensor).size()).first->second;
}

void TemplateFixture::seal(int tensor, Expected& expected) const {
  expected.values.make_read_only();
  expected.typical_size = typical_size({kernel().tensors[tensor], expected.values.data()});
}

void TemplateFixture::poison() {
  Fixture::poison();
  for (const auto& [id, start] : starts_)
    std::memcpy(memory(id).data(), start.data(), start.size());
}

std::vector<int> TemplateFixture::changed_inputs() const {
  std::vector<int> changed;
  for (const auto& [id, start] : starts_) {
    if (arguments_.at(id)->access != templates::Argument::Access::Out) changed.push_back(id);
  }
  return changed;
}

std::optional<std::string> TemplateFixture::trust_outputs() {
  for (const auto& [id, argument] : arguments_) {
    if (!argument->is_checked) continue;
    const Output output{kernel().tensors[id], memory(id).data()};
    const int64_t count = is_float(argument->type) ? product(output.info.shape) : 0;
    for (int64_t element = 0; element < count; ++element) {
      if (!std::isnan(output.at(element).real)) continue;
      return output.place(element) +
             " is NaN, which would let anything pass. If the kernel does not write it, or adds to "
             "it, give it a fill or make it inout; if an input is to blame, give that its values";
    }
    Expected& expected = expect(id);
    std::memcpy(expected.values.data(), output.data, expected.values.size());
    seal(id, expected);
  }
  return verify();
}

std::optional<std::string> TemplateFixture::find_fault(int tensor) {
  const templates::Argument& argument = *arguments_.at(tensor);
  if (!argument.is_checked) return std::nullopt;
  const Output output{kernel().tensors[tensor], memory(tensor).data()};
  if (def_) {
    const auto number = static_cast<int>(&argument - bound_.arguments.data());
    return def_->find_fault(number, output, argument.tolerance, poison_for(argument.type));
  }
  const Expected& expected = expected_.at(tensor);
  return find_difference(output, {output.info, expected.values.data()}, argument.tolerance,
                         expected.typical_size);
}

}  // namespace tuneyard
