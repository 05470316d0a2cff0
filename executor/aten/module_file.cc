#include "executor/aten/module_file.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <map>

#include "support/clock.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard::aten {
namespace {

constexpr const char* kModuleFolder = "tuneyard-modules";
constexpr double kLongestCompile = 600;
constexpr int64_t kLargestModule = int64_t{1} << 28;

/// The module's texts, by the names of their files.
const std::map<std::string_view, std::string_view>& module_sources() {
  static const std::map<std::string_view, std::string_view> sources{
#include "embedded/module.inc"
  };
  return sources;
}

/// The line of a compiler's output that is most likely to name the cause.
std::string first_error(const std::string& output) {
  for (const std::string& line : split(output, '\n')) {
    if (line.find("error") != std::string::npos) return printable(line);
  }
  return printable(trim(output));
}

std::string compile(const Installation& installation, const std::stop_token& stop) {
  const TemporaryFolder work;
  const Path sources = work.path() / "executor/aten/module";
  make_folder(sources);
  for (const auto& [name, text] : module_sources()) replace_file(sources / name, {text});
  const Path output = work.path() / "module.so";
  const std::string compiler = environment("TUNEYARD_CXX").value_or("c++");
  // It has no rpath, since it may be shipped. The libraries are loaded first, and found by name.
  const Command command{.arguments = {compiler,
                                      "-std=c++20",
                                      "-O1",
                                      "-DNDEBUG",
                                      "-w",
                                      "-s",
                                      "-fPIC",
                                      "-shared",
                                      "-fvisibility=hidden",
                                      "-fvisibility-inlines-hidden",
                                      "-I",
                                      work.path(),
                                      "-isystem",
                                      installation.root / "include",
                                      sources / "module.cc",
                                      "-L",
                                      installation.root / "lib",
                                      "-ltorch_cpu",
                                      "-lc10",
                                      "-o",
                                      output},
                        // What a killed compiler leaves behind goes with the folder.
                        .environment = {"TMPDIR=" + work.path().string()}};
  std::string problem;
  try {
    const CommandResult result = run_command(command, kLongestCompile, stop);
    if (result.status && result.status->ok()) return read_file(output, kLargestModule);
    problem = result.status ? first_error(result.output) : "it took too long";
    if (problem.empty()) problem = result.status->describe();
  } catch (const Error& error) {
    problem = error.what();
  }
  throw Error(
      "'{}' cannot compile the module that calls LibTorch {} ({}); install a C++20 compiler, or "
      "name one in TUNEYARD_CXX",
      compiler, installation.build, problem);
}

}  // namespace

std::string module_name(const Installation& installation) {
  utsname machine{};
  uname(&machine);
  const std::string release = installation.build.substr(0, installation.build.find('+'));
  std::string identity = fmt::format("{}\n{}\n", machine.machine, release);
  for (const auto& [name, text] : module_sources()) identity += text;
  return fmt::format("aten-{}.so", digest(identity));
}

Path module_folder() {
  const std::string home = environment("HOME").value_or("");
  for (const Path& parent :
       {Path(environment("XDG_CACHE_HOME").value_or("")), Path(home) / ".cache"}) {
    if (!parent.is_absolute()) continue;
    Path folder = parent / kModuleFolder;
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    if (access(folder.c_str(), W_OK | X_OK) == 0) return folder;
  }
  static const TemporaryFolder temporary;
  return temporary.path();
}

void build_module(const Installation& installation, const Path& file, const std::stop_token& stop) {
  const std::optional<std::string> before = try_read_file(file);
  FileLock lock(Path(file).replace_extension(".lock"));
  // The lock only saves work, so a holder that hangs is no reason to fail.
  lock.lock(FileLock::Mode::Exclusive, monotonic_seconds() + kLongestCompile, stop);
  if (try_read_file(file) != before) return;
  log(LogLevel::Debug, "compiling the module for LibTorch {}", installation.build);
  replace_file(file, {seal(compile(installation, stop))});
}

void copy_module(const Installation& installation, const Path& home, const std::stop_token& stop) {
  const Path file = module_folder() / module_name(installation);
  if (!is_sealed(try_read_file(file).value_or(""))) build_module(installation, file, stop);
  const Path folder = home / ".cache" / kModuleFolder;
  make_folder(folder);
  replace_file(folder / file.filename(), {read_file(file, kLargestModule)});
}

}  // namespace tuneyard::aten
