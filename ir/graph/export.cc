#include "ir/graph/export.h"

#include "support/dynamic_library.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

/// So that Python finds the package of this very release: a build folder's, or a wheel's.
std::vector<std::string> exporter_environment(const Path& temporary) {
  std::vector<std::string> variables{"PYTHONSAFEPATH=1", "TMPDIR=" + temporary.string()};
  const Path prefix = own_binary().parent_path().parent_path();
  for (const Path& folder : {prefix / "python", prefix.parent_path()}) {
    std::error_code ignored;
    if (!std::filesystem::exists(folder / "tuneyard/_export.py", ignored)) continue;
    const std::optional<std::string> others = environment("PYTHONPATH");
    variables.push_back("PYTHONPATH=" + folder.string() + (others ? ":" + *others : ""));
    break;
  }
  return variables;
}

}  // namespace

std::string read_export(const Path& path) {
  constexpr double kSeconds = 1800;
  constexpr int kBadFile = 2;
  // A job travels in one message, of at most 16 MiB.
  constexpr int64_t kMostBytes = int64_t{15} << 20;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) read_file(path, 0);  // Which says why not.
  const TemporaryFolder folder;
  const Path output = folder.path() / path.filename();
  const std::string python = environment("TUNEYARD_PYTHON").value_or("python3");
  const auto unreadable = [&](std::string_view reason) {
    return Error(
        "'{}' cannot read {} ({}); name a Python that has PyTorch and Tuneyard in TUNEYARD_PYTHON",
        python, path.string(), reason);
  };
  CommandResult result;
  try {
    result = run_command({{python, "-m", "tuneyard._export",
                           path.string().starts_with('-') ? "." / path : path, output},
                          exporter_environment(folder.path())},
                         kSeconds);
  } catch (const Error& error) {
    throw unreadable(error.what());
  }
  if (!result.status) throw unreadable("it took too long");
  if (result.status->ok()) return read_file(output, kMostBytes);
  // Warnings may come before the cause.
  const std::string cause = split(trim(result.output), '\n').back();
  if (result.status->code == kBadFile) throw InputError("{}", cause);
  throw unreadable(cause.empty() ? result.status->describe() : cause);
}

}  // namespace tuneyard::graph
