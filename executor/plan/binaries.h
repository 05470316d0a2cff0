// The compiled code of a program's kernels.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "executor/plan/program.h"

namespace tuneyard::plan {

/// By a digest of what each was made from and for, which needs no compiler to work out.
using Binaries = std::map<std::string, Path>;

std::string binary_name(const Program& program, const Step& step);
/// For the kernel that copies a GPU's misaligned views.
std::string copier_name(const Place& place);

/// Gives the binary for a source. It may be called from several threads.
using Compiler = std::function<Path(const HardwareClass& hardware, const std::string& source)>;

/// This machine's compilers for `program`'s kernels. Their binaries come from `folder` if they are
/// there, and last as long as the result. `executable` is tuneyard's. Throws Error.
Compiler local_compiler(const Program& program, const std::string& executable, const Path& folder);

/// All that `program` needs, compiling those that are not `known`, `width` at a time. Throws what
/// `compile` does.
Binaries build(const Program& program, const Compiler& compile, int width,
               const Binaries& known = {});

}  // namespace tuneyard::plan
