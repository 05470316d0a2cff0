#include "protocol/access.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "protocol/keys.h"
#include "support/error.h"
#include "support/log.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr std::array<std::string_view, 3> kRoleNames{"read", "submit", "worker"};
constexpr int64_t kLongestList = int64_t{16} << 20;

/// A line's first word is never repeated in a message, since it might be a secret key.
void add_line(const std::string& line, Roles& roles) {
  std::istringstream words(line.substr(0, line.find('#')));
  std::string text;
  std::string names;
  if (!(words >> text)) return;
  const auto key = parse_key(text);
  if (!key) throw InputError("it does not start with a public key, which is 64 hexadecimal digits");
  if (!(words >> names)) throw InputError("the key has no role; add read, submit or worker");
  if (roles.contains(*key)) throw InputError("the key is listed twice");
  for (const std::string& name : split(names, ',')) {
    const auto* const known = std::ranges::find(kRoleNames, name);
    if (known == kRoleNames.end())
      throw InputError(
          "'{}' is not a role; write read, submit or worker, with commas but no spaces between "
          "them",
          name);
    roles[*key].insert(static_cast<Role>(known - kRoleNames.begin()));
  }
}

std::string read_list(const Path& file) {
  if (exists(file) && !is_regular_file(file))
    throw InputError("{} must be an ordinary file, since it is read again and again",
                     file.string());
  return with_plain_line_ends(read_text_file(file, kLongestList));
}

Roles parse_roles(const std::string& text, const Path& file) {
  Roles roles;
  for (int number = 1; const std::string& line : split(text, '\n')) {
    try {
      add_line(line, roles);
    } catch (const InputError& error) {
      throw InputError("{}, line {}: {}", file.string(), number, error.what());
    }
    ++number;
  }
  if (roles.empty()) log(LogLevel::Warning, "{} allows no key", file.string());
  return roles;
}

}  // namespace

std::string_view name_of(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

std::optional<Role> role_needed_for(const Message& message) {
  using Needed = std::optional<Role>;
  return std::visit(
      Overloaded{[](const message::Hello& hello) {
                   return hello.devices.empty() ? Needed() : Role::Worker;
                 },
                 [](const message::Pull&) { return Needed(Role::Worker); },
                 [](const message::Report&) { return Needed(Role::Worker); },
                 [](const message::Submit& submit) {
                   return Needed(submit.request.only_looks() ? Role::Read : Role::Submit);
                 },
                 [](const message::ListJobs&) { return Needed(Role::Read); },
                 [](const message::ListWorkers&) { return Needed(Role::Read); },
                 // The other shelves have the kernels' source.
                 [](const message::Scan& scan) {
                   return Needed(scan.shelf == Shelf::Winners ? Role::Read : Role::Submit);
                 },
                 [](const message::Heartbeat&) { return Needed(); },
                 [](const message::Goodbye&) { return Needed(); },
                 [](const message::Unknown&) { return Needed(); },
                 [](const auto& /*other*/) { return Needed(Role::Submit); }},
      message);
}

AccessList::AccessList(Path file)
    : file_(std::move(file)), text_(read_list(file_)), roles_(parse_roles(text_, file_)) {}

void AccessList::refresh(double now) {
  constexpr double kSettleSeconds = 1;
  std::string text;
  try {
    text = read_list(file_);
    if (text != text_) {
      pending_ = parse_roles(text, file_);
      changed_at_ = now;
      for (const auto& [key, roles] : *pending_) roles_[key].insert(roles.begin(), roles.end());
    }
  } catch (const std::exception& error) {
    pending_.reset();
    if (text.empty()) text = error.what();
    if (text != text_)
      log(LogLevel::Error, "{}; keeping the keys that it allowed before", error.what());
  }
  text_ = std::move(text);
  if (!pending_ || now - changed_at_ < kSettleSeconds) return;
  roles_ = *std::exchange(pending_, std::nullopt);
  log(LogLevel::Info, "{} has changed, and allows {} keys", file_.string(), roles_.size());
}

bool AccessList::grants(const std::string& key, Role role) const {
  const auto found = roles_.find(key);
  return found != roles_.end() && (found->second.contains(role) ||
                                   (role == Role::Read && found->second.contains(Role::Submit)));
}

}  // namespace tuneyard
