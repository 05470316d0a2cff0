// A product with few rows reads each element of its matrix once, from several short rows at a time.
// A CPU's own prefetcher does not follow that, so the loop asks for the rows that come next.
#pragma once

#include "kernels/cpu/register_tile.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

/// For one step of the reduction, `box`, with vectors along a reduced axis. The steps of a register
/// tile together ask for all of the next tile's rows, in the order of their addresses.
void prefetch_next_rows(nest::NestBuilder& builder, const Layouts& layouts, const Stage& stage,
                        const Box& box);

}  // namespace tuneyard::cpu
