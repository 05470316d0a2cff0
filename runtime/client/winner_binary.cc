#include "runtime/client/winner_binary.h"

#include "kernels/triton/binary.h"
#include "kernels/triton/compiler.h"
#include "support/log.h"

namespace tuneyard {

void adopt_binary(const WinnerRecord& record, const std::string& source, const Toolchain& toolchain,
                  const BinaryCache& cache) {
  // No record may bring a library for the CPU to load.
  if (triton::is_source(source) && triton::is_binary(record.usable_binary()))
    cache.put(toolchain, source, {.bytes = record.binary});
}

void warn_of_unusable_winner(const std::string& title, const Error& reason) {
  log(LogLevel::Warning, "{} uses the default options, since its Triton winner cannot run here: {}",
      title, reason.what());
}

}  // namespace tuneyard
