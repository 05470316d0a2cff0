// The compiled form of module/. Its file is sealed, so that a damaged one is never loaded.
#pragma once

#include <stop_token>
#include <string>

#include "executor/aten/libtorch.h"

namespace tuneyard::aten {

/// The same for every flavour of a release of LibTorch, on one architecture.
std::string module_name(const Installation& installation);

/// The user's folder of modules, or one that lasts as long as this process if that cannot be
/// written.
Path module_folder();

/// Compiles it into `file`, unless another process does so first. Throws Error with the remedy.
void build_module(const Installation& installation, const Path& file,
                  const std::stop_token& stop = {});

/// Puts it where a process whose home is `home` looks, compiling it first if need be.
void copy_module(const Installation& installation, const Path& home, const std::stop_token& stop);

}  // namespace tuneyard::aten
