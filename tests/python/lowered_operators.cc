// Prints the operators that have a lowering rule, for opinfo_cases.py.
#include <fmt/core.h>

#include "ir/graph/rules.h"

int main() {
  for (const auto& [name, rule] : tuneyard::graph::all_rules()) fmt::print("{}\n", name);
}
