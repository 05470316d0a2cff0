#include "tests/emulator/core/compiler.h"

#include <dlfcn.h>

#include <algorithm>
#include <regex>

#include "ir/functions.h"
#include "support/error.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/process.h"
#include "support/text.h"

namespace tuneyard::emulator {
namespace {

std::string own_library() {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(&own_library), &place);
  return place.dli_fname;
}

/// Where the parenthesis that opens at `open` closes.
size_t closing(const std::string& text, size_t open) {
  size_t at = open;
  for (int depth = 0; at < text.size(); ++at) {
    depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    if (depth == 0) break;
  }
  return at;
}

/// From what is between the parentheses of `asm(...)`, which has one instruction or none.
std::string call_for_assembly(const std::string& inside) {
  std::string instruction;
  std::vector<std::string> operands;
  size_t at = 0;
  for (bool in_template = true; at < inside.size(); ++at) {
    in_template = in_template && inside[at] != ':';
    if (inside[at] != '"') continue;
    const size_t end = inside.find('"', at + 1);
    if (in_template) instruction += inside.substr(at + 1, end - at - 1);
    at = end;
    if (in_template || inside[end + 1] != '(') continue;
    at = closing(inside, end + 1);
    operands.push_back(inside.substr(end + 1, at - end));
  }
  if (instruction.empty()) return "(void)0";
  std::vector<std::string> arguments;
  for (at = instruction.find('%'); at != std::string::npos; at = instruction.find('%', at + 1))
    arguments.push_back(operands.at(std::stoul(instruction.substr(at + 1))));
  return fmt::format("ptx_{}({})",
                     replace_all(instruction.substr(0, instruction.find(' ')), ".", "_"),
                     join(arguments));
}

/// Rewrites the things that macros cannot: inline assembly, and dynamic shared memory.
std::string for_the_host(std::string source) {
  source = replace_all(std::move(source), "asm volatile(", "asm(");
  for (size_t at = source.find("asm("); at != std::string::npos; at = source.find("asm(", at)) {
    const size_t end = closing(source, at + 3);
    source.replace(at, end + 1 - at, call_for_assembly(source.substr(at + 4, end - at - 4)));
  }
  for (size_t at = source.find("extern __shared__"); at != std::string::npos;
       at = source.find("extern __shared__")) {
    const size_t end = source.find("[];", at);
    const size_t name = source.rfind(' ', end);
    const size_t type = source.rfind(' ', name - 1);
    source.replace(at, end + 2 - at,
                   fmt::format("auto* const{} = ({}*)emulated_shared_memory()",
                               source.substr(name, end - name), source.substr(type, name - type)));
  }
  return source;
}

/// The functions that `source` calls. Neither vendor has fdivide, and fma is in the prelude.
std::string mathematics_for(const std::string& source) {
  std::string text;
  for (int id = 0; id < count_of(functions()); ++id) {
    const Function& function = functions()[id];
    if (function.name == "fma" || function.name == "fdivide") continue;
    const std::string arguments = std::string("a, b, c, d").substr(0, 3 * function.arity - 2);
    for (const std::string type : {"float", "double"}) {
      const std::string name = std::string(function.name) + (type == "float" ? "f" : "");
      if (source.find(name + "(") == std::string::npos) continue;
      text += fmt::format(
          "UNWATCHED {0} {1}({0} {2}) {{ return emulated_function({3}, {4}, {5}); }}\n", type, name,
          replace_all(arguments, ", ", ", " + type + " "), id, type == "float", arguments);
    }
  }
  return text;
}

std::string entry_for(const std::string& stem, const std::string& kernel,
                      const std::string& bounds) {
  return fmt::format(
      R"(extern "C" __attribute__((no_sanitize("thread"))) void {0}_entry(void** emulated_arguments) {{ emulated_enter({1}, emulated_arguments); }}
extern "C" const int* {0}_sizes() {{ return emulated_sizes({1}); }}
extern "C" const int {0}_bounds = {2};
)",
      stem, kernel, bounds);
}

