#include "kernels/triton/compiler.h"

#include <map>
#include <mutex>

#include "support/error.h"
#include "support/fork.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard::triton {
namespace {

// Releases differ in a kernel's hidden arguments. tests/kernels/triton/launcher_test.cc must pass
// with one before it is let in.
constexpr int kOldestMinor = 6;
constexpr int kNewestMinor = 9;

std::string_view compile_script() {
  static const std::map<std::string_view, std::string_view> files{
#include "embedded/triton.inc"
  };
  return files.at("compile.py");
}

std::string python_program() { return environment("TUNEYARD_PYTHON").value_or("python3"); }

/// Empty if it has none. Several distributions bring the package, so its own text is read.
std::string ask_for_version(const std::string& python) {
  constexpr const char* kScript =
      "import sys; sys.path[:] = filter(None, sys.path); import importlib.util, re; "
      "text = open(importlib.util.find_spec('triton').origin).read(); "
      "print('\\ntriton', re.search(r'__version__ = .([0-9.]*[0-9])', text)[1])";
  constexpr std::string_view kMark = "triton ";
  constexpr double kSeconds = 30;
  for (const std::string& line :
       split(run_command({{python, "-c", kScript}}, kSeconds).output, '\n')) {
    if (line.starts_with(kMark)) return line.substr(kMark.size());
  }
  return "";
}

struct KnownVersions {
  std::mutex mutex;
  std::map<std::string, std::string> by_python;
};

}  // namespace

std::string find_version() {
  if (environment("TUNEYARD_TRITON") == "off") throw Error("TUNEYARD_TRITON is off");
  const std::string python = python_program();
  const std::string remedy = fmt::format(
      "name a Python that has Triton 3.{} to 3.{} in TUNEYARD_PYTHON", kOldestMinor, kNewestMinor);
  if (!find_program(python)) throw Error("there is no {}; {}", python, remedy);
  auto& known = of_this_process<KnownVersions>();
  const std::lock_guard lock(known.mutex);
  const auto [entry, is_new] =
      known.by_python.try_emplace(python + '\n' + environment("PYTHONPATH").value_or(""));
  if (is_new) entry->second = ask_for_version(python);
  const std::string& version = entry->second;
  if (version.empty()) throw Error("{} has no Triton; {}", python, remedy);
  for (int minor = kOldestMinor; minor <= kNewestMinor; ++minor) {
    if (version.starts_with(fmt::format("3.{}.", minor))) return version;
  }
  throw Error("{} has Triton {}; {}", python, version, remedy);
}

std::string recipe(const gpu::Target& target) {
  return fmt::format("triton {} {} {} {}\n", target.architecture, target.warp, target.shared_bytes,
                     digest(compile_script()));
}

Command compile_command(const gpu::Target& target, bool is_binary, const Path& input,
                        const Path& product) {
  const Path script = input.parent_path() / "compile.py";
  replace_file(script, {compile_script()});
  // With these set, the Python package would hook Triton as it starts.
  return {{python_program(), script, target.architecture, std::to_string(target.warp),
           std::to_string(target.shared_bytes), is_binary ? "binary" : "asm", input, product},
          {"TUNEYARD_AUTOTUNE=", "TUNEYARD_RECORD="}};
}

}  // namespace tuneyard::triton
