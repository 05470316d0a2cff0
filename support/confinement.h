// Runs others' code where it can harm nobody. Landlock limits its files and seccomp its system
// calls. Neither needs a privilege or a namespace, so they work in containers and under Slurm.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/files.h"
#include "support/process.h"

namespace tuneyard {

/// The command of the tuneyard executable that calls `become_confined`.
inline constexpr std::string_view kConfineCommand = "confine";

/// What a program and its children may reach. They get no network, no other process, and of the
/// environment only what compilers and drivers read. A path that does not exist is passed over.
struct Confinement {
  /// With the system's programs, libraries and headers, and those of this process.
  static Confinement usual(std::string program);

  std::string program;                 ///< The tuneyard executable.
  std::vector<Path> readable;          ///< Files and folders.
  std::vector<Path> hidden;            ///< Even inside those.
  std::vector<Path> gpus;              ///< Device files, which bring what else a driver needs.
  std::vector<std::string> variables;  ///< NAME=VALUE.

  /// The programs, libraries and headers under `prefix`, but not its settings or its data.
  void add_software(const Path& prefix);
  void add_gpu_drivers();
  bool can_read(const Path& file) const;

  /// `command`, which may also write in `scratch`, and runs there.
  Command around(Command command, const Path& scratch) const;
};

/// The child's side: `words` are what followed the command. Throws Error with what the kernel
/// lacks.
[[noreturn]] void become_confined(std::span<char*> words);

/// From now on, this process and its children can compute, start programs and use the files that
/// they can open. They cannot connect to anything, reach another process, change a file's
/// attributes, or leave their process group. It must have one thread. Throws Error.
void filter_system_calls(bool uses_gpu);

}  // namespace tuneyard
