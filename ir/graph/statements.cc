#include "ir/graph/statements.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace tuneyard::graph {
namespace {

// These keep a statement well within the language's limits on nesting and on operations.
constexpr size_t kMostBindings = 32;
constexpr int64_t kMostOperations = 600;

int64_t occurrences(const std::string& text, const std::string& part) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Roughly, and unaffected by the sizes.
int64_t operations_in(const std::string& value) {
  return std::ranges::count_if(value, [](char c) {
    return std::string_view("(+-*/%<>?&|!").find(c) != std::string_view::npos;
  });
}

std::string element_of(const DefStatement& statement) {
  return fmt::format("{}({})", statement.tensor, join(statement.space.indices, ","));
}

/// Where a statement's expression ends up.
struct Home {
  int statement = 0;
  int64_t copies = 1;  // Of the expression there, with the names written out.
};

}  // namespace

std::string DefStatement::text() const {
  std::vector<std::string> clauses;
  for (const Space* each : {&space, &reduced}) {
    for (size_t i = 0; i < each->indices.size(); ++i)
      clauses.push_back(fmt::format("{} in 0:{}", each->indices[i], size_text(each->extents[i])));
  }
  std::vector<std::string> lines = bindings;
  if (!clauses.empty()) lines.push_back(join(clauses));
  return fmt::format("    {} {} {}{}{}\n", element_of(*this), assignment, value,
                     lines.empty() ? "" : "\n        where ", join(lines, ",\n              "));
}

void bind_pointwise_chains(std::vector<DefStatement>& statements) {
  const int count = count_of(statements);
  std::vector<Home> homes(count);
  Shape operations(count);
  std::vector<size_t> bound(count);
  for (int index = count - 1; index >= 0; --index) {
    const DefStatement& statement = statements[index];
    homes[index] = {index};
    operations[index] = operations_in(statement.value);
    const std::string element = element_of(statement);
    Home home{-1, 0};
    bool can_move = !statement.is_output && statement.assignment == "=";
    for (int later = index + 1; later < count && can_move; ++later) {
      const int64_t reads = occurrences(statements[later].value, statement.tensor + "(");
      if (reads == 0) continue;
      can_move = reads == occurrences(statements[later].value, element) &&
                 (home.statement < 0 || home.statement == homes[later].statement);
      home = {homes[later].statement, home.copies + reads * homes[later].copies};
    }
    if (!can_move || home.statement < 0) continue;
    const DefStatement& reader = statements[home.statement];
    const int64_t total = operations[home.statement] + home.copies * operations[index];
    if (reader.assignment != "=" || reader.space.extents != statement.space.extents ||
        total > kMostOperations || bound[home.statement] == kMostBindings) {
      continue;
    }
    homes[index] = home;
    operations[home.statement] = total;
    ++bound[home.statement];
    for (int later = index + 1; later <= home.statement; ++later) {
      std::string& value = statements[later].value;
      value = replace_all(std::move(value), element, lowercase(statement.tensor));
    }
  }
  std::vector<DefStatement> kept;
  for (int index = 0; index < count; ++index) {
    DefStatement& statement = statements[index];
    if (homes[index].statement == index) {
      kept.push_back(std::move(statement));
    } else {
      statements[homes[index].statement].bindings.push_back(
          fmt::format("{} = {}", lowercase(statement.tensor), statement.value));
    }
  }
  statements = std::move(kept);
}

}  // namespace tuneyard::graph
