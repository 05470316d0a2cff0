#include "kernels/cpu/compiler.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <mutex>

#include "kernels/template/installed_headers.h"
#include "kernels/template/source_tree.h"
#include "support/error.h"
#include "support/files.h"
#include "support/fork.h"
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
  const Path file = find_program(program).value_or("");
  const std::string name = file.filename();
  std::array<char, 4> start{};
  std::ifstream(file).read(start.data(), start.size());
  struct stat status{};
  if ((name.find("gcc") == std::string::npos && name.find("clang") == std::string::npos) ||
      std::string_view(start.data(), start.size()) != "\177ELF" || stat(file.c_str(), &status) != 0)
    return std::nullopt;
  return fmt::format("{} {} {} {}.{}", file.string(), status.st_ino, status.st_size,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/// Where `program` looks for headers, which it says once in this process.
std::vector<Path> header_folders_of(const std::string& program) {
  struct Known {
    std::mutex mutex;
    std::map<std::string, std::vector<Path>> folders;
  };
  auto& known = of_this_process<Known>();
  const std::lock_guard lock(known.mutex);
  if (known.folders.contains(program)) return known.folders[program];
  const CommandResult result =
      run_command({{program, "-E", "-v", "-x", "c", "/dev/null"}, {"LC_ALL=C"}}, kCompileSeconds);
  if (!result.status) throw Error("'{}' does not say where its headers are", program);
  std::vector<Path>& folders = known.folders[program];
  bool is_listing = false;
  for (const std::string& line : split(result.output, '\n')) {
    if (line == "End of search list.") break;
    if (is_listing && line.starts_with('/')) folders.emplace_back(line);
    is_listing = is_listing || line.ends_with("search starts here:");
  }
  return folders;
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

std::string Compiler::recipe() const { return identity_ + join(flags_) + template_recipe(); }

std::unique_ptr<Toolchain> Compiler::for_template(const templates::Template& bound,
                                                  const Confinement* confinement) const {
  auto compiler = std::make_unique<Compiler>(*this);
  // The call of the entry is only as sound as these checks make it.
  compiler->flags_ =
      split(fmt::format("-O3 -Werror=implicit-function-declaration -Werror=int-conversion "
                        "-fno-semantic-interposition -Wl,-Bsymbolic {}",
                        isa_.compiler_flags),
            ' ');
  std::erase(compiler->flags_, "");
  compiler->source_tree_ = std::make_shared<templates::SourceTree>(bound, "cpu");
  compiler->confinement_ = confinement;
  compiler->headers_ = templates::digest_of_installed_headers(
      bound, {compiler->source_tree_->flags(), header_folders_of(program_), {}, confinement});
  return compiler;
}

void Compiler::add_own_files(Confinement& confinement) const {
  const Path file = find_program(program_).value_or("");
  confinement.readable.push_back(file);
  if (file.parent_path().filename() == "bin")
    confinement.add_software(file.parent_path().parent_path());
}

Compiled Compiler::compile(const std::string& source, Output output, double seconds,
                           const std::stop_token& stop) const {
  const auto command_for = [&](const Path& input, const Path& product) {
    std::vector<std::string> words = flags_;
    words.insert(words.begin(), program_);
    words.insert(words.end(), {"-pipe", "-fPIC", "-o", product, input});
    if (source_tree_) {
      std::ranges::copy(source_tree_->lay_out(input.parent_path()), std::back_inserter(words));
      std::ranges::copy(source_tree_->flags(), std::back_inserter(words));
    }
    if (output == Output::Assembly) {
      words.emplace_back("-S");
    } else {
      words.insert(words.end(), {"-shared", "-lm"});
      if (!source_tree_) words.emplace_back("-nostartfiles");
    }
    return Command{std::move(words)};
  };
  return run(source, "kernel.c", command_for, seconds, stop);
}

}  // namespace tuneyard::cpu
