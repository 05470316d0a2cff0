#include <nlohmann/json.hpp>
#include <unistd.h>

#include "kernels/cpu/compiler.h"
#include "kernels/cpu/host.h"
#include "kernels/mapper.h"
#include "support/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/option_choice.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"

namespace tuneyard::cli {
namespace {

/// This machine, with another instruction set if one is named.
HardwareClass hardware_for(const std::string& target) {
  HardwareClass hardware = cpu::host_hardware();
  std::vector<std::string> names{"cpu"};
  for (const cpu::Isa& isa : cpu::instruction_sets()) {
    names.emplace_back(isa.name);
    if (isa.name == target) hardware.capability = cpu::capability_of(isa);
  }
  if (std::ranges::count(names, target) > 0) return hardware;
  throw InputError("'{}' is not a target; choose from {}{}", target, join(names),
                   target.starts_with("sm_") || target.starts_with("gfx")
                       ? " (this build has no GPU back end)"
                       : "");
}

}  // namespace

Exit emit(const Arguments& arguments) {
  const bool is_binary = arguments.format == "binary";
  if (is_binary && (arguments.json || isatty(STDOUT_FILENO) != 0)) {
    throw InputError("--format binary needs stdout to itself; send it to a file, without --json");
  }
  const HardwareClass hardware = hardware_for(arguments.target);
  const Workload workload = workload_of(arguments);
  const auto mapper = make_mapper(analyse_aloud(workload, arguments).kernel, hardware);
  const OptionChoice choice = choose_options(arguments, workload, hardware, mapper->space());
  std::string code = mapper->generate(choice.point);
  if (arguments.format != "source") {
    using Output = cpu::Compiler::Output;
    const cpu::Isa isa = cpu::Target::of(hardware).isa;
    cpu::Compiled compiled = cpu::Compiler::find().compile(
        code, isa, is_binary ? Output::Library : Output::Assembly, cpu::kCompileSeconds);
    if (compiled.outcome != cpu::Compiled::Outcome::Done) {
      const bool is_foreign =
          cpu::Target::of(cpu::host_hardware()).isa.architecture != isa.architecture;
      throw Error("{}{}", compiled.bytes,
                  is_foreign
                      ? fmt::format("\nname a compiler for {} in TUNEYARD_CC", isa.architecture)
                      : "");
    }
    code = std::move(compiled.bytes);
  }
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
