#include "kernels/cpu/compiler.h"

#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard::cpu {

std::vector<std::string> compiler_flags(const Isa& isa) {
  // The schedule decides what is vectorised and what is fused, so the compiler may do neither.
  return split(
      fmt::format(
          "-std=gnu11 -O2 -w -fwrapv -fno-strict-aliasing -fno-math-errno -ffp-contract=off "
          "-fno-tree-vectorize -fno-tree-slp-vectorize {}",
          isa.compiler_flags),
      ' ');
}

Compiler Compiler::find() {
  if (const auto chosen = environment("TUNEYARD_CC")) return Compiler(*chosen);
  for (const char* program : {"cc", "gcc", "clang"}) {
    try {
      return Compiler(program);
    } catch (const Error&) {
      continue;
    }
  }
  throw Error("no C compiler found; install gcc or clang, or name one in TUNEYARD_CC");
}

Compiler::Compiler(std::string program) : program_(std::move(program)) {
  // Unlike --version, the macros do not depend on the name that the compiler was called by.
  const CommandResult result =
      run_command({.arguments = {program_, "-dM", "-E", "-x", "c", "/dev/null"}}, 20);
  std::map<std::string, std::string> macros;
  for (const std::string& line : split(result.output, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() == 3) macros[words[1]] = words[2];
  }
  if (macros.contains("__clang__")) {
    identity_ = fmt::format("clang {}.{}.{}", macros["__clang_major__"], macros["__clang_minor__"],
                            macros["__clang_patchlevel__"]);
  } else if (macros.contains("__GNUC__")) {
    identity_ = fmt::format("gcc {}.{}.{}", macros["__GNUC__"], macros["__GNUC_MINOR__"],
                            macros["__GNUC_PATCHLEVEL__"]);
  } else {
    throw Error("'{}' does not work as GCC or Clang; name one that does in TUNEYARD_CC", program_);
  }
}

Compiled Compiler::compile(const std::string& source, const Isa& isa, Output output, double seconds,
                           const std::stop_token& stop) const {
  constexpr int64_t kMemoryLimit = int64_t{4} << 30;
  const TemporaryFolder folder;
  const Path input = folder.path() / "kernel.c";
  const Path product = folder.path() / "kernel.out";
  replace_file(input, {source});
  // What a killed compiler leaves behind goes with the folder.
  Command command{.arguments = compiler_flags(isa),
                  .environment = {"TMPDIR=" + folder.path().string(), "LC_ALL=C"},
                  .memory_limit = kMemoryLimit};
  command.arguments.insert(command.arguments.begin(), program_);
  command.arguments.insert(command.arguments.end(), {"-pipe", "-fPIC", "-o", product, input});
  if (output == Output::Assembly) {
    command.arguments.emplace_back("-S");
  } else {
    command.arguments.insert(command.arguments.end(), {"-shared", "-nostartfiles", "-lm"});
  }
  const CommandResult result = run_command(command, seconds, stop);
  if (!result.status)
    return {Compiled::Outcome::Late,
            fmt::format("the compiler took more than {}", format_seconds(seconds))};
  if (auto bytes = try_read_file(product); bytes && result.status->ok())
    return {Compiled::Outcome::Done, std::move(*bytes)};
  const std::string said =
      replace_all(std::string(trim(result.output)), folder.path().string() + "/", "");
  return {Compiled::Outcome::Refused, fmt::format("the compiler ended with {}: {}",
                                                  result.status->describe(), said.substr(0, 2000))};
}

}  // namespace tuneyard::cpu
