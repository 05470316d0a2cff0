// Prints the operators that have a lowering rule, for opinfo_cases.py.
#include <fmt/core.h>

#include "ir/graph/rules.h"

int main() {
  for (const std::string& name : tuneyard::graph::all_rules().operators()) fmt::print("{}\n", name);
}
