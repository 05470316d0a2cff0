#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tuneyard {

/// A library that stays loaded until the process ends, since drivers leave threads and exit
/// handlers behind.
class DynamicLibrary {
 public:
  /// `name` is a path, or a name for the system to look up. Throws Error.
  explicit DynamicLibrary(const std::string& name);

  /// The first of `names` that it has. Throws Error.
  template <typename Function>
  Function* function(std::initializer_list<const char*> names) const {
    return reinterpret_cast<Function*>(find(names));
  }

 private:
  void* find(std::initializer_list<const char*> names) const;

  std::string name_;
  void* handle_;
};

/// As the dynamic linker names them, in the order of their loading.
std::vector<std::filesystem::path> loaded_libraries();
/// The loaded library whose file's name starts so.
std::optional<std::filesystem::path> loaded_library(std::string_view name);

/// The program or the library that has this code, with links resolved.
std::filesystem::path own_binary();

}  // namespace tuneyard

/// In a struct that has a DynamicLibrary called `library`, declares `member` as a function that a
/// header declares. If the header renames the function with a macro, the new name is looked up.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TUNEYARD_IMPORT(member, declared) \
  decltype(&declared) member = library.function<decltype(declared)>({TUNEYARD_QUOTED(declared)})
// NOLINTEND(bugprone-macro-parentheses)
#define TUNEYARD_QUOTED(name) #name
