#include "kernels/cpu/compiler.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>

#include "kernels/template/surroundings.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

/// Throws Error if `program` does not run.
std::string ask_identity(const std::string& program) {
  // Unlike --version, the macros do not depend on the name that the compiler was called by.
  const CommandResult result =
      run_command({.arguments = {program, "-dM", "-E", "-x", "c", "/dev/null"}}, 20);
  std::map<std::string, std::string> macros;
  for (const std::string& line : split(result.output, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() == 3) macros[words[1]] = words[2];
  }
  if (macros.contains("__clang__")) {
    return fmt::format("clang {}.{}.{}", macros["__clang_major__"], macros["__clang_minor__"],
                       macros["__clang_patchlevel__"]);
  }
  if (macros.contains("__GNUC__")) {
    return fmt::format("gcc {}.{}.{}", macros["__GNUC__"], macros["__GNUC_MINOR__"],
                       macros["__GNUC_PATCHLEVEL__"]);
  }
  throw Error("'{}' does not work as GCC or Clang; name one that does in TUNEYARD_CC", program);
}

/// Changes whenever the compiler does. Nothing for a wrapper, such as ccache, which would not.
std::optional<std::string> stamp_of(const std::string& program) {
  const std::string folders =
      program.find('/') == std::string::npos ? environment("PATH").value_or("") : ".";
  for (const Path folder : split(folders, ':')) {
    if (access((folder / program).c_str(), X_OK) != 0) continue;
    std::error_code ignored;
    const Path file = std::filesystem::canonical(folder / program, ignored);
    const std::string name = file.filename();
    std::array<char, 4> start{};
    std::ifstream(file).read(start.data(), start.size());
    struct stat status{};
    if ((name.find("gcc") == std::string::npos && name.find("clang") == std::string::npos) ||
        std::string_view(start.data(), start.size()) != "\177ELF" ||
        stat(file.c_str(), &status) != 0)
      break;
    return fmt::format("{} {} {} {}.{}", file.string(), status.st_ino, status.st_size,
                       status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return std::nullopt;
}

// Asking takes longer than all the rest of a compile call that finds its binary on disk.
std::string identity_of(const std::string& program, const Path& notes) {
  const std::optional<std::string> stamp = notes.empty() ? std::nullopt : stamp_of(program);
  if (!stamp) return ask_identity(program);
  const Path note = notes / (digest(*stamp) + ".compiler");
  if (const auto known = try_read_file(note); known && is_sealed(*known))
    return known->substr(0, known->size() - kDigestLength);
  std::string identity = ask_identity(program);
  try {
    make_folder(notes);
    replace_file(note, {seal(identity)});
  } catch (const Error& error) {
    write_log(LogLevel::Debug, error.what());
  }
  return identity;
}

}  // namespace

std::vector<std::string> compiler_flags(const Isa& isa) {
  // The schedule decides what is vectorised and what is fused, so the compiler may do neither.
  return split(
      fmt::format(
          "-std=gnu11 -O2 -w -fwrapv -fno-strict-aliasing -fno-math-errno -ffp-contract=off "
          "-fno-tree-vectorize -fno-tree-slp-vectorize {}",
          isa.compiler_flags),
      ' ');
}

Compiler::Compiler(const Isa& isa, const Path& notes) : isa_(isa), flags_(compiler_flags(isa)) {
  if (const auto chosen = environment("TUNEYARD_CC")) {
    identity_ = identity_of(program_ = *chosen, notes);
    return;
  }
  for (const char* program : {"cc", "gcc", "clang"}) {
    try {
      identity_ = identity_of(program_ = program, notes);
      return;
    } catch (const Error&) {
      continue;
    }
  }
  throw Error("no C compiler found; install gcc or clang, or name one in TUNEYARD_CC");
}

std::string Compiler::recipe() const {
  return identity_ + join(flags_) + (surroundings_ ? surroundings_->identity() : "");
}

std::unique_ptr<Toolchain> Compiler::for_template(const templates::Template& bound) const {
  auto compiler = std::make_unique<Compiler>(*this);
  // The call of the entry is only as sound as these checks make it.
  compiler->flags_ =
      split(fmt::format("-O3 -Werror=implicit-function-declaration -Werror=int-conversion "
                        "-fno-semantic-interposition -Wl,-Bsymbolic {}",
                        isa_.compiler_flags),
            ' ');
  std::erase(compiler->flags_, "");
  compiler->surroundings_ = std::make_shared<templates::Surroundings>(bound, "cpu");
  return compiler;
}

Compiled Compiler::compile(const std::string& source, Output output, double seconds,
                           const std::stop_token& stop) const {
  const auto command_for = [&](const Path& input, const Path& product) {
    std::vector<std::string> words = flags_;
    words.insert(words.begin(), program_);
    words.insert(words.end(), {"-pipe", "-fPIC", "-o", product, input});
    if (surroundings_) {
      std::ranges::copy(surroundings_->lay_out(input.parent_path()), std::back_inserter(words));
      std::ranges::copy(surroundings_->flags(), std::back_inserter(words));
    }
    if (output == Output::Assembly) {
      words.emplace_back("-S");
    } else {
      words.insert(words.end(), {"-shared", "-lm"});
      if (!surroundings_) words.emplace_back("-nostartfiles");
    }
    return Command{std::move(words)};
  };
  return run(source, "kernel.c", command_for, seconds, stop);
}

}  // namespace tuneyard::cpu
