// Reads TOML that people write, with the line in each complaint. Only source files include this,
// which keeps toml++ out of everything else.
#pragma once

#include <toml++/toml.h>

#include <string>
#include <vector>

#include "support/error.h"

namespace tuneyard {

/// All of its functions throw InputError.
class TomlReader {
 public:
  using Names = std::vector<std::string>;

  /// `name` is what messages call the text.
  TomlReader(std::string name, std::string_view text);

  const toml::table& root() const { return root_; }

  /// As in "nightly.toml, line 3".
  template <typename Located>
  std::string place_of(const Located& where) const {
    return fmt::format("{}, line {}", name_, where.source().begin.line);
  }

  template <typename Located>
  [[noreturn]] void fail(const Located& where, std::string_view problem) const {
    throw InputError("{}: {}", place_of(where), problem);
  }

  /// Gives the line of `node` to what `action` throws.
  template <typename Action>
  auto at(const toml::node& node, Action action) const {
    try {
      return action();
    } catch (const InputError& error) {
      fail(node, error.what());
    }
  }

  /// With no `keys`, it may have any.
  const toml::table& table(const toml::node& node, std::string_view what, const Names& keys) const;
  /// Each item if it is a list, and else itself.
  static std::vector<const toml::node*> items_of(const toml::node& node);
  /// The same, and at least one.
  std::vector<const toml::node*> list(const toml::node& node, std::string_view name) const;
  /// Not empty.
  std::string text(const toml::node& node, std::string_view name) const;
  Names texts(const std::vector<const toml::node*>& items, std::string_view name) const;
  int64_t number(const toml::node& node, std::string_view name, int64_t least, int64_t most) const;
  bool flag(const toml::node& node, std::string_view name) const;
  /// Seconds, from text such as "30s".
  double duration(const toml::node& node, std::string_view name) const;

 private:
  std::string name_;
  toml::table root_;
};

}  // namespace tuneyard
