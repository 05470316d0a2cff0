// The kinds of workload that this release has.
#include "kinds/graph/graph_tunable.h"
#include "kinds/kernel/kernel_tunable.h"
#include "kinds/python/python_tunable.h"
#include "kinds/template/template_tunable.h"

extern "C" const bool tuneyard_kinds = [] {
  using namespace tuneyard;
  register_kind(kernel_kind());
  register_kind(template_kind());
  register_kind(t1_kind());
  register_kind(graph_kind());
  register_kind(python_kind());
  return true;
}();
