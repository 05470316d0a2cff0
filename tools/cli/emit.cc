#include <nlohmann/json.hpp>
#include <unistd.h>

#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "kernels/gpu/target.h"
#include "kernels/mapper.h"
#include "kernels/toolchain.h"
#include "tools/cli/commands.h"
#include "tools/cli/option_choice.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"
#include "tools/cli/target.h"

namespace tuneyard::cli {
namespace {

std::string compile_to(Toolchain::Output output, const std::string& source,
                       const HardwareClass& hardware) {
  Compiled compiled = find_toolchain(hardware, own_executable())->compile(source, output);
  if (compiled.outcome != Compiled::Outcome::Done) {
    const std::string_view wanted =
        hardware.is_gpu() ? "" : cpu::Target::of(hardware).isa.architecture;
    const bool is_foreign =
        !wanted.empty() && cpu::Target::of(cpu::host_hardware()).isa.architecture != wanted;
    throw Error("{}{}", compiled.bytes,
                is_foreign ? fmt::format("\nname a compiler for {} in TUNEYARD_CC", wanted) : "");
  }
  if (compiled.spilled_bytes > 0)
    log(LogLevel::Warning, "each thread spills {} bytes of registers", compiled.spilled_bytes);
  return std::move(compiled.bytes);
}

}  // namespace

Exit emit(const Arguments& arguments) {
  const bool is_binary = arguments.format == "binary";
  if (is_binary && (arguments.json || isatty(STDOUT_FILENO) != 0)) {
    throw InputError("--format binary needs stdout to itself; send it to a file, without --json");
  }
  HardwareClass hardware = hardware_for_target(arguments.target);
  const Workload workload = workload_of(arguments);
  const Kernel kernel = analyse_aloud(workload, arguments).kernel;
  // An architecture stands for whichever of its devices has a winner.
  const bool is_architecture = gpu::Target::typical(arguments.target).has_value();
  const std::vector<Answer> winners = cached_winners(arguments, workload, hardware.backend);
  for (const Answer& winner : winners) {
    if (!is_architecture || !Device{winner.hardware}.matches(arguments.target)) continue;
    hardware = winner.hardware;
    break;
  }
  const auto mapper = make_mapper(kernel, hardware);
  const OptionChoice choice = choose_options(arguments, winners, hardware, mapper->space());
  std::string code = mapper->generate(choice.point);
  if (arguments.format != "source")
    code = compile_to(is_binary ? Toolchain::Output::Binary : Toolchain::Output::Assembly, code,
                      hardware);
  if (arguments.json) {
    print_document({{"hardware", hardware.describe()},
                    {"options", to_json(mapper->space().options_at(choice.point))},
                    {"origin", choice.origin},
                    {"format", arguments.format},
                    {"code", code}});
  } else {
    write_bytes(code);
  }
  return Exit::Done;
}

}  // namespace tuneyard::cli
