// Finds the rows that a task goes through more than once, as a norm's does.
#pragma once

#include <map>

#include "kernels/tile/program.h"

namespace tuneyard::triton {

/// By an operation and a buffer that it reads, whether a later pass reads that again.
using Rereads = std::map<std::pair<const tile::Operation*, int>, bool>;

/// Of the buffers that several passes go through, each task through a part of its own.
Rereads rereads_of(const tile::Launch& launch);

}  // namespace tuneyard::triton