std::string entries_for(const std::string& source) {
  // A template's kernel can be declared in any way and in any file, but this line names it.
  constexpr std::string_view kNaming = "\ntypedef decltype(";
  const size_t end = source.rfind(") tuneyard_entry;");
  if (const size_t at = source.rfind(kNaming, end); end != std::string::npos) {
    const std::string name = source.substr(at + kNaming.size(), end - at - kNaming.size());
    return entry_for("emulated_template", name, "1024") +
           fmt::format("extern \"C\" tuneyard_entry* const emulated_template_address = {};\n",
                       name);
  }
  static const std::regex kernel(
      R"(^__global__ void (?:__launch_bounds__\((\d+)(?:, \d+)?\) )?(\w+)\()");
  std::string text;
  for (size_t at = source.find("__global__"); at != std::string::npos;
       at = source.find("__global__", at + 1)) {
    std::smatch match;
    const std::string start = source.substr(at, 200);
    if (!std::regex_search(start, match, kernel)) continue;
    text += entry_for(match.str(2), match.str(2), match[1].matched ? match.str(1) : "1024");
  }
  return text;
}

std::string macros_for(const std::string& architecture) {
  if (architecture.starts_with("sm_")) return "#define EMULATED_CUDA " + architecture.substr(3);
  return architecture.starts_with("gfx9") ? "#define EMULATED_MFMA" : "";
}

}  // namespace

bool Program::compile(Maker maker, int flag_count, const char* const* flags) {
  const std::vector<std::string> given(flags, flags + flag_count);
  constexpr std::string_view kFlag = "--gpu-architecture=";
  const auto flag =
      std::ranges::find_if(given, [&](const std::string& each) { return each.starts_with(kFlag); });
  if (flag == given.end() ||
      flag->starts_with(std::string(kFlag) + "sm_") != (maker == Maker::Nvidia)) {
    log = "no architecture of this compiler's was named";
    return false;
  }
  const std::string architecture = flag->substr(kFlag.size());
  // A test can make a kernel spill unless it has some text, in the way that each vendor tells of
  // it.
  const auto frugal = control("spills_without");
  const int spills = frugal && source.find(*frugal) == std::string::npos ? 6 : 0;
  translated = fmt::format(R"({}
#include "prelude.h"
{}#line 1 "kernel"
{}
{}extern "C" const char emulated_architecture[] = "{}";
extern "C" char __bss_start[], _end[];
extern "C" char* const emulated_statics[] = {{__bss_start, _end}};
extern "C" const char emulated_note[] = ".vgpr_spill_count\{}   ";
)",
                           macros_for(architecture), mathematics_for(source), for_the_host(source),
                           entries_for(source), architecture, spills);

  const TemporaryFolder folder;
  const Path input = folder.path() / "kernel.cc";
  const Path output = folder.path() / "kernel.so";
  replace_file(input, {translated});
  // What the GPU's compiler would be free to get wrong traps.
  std::vector<std::string> words = split(
      "-std=c++20 -O0 -w -pipe -fPIC -shared -nostdlib -fno-builtin -fno-exceptions "
      "-fno-strict-aliasing -fno-gnu-unique -fno-zero-initialized-in-bss "
      "-fno-asynchronous-unwind-tables -ffp-contract=off -Wl,-Bsymbolic "
      "-fsanitize=thread,signed-integer-overflow,float-cast-overflow "
      "-fsanitize-undefined-trap-on-error",
      ' ');
  words.insert(words.begin(), HOST_COMPILER);
  std::ranges::copy_if(given, std::back_inserter(words), [](const std::string& each) {
    return each.starts_with("-I") || each.starts_with("-D");
  });
  for (const std::string& each : given) {
    if (each.starts_with("--pre-include=") || each.starts_with("--include="))
      words.insert(words.end(), {"-include", each.substr(each.find('=') + 1)});
  }
  words.insert(words.end(),
               {"-I", EMULATOR_FOLDER, "-o", output, input, own_library(), "-lm", "-lc", "-lgcc"});
  const CommandResult result = run_command({words}, 600);
  log = result.output;
  if (maker == Maker::Nvidia && std::ranges::count(given, "--ptxas-options=-v") > 0)
    log += fmt::format("    0 bytes stack frame, {0} bytes spill stores, {0} bytes spill loads\n",
                       4 * spills);
  binary = try_read_file(output).value_or("");
  return result.status && result.status->ok();
}

}  // namespace tuneyard::emulator
