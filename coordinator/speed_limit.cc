#include "coordinator/speed_limit.h"

#include <algorithm>

#include "ir/template/template.h"
#include "kernels/cpu/target.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

struct Peak {
  double call_seconds;
  double bytes_per_second;
  double terms_per_second;
};

constexpr Peak kPeakOfThread{1e-10, 2e12, 1e12};
constexpr Peak kPeakOfGpu{1e-7, 1e14, 1e16};
/// A plan has to allocate its results, on whichever device it runs.
constexpr double kLeastPlanSeconds = 1e-8;

double bytes_written(const Analysis& analysis) {
  using templates::Argument;
  const Kernel& kernel = analysis.kernel;
  double bytes = 0;
  if (analysis.user_template) {
    for (const Argument& each : analysis.user_template->arguments) {
      if (each.access == Argument::Access::Out && !each.start.is_stated())
        bytes += real(kernel.tensors.at(each.tensor).bytes());
    }
    return bytes;
  }
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id)
    bytes += real(kernel.tensors[id].bytes());
  return bytes;
}

/// A compiler may find a shortcut through integers, a condition, or a term that repeats.
bool needs_every_term(const Statement& statement) {
  bool has_condition = false;
  for_each_node(statement.value,
                [&](const ExprPtr& node) { has_condition = has_condition || is_lazy(node->op); });
  for (int i = 0; i < count_of(statement.ranges); ++i) {
    if (statement.ranges[i].extent() > 1 && !statement.value->uses(i)) return false;
  }
  return statement.reduction && is_float(statement.value->type) && !has_condition;
}

/// Of the reductions that have the last word on an output.
double terms_reduced(const Kernel& kernel) {
  std::vector<double> terms(kernel.tensors.size());
  for (const Statement& each : kernel.statements)
    terms[each.tensor] = needs_every_term(each) ? real(product(extents_of(each.ranges))) : 0;
  double all = 0;
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) all += terms[id];
  return all;
}

}  // namespace

double least_seconds(const Analysis& analysis, const HardwareClass& hardware) {
  if (analysis.graph) return kLeastPlanSeconds;
  const Peak& peak = hardware.is_gpu() ? kPeakOfGpu : kPeakOfThread;
  const double width = hardware.is_gpu() ? 1 : cpu::Target::of(hardware).threads;
  return std::max({peak.call_seconds, bytes_written(analysis) / (width * peak.bytes_per_second),
                   terms_reduced(analysis.kernel) / (width * peak.terms_per_second)});
}

}  // namespace tuneyard
