#include "support/toml_reader.h"

#include <algorithm>

#include "support/text.h"

namespace tuneyard {

TomlReader::TomlReader(std::string name, std::string_view text) : name_(std::move(name)) {
  try {
    root_ = toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(error, error.description());
  }
}

const toml::table& TomlReader::table(const toml::node& node, std::string_view what,
                                     const Names& keys) const {
  if (!node.is_table()) fail(node, fmt::format("{} must be a table", what));
  for (const auto& [key, value] : *node.as_table()) {
    if (keys.empty() || std::ranges::count(keys, key.str()) > 0) continue;
    fail(key, fmt::format("{} has no key '{}' (it has {}){}", what, key.str(), join(keys),
                          suggest(key.str(), keys)));
  }
  return *node.as_table();
}

std::vector<const toml::node*> TomlReader::items_of(const toml::node& node) {
  if (!node.is_array()) return {&node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node.as_array()) items.push_back(&item);
  return items;
}

std::vector<const toml::node*> TomlReader::list(const toml::node& node,
                                                std::string_view name) const {
  std::vector<const toml::node*> items = items_of(node);
  if (items.empty()) fail(node, fmt::format("'{}' is an empty list", name));
  return items;
}

std::string TomlReader::text(const toml::node& node, std::string_view name) const {
  if (!node.is_string() || node.as_string()->get().empty())
    fail(node, fmt::format("'{}' must be text, in quotes", name));
  return node.as_string()->get();
}

TomlReader::Names TomlReader::texts(const std::vector<const toml::node*>& items,
                                    std::string_view name) const {
  Names all(items.size());
  for (size_t i = 0; i < items.size(); ++i) all[i] = text(*items[i], name);
  return all;
}

int64_t TomlReader::number(const toml::node& node, std::string_view name, int64_t least,
                           int64_t most) const {
  const std::optional<int64_t> value = node.value_exact<int64_t>();
  if (value < least || value > most)
    fail(node, fmt::format("'{}' must be a whole number from {} to {}", name, least, most));
  return *value;
}

bool TomlReader::flag(const toml::node& node, std::string_view name) const {
  if (!node.is_boolean()) fail(node, fmt::format("'{}' must be true or false", name));
  return node.as_boolean()->get();
}

double TomlReader::duration(const toml::node& node, std::string_view name) const {
  const std::string given = text(node, name);
  return at(node, [&] { return parse_duration(given); });
}

}  // namespace tuneyard
