// Called by any name but gpu-report, this is the `tuneyard` command. The bundle has it under both,
// so that it holds their code once.
#include <string_view>

#include "tools/cli/command_line.h"
#include "tools/gpu_report/parts.h"

int main(int count, char** words) {
  return std::string_view(words[0]).ends_with("gpu-report")
             ? tuneyard::gpu_report::run_report(count, words)
             : tuneyard::cli::run_command_line(count, words);
}
