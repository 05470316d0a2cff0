#include "kernels/toolchain.h"

#include "kernels/cpu/compiler.h"
#include "kernels/gpu/compiler.h"
#include "kernels/template/source_tree.h"
#include "support/error.h"
#include "support/text.h"

namespace tuneyard {

Compiled Toolchain::run(const std::string& source, const std::string& file_name,
                        const std::function<Command(const Path&, const Path&)>& command_for,
                        double seconds, const std::stop_token& stop, std::string* said) const {
  constexpr int64_t kMemoryLimit = int64_t{4} << 30;
  const TemporaryFolder folder;
  const Path input = folder.path() / file_name;
  const Path product = folder.path() / "kernel.out";
  replace_file(input, {source});
  Command command = command_for(input, product);
  // What a killed compiler leaves behind goes with the folder.
  command.environment.insert(command.environment.end(),
                             {"TMPDIR=" + folder.path().string(), "LC_ALL=C"});
  command.memory_limit = kMemoryLimit;
  if (confinement_ != nullptr) command = confinement_->around(std::move(command), folder.path());
  const CommandResult result = run_command(command, seconds, stop);
  if (said != nullptr) *said = result.output;
  if (!result.status)
    return {Compiled::Outcome::Late,
            fmt::format("the compiler took more than {}", format_seconds(seconds))};
  if (auto bytes = try_read_file(product); bytes && result.status->ok())
    return {Compiled::Outcome::Done, std::move(*bytes)};
  const std::string message =
      replace_all(std::string(trim(result.output)), folder.path().string() + "/", "");
  return {Compiled::Outcome::Refused,
          fmt::format("the compiler ended with {}: {}", result.status->describe(),
                      message.substr(0, 2000))};
}

// What was built without confinement may hold any file of this user's.
std::string Toolchain::template_recipe() const {
  if (!source_tree_) return "";
  return fmt::format("{} {} {}\n", source_tree_->identity(), headers_, confinement_ != nullptr);
}

std::unique_ptr<Toolchain> find_toolchain(const HardwareClass& hardware, const std::string& program,
                                          const Path& notes) {
  if (hardware.is_gpu()) return std::make_unique<gpu::Compiler>(gpu::Target::of(hardware), program);
  return std::make_unique<cpu::Compiler>(cpu::Target::of(hardware).isa, notes);
}

}  // namespace tuneyard
