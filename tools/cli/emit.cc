#include <nlohmann/json.hpp>
#include <unistd.h>

#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "kernels/local_device.h"
#include "kernels/template/source.h"
#include "kernels/template/template_mapper.h"
#include "kernels/toolchain.h"
#include "kinds/template/template_tunable.h"
#include "support/text.h"
#include "tools/cli/arguments.h"
#include "tools/cli/option_choice.h"
#include "tools/cli/output.h"
#include "tools/cli/target.h"

namespace tuneyard::cli {
namespace {

struct EmitArguments : CommonArguments {
  WorkloadArguments workload = add_workload(parser);
  Text target = add_target(parser);
  Text format = parser.text(
      "--format", "F", "What to print",
      {.initial = "source", .choices = {"source", "tiles", "asm", "binary", "header", "json"}});
  OptionArguments lookup{parser};
};

std::string compile_to(Toolchain::Output output, const std::string& source,
                       const TemplateTunable* own, const HardwareClass& hardware) {
  std::unique_ptr<Toolchain> toolchain = find_toolchain(hardware, own_executable());
  if (own != nullptr) toolchain = toolchain->for_template(own->bound());
  Compiled compiled = toolchain->compile(source, output);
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

std::string header_for(const TemplateTunable& own, const Mapper& mapper,
                       const HardwareClass& hardware, const OptionChoice& choice) {
  const templates::Template& bound = own.bound();
  const templates::Configuration configuration =
      dynamic_cast<const templates::TemplateMapper&>(mapper).configuration_at(choice.point);
  std::string remark = fmt::format("The {} configuration of {} on {}.", choice.origin, own.title(),
                                   hardware.describe());
  std::string text = fmt::format("/* {} */\n", templates::harmless(std::move(remark)));
  if (bound.launch) {
    const auto [grid, block, shared_bytes] = geometry_of(*bound.launch, configuration);
    text += fmt::format("/* Launch: grid ({}), block ({}), {} bytes of dynamic shared memory. */\n",
                        join(Shape(grid.begin(), grid.end())),
                        join(Shape(block.begin(), block.end())), shared_bytes);
  }
  return text + "#pragma once\n" + defines_for(bound, configuration);
}

Exit emit(const EmitArguments& arguments) {
  arguments.workload.refuse_model("emit", "'tuneyard query' shows its plan");
  const bool is_binary = arguments.format == "binary";
  if (is_binary && (arguments.json || isatty(STDOUT_FILENO) != 0)) {
    throw InputError("--format binary needs stdout to itself; send it to a file, without --json");
  }
  const auto tunable = std::dynamic_pointer_cast<const SourceTunable>(
      check_aloud(arguments.workload.read(), arguments));
  if (!tunable) throw InputError("emit takes a kernel or a template");
  const auto* own = dynamic_cast<const TemplateTunable*>(tunable.get());
  if (arguments.format == "header" && own == nullptr)
    throw InputError("--format header is for templates; a kernel's options are in its source");
  const Target target = target_for(arguments.target, tunable->backends());
  HardwareClass hardware = target.hardware;
  const ClientSettings client = client_settings(arguments, arguments.lookup);
  WinnerFinder finder(client);
  const bool wants_best = arguments.lookup.looks_up();
  // An architecture stands for whichever of its devices has a winner.
  if (wants_best && !target.stands_for.empty()) {
    for (const Device& device :
         finder.devices_with_winners(tunable->summary(), timing_of(arguments.lookup.timing))) {
      if (!device.matches(target.stands_for) || !tunable->backends().has(device.hardware.backend))
        continue;
      hardware = device.hardware;
      break;
    }
  }
  const auto mapper = tunable->mapper(hardware);
  const OptionChoice choice =
      choose_options(arguments.lookup, client, finder, *tunable,
                     {hardware, wants_best ? compiler_here(hardware) : ""}, mapper->space());
  if (own != nullptr && wants_best && choice.origin == "default") {
    log(LogLevel::Warning, "it has no winner on {}; this is its default configuration, unchecked",
        hardware.describe());
  }
  const Json options = to_json(mapper->space().options_at(choice.point));
  std::string code = arguments.format == "json"     ? to_text(options)
                     : arguments.format == "header" ? header_for(*own, *mapper, hardware, choice)
                     : arguments.format == "tiles"  ? mapper->tile_program(choice.point)
                                                    : mapper->generate(choice.point);
  if (is_binary && choice.record && !choice.record->usable_binary().empty()) {
    code = choice.record->binary;
  } else if (is_binary || arguments.format == "asm") {
    code = compile_to(is_binary ? Toolchain::Output::Binary : Toolchain::Output::Assembly, code,
                      own, hardware);
  }
  if (arguments.json) {
    print_document({{"hardware", hardware.describe()},
                    {"options", options},
                    {"origin", choice.origin},
                    {"tier", name_of(choice.tier)},
                    {"format", arguments.format},
                    {"code", code}});
  } else {
    write_bytes(code);
  }
  return Exit::Done;
}

}  // namespace

void add_emit(const Parser& parser) {
  parser.command(
      "emit", emit, "Print a kernel's generated code, or a template's winner",
      "tuneyard emit examples/matmul.tc --size M=64,K=64,N=64 --target cpu --format asm\n"
      "tuneyard emit examples/matmul.tc --size M=64,K=64,N=64 --target sm_90\n"
      "tuneyard emit examples/templates/transpose.toml --format header > tuned.h");
}

}  // namespace tuneyard::cli
