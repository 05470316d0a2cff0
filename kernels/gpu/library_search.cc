#include "kernels/gpu/library_search.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "kernels/gpu/vendor.h"
#include "support/dynamic_library.h"
#include "support/log.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard::gpu {
namespace {

std::vector<Path> native_folders(const LibrarySearch& search) {
  std::vector<Path> folders;
  for (const std::string& folder : split(environment("LD_LIBRARY_PATH").value_or(""), ':')) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  std::vector<Path> prefixes;
  for (const char* variable : search.toolkit_variables) {
    if (const auto prefix = environment(variable)) prefixes.emplace_back(*prefix);
  }
  for (const Path& pattern : search.toolkits) {
    const std::vector<Path> found = files_matching(pattern.parent_path(), pattern.filename());
    prefixes.insert(prefixes.end(), found.rbegin(), found.rend());
  }
  if (const auto prefix = environment("CONDA_PREFIX")) prefixes.emplace_back(*prefix);
  prefixes.insert(prefixes.end(), {"/usr/local", "/usr"});
  for (const Path& prefix : prefixes) {
    const std::vector<Path> by_architecture = files_matching(prefix / "lib", "*-linux-gnu");
    folders.insert(folders.end(), {prefix / "lib64", prefix / "lib"});
    folders.insert(folders.end(), by_architecture.begin(), by_architecture.end());
  }
  return folders;
}

/// In a wheel, this code is in site-packages/tuneyard/bin or lib.
std::vector<Path> sibling_folders(const LibrarySearch& search) {
  const Path packages = own_binary().parent_path().parent_path().parent_path();
  std::vector<Path> folders = search.wheels;
  for (Path& folder : folders) folder = packages / folder;
  return folders;
}

std::vector<Path> wheel_folders(const LibrarySearch& search) {
  std::vector<Path> folders;
  try {
    const CommandResult result = run_command(
        {.arguments = {"python3", "-c", "import sys; print(*sys.path, sep='\\n')"}}, 20);
    for (const std::string& packages : split(result.output, '\n')) {
      if (!packages.starts_with('/')) continue;
      for (const Path& wheel : search.wheels) folders.push_back(packages / wheel);
    }
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
  return folders;
}

}  // namespace

std::optional<Path> find_library(const LibrarySearch& search,
                                 const std::function<bool(const Path&)>& accepts) {
  std::set<Path> seen;
  const auto consider = [&](const Path& file) -> std::optional<Path> {
    std::error_code error;
    Path real = std::filesystem::canonical(file, error);
    if (error || !seen.insert(real).second || !accepts(real)) return std::nullopt;
    return real;
  };
  if (const auto named = environment(search.variable)) {
    if (!std::filesystem::is_regular_file(*named))
      throw Error("{} names {}, which is not a file", search.variable, *named);
    return consider(*named);
  }
  for (const auto folders_of : {native_folders, sibling_folders, wheel_folders}) {
    for (const Path& folder : folders_of(search)) {
      for (const std::string& stem : search.stems) {
        const std::vector<Path> files = files_matching(folder, stem + ".so*");
        for (const Path& file : std::views::reverse(files)) {
          if (auto found = consider(file)) return found;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace tuneyard::gpu
