#include "executor/aten/libtorch.h"
#include "support/dynamic_library.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard::aten {
namespace {

/// The first quoted text after `marker` in a file, or "".
std::string quoted_after(const Path& file, std::string_view marker) {
  const std::string text = try_read_file(file).value_or("");
  const size_t start = text.find_first_of("'\"", text.find(marker));
  if (start == std::string::npos) return "";
  return text.substr(start + 1, text.find(text[start], start + 1) - start - 1);
}

std::optional<Installation> installation_at(const Path& root) {
  std::error_code ignored;
  if (!std::filesystem::exists(root / "lib/libtorch_cpu.so", ignored)) return std::nullopt;
  // A wheel, an archive of LibTorch, or a prefix such as conda's.
  std::string build = quoted_after(root / "version.py", "\n__version__ =");
  if (build.empty()) build = read_value(root / "build-version");
  if (build.empty())
    build = quoted_after(root / "include/torch/headeronly/version.h", "#define TORCH_VERSION ");
  if (build.empty()) return std::nullopt;
  return Installation{std::filesystem::weakly_canonical(root, ignored), build};
}

std::optional<Installation> installation_of_python() {
  // Importing torch would take seconds. The working folder is no place to import from.
  constexpr const char* kScript =
      "import sys; sys.path[:] = filter(None, sys.path); import importlib.util; "
      "print('\\nroot', importlib.util.find_spec('torch').submodule_search_locations[0])";
  constexpr std::string_view kMarker = "root ";
  constexpr double kSeconds = 30;
  CommandResult result;
  try {
    result = run_command(
        {.arguments = {environment("TUNEYARD_PYTHON").value_or("python3"), "-c", kScript}},
        kSeconds);
  } catch (const Error&) {
    return std::nullopt;
  }
  for (const std::string& line : split(result.output, '\n')) {
    if (line.starts_with(kMarker)) return installation_at(line.substr(kMarker.size()));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Installation> find_installation() {
  if (const auto loaded = loaded_library("libtorch_cpu.so")) {
    std::error_code ignored;
    const Path folder = std::filesystem::weakly_canonical(loaded->parent_path(), ignored);
    if (auto found = installation_at(folder.parent_path())) return found;
  }
  if (const auto root = environment("TUNEYARD_TORCH_ROOT")) {
    if (auto found = installation_at(*root)) return found;
    throw InputError(
        "TUNEYARD_TORCH_ROOT is '{}', which has no LibTorch; name the folder that has "
        "lib/libtorch_cpu.so and include/",
        *root);
  }
  return installation_of_python();
}

Installation usable_installation() {
  constexpr std::pair<int64_t, int64_t> kOldest{2, 11};
  const std::optional<Installation> found = find_installation();
  if (!found) {
    throw Error(
        "a model needs LibTorch, and there is none; install PyTorch for python3, or name a Python "
        "in TUNEYARD_PYTHON or a LibTorch in TUNEYARD_TORCH_ROOT");
  }
  const std::vector<std::string> parts = split(found->build + ".", '.');
  if (std::pair(parse_integer(parts[0]).value_or(0), parse_integer(parts[1]).value_or(0)) <
      kOldest) {
    throw Error("the LibTorch in {} is {}; install {}.{} or later", found->root.string(),
                found->build, kOldest.first, kOldest.second);
  }
  return *found;
}

}  // namespace tuneyard::aten
