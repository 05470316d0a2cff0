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
#include "worker/discovery.h"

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

/// Empty unless this machine has a device of the class.
std::string compiler_here(const HardwareClass& hardware) {
  try {
    for (const LocalDevice& device : devices_of(hardware.backend)) {
      if (device.hardware == hardware) return device.compiler;
    }
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
  return "";
}

}  // namespace

Exit emit(const Arguments& arguments) {
  const bool is_binary = arguments.format == "binary";
  if (is_binary && (arguments.json || isatty(STDOUT_FILENO) != 0)) {
    throw InputError("--format binary needs stdout to itself; send it to a file, without --json");
  }
  HardwareClass hardware = hardware_for_target(arguments.target);
  const Workload workload = workload_of(arguments);
  const Analysis analysis = analyse_aloud(workload, arguments);
  Finder finder(client_settings(arguments));
  const bool wants_best = looks_up(arguments);
  // An architecture stands for whichever of its devices has a winner.
  if (wants_best && gpu::Target::typical(arguments.target)) {
    for (const Device& device : finder.devices_with_winners(analysis, timing_of(arguments))) {
      if (!device.matches(arguments.target)) continue;
      hardware = device.hardware;
      break;
    }
  }
  const auto mapper = make_mapper(analysis.kernel, hardware);
  const OptionChoice choice =
      choose_options(arguments, finder, analysis,
                     {hardware, wants_best ? compiler_here(hardware) : ""}, mapper->space());
  std::string code = mapper->generate(choice.point);
  if (arguments.format != "source")
    code = compile_to(is_binary ? Toolchain::Output::Binary : Toolchain::Output::Assembly, code,
                      hardware);
  if (arguments.json) {
    print_document({{"hardware", hardware.describe()},
                    {"options", to_json(mapper->space().options_at(choice.point))},
                    {"origin", choice.origin},
                    {"tier", name_of(choice.tier)},
                    {"format", arguments.format},
                    {"code", code}});
  } else {
    write_bytes(code);
  }
  return Exit::Done;
}

}  // namespace tuneyard::cli
