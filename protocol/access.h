// Who may do what at a coordinator.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "protocol/messages.h"
#include "support/files.h"

namespace tuneyard {

enum class Role : uint8_t {
  Read,    ///< Looks winners up.
  Submit,  ///< Has things measured, changes the cache, and reads too.
  Worker,  ///< Sees the kernels that are tuned, and is believed about their times.
};

std::string_view name_of(Role role);

/// Nothing if any known peer may send it.
std::optional<Role> role_needed_for(const Message& message);

/// By key.
using Roles = std::map<std::string, std::set<Role>>;

/// A file with a line for each public key: the key, its roles with commas between them, and any
/// note. `#` starts a comment.
class AccessList {
 public:
  /// Throws InputError, with the line.
  explicit AccessList(Path file);

  /// Takes in changes to the file; `now` is in seconds. What they grant holds at once. What they
  /// take away holds once the file has been the same for a second, since it may be half written. A
  /// file with a mistake is logged, and changes nothing.
  void refresh(double now);

  bool knows(const std::string& key) const { return roles_.contains(key); }
  bool grants(const std::string& key, Role role) const;

 private:
  Path file_;
  std::string text_;  // As last read, or why it could not be.
  Roles roles_;
  std::optional<Roles> pending_;
  double changed_at_ = 0;
};

}  // namespace tuneyard
