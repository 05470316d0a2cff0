#include "runtime/local_worker.h"

#include <algorithm>

#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "kernels/toolchain.h"
#include "kernels/triton/compiler.h"
#include "support/dynamic_library.h"
#include "support/error.h"
#include "support/log.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard {

namespace {

int compiler_count(int devices) {
  const int usual =
      std::min(cpu::Target::of(cpu::host_hardware()).threads, kMostCompilers * devices);
  const std::optional<std::string> text = environment("TUNEYARD_COMPILERS");
  const int64_t most = text ? parse_integer(*text).value_or(0) : usual;
  if (most < 1)
    throw InputError("TUNEYARD_COMPILERS is '{}', but must be from 1 up", text.value_or(""));
  return static_cast<int>(std::min<int64_t>(usual, most));
}

std::optional<std::string> installed_version(const Kind& kind) {
  try {
    if (kind.find_library != nullptr) return kind.find_library();
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
  return std::nullopt;
}

// Its CPU gets the label too, since a plan for that may use the GPUs.
void label_with_triton(std::vector<LocalDevice>& devices) {
  if (std::ranges::none_of(devices, [](const LocalDevice& each) { return each.gpu.has_value(); }))
    return;
  try {
    const std::string version = triton::find_version();
    for (LocalDevice& each : devices) each.set_version(triton::kName, version);
  } catch (const Error& error) {
    log(LogLevel::Debug, "it builds no Triton candidates: {}", error.what());
  }
}

void label_those_that_cannot(const Confinement& confinement, std::vector<LocalDevice>& devices) {
  std::map<std::string, bool> works;
  for (LocalDevice& device : devices) {
    const auto [known, is_new] = works.emplace(device.hardware.backend, true);
    try {
      if (is_new) try_confinement(confinement, known->first);
    } catch (const Error& error) {
      known->second = false;
      log(LogLevel::Warning,
          "{}; so it takes no templates, Python or models, unless --unconfined allows it",
          error.what());
    }
    if (known->second) continue;
    for (const Kind& kind : registered_kinds()) {
      if (kind.is_users_code) device.set_version(kind.library, std::nullopt);
    }
    device.labels.emplace_back(kCannotConfine);
  }
}

}  // namespace

void LocalWorker::equip(WorkerSettings& settings) const {
  std::vector<LocalDevice> devices = find_devices(device, labels);
  keep_devices_with_compilers(devices);
  for (const Kind& kind : registered_kinds()) {
    if (const auto version = installed_version(kind)) {
      for (LocalDevice& each : devices) each.set_version(kind.library, version);
    }
  }
  label_with_triton(devices);
  if (confines) {
    Confinement confinement = confinement_for(devices, settings.program);
    std::ranges::copy(readable, std::back_inserter(confinement.readable));
    confinement.hidden = secrets;
    // One's own jobs run regardless, and an imported one fails with the reason.
    if (!serves_one_user) label_those_that_cannot(confinement, devices);
    settings.limits.confining = {std::move(confinement), serves_one_user};
  }
  for (const LocalDevice& each : devices) settings.devices.push_back(each.for_worker());
  settings.compilers = compiler_count(count_of(devices));
}

void find_headers(const Tunable& tunable, Device& device) {
  if (tunable.kind().uses_installed_headers && !device.compiler.empty())
    device.set_version(kHeaders, tunable.builder({{device}})->headers());
}

Confinement confinement_for(const std::vector<LocalDevice>& devices, const std::string& program) {
  Confinement confinement = Confinement::usual(program);
  // A GPU's sandbox may compute a reference on the CPU.
  std::vector<HardwareClass> classes{cpu::host_hardware()};
  for (const LocalDevice& device : devices) {
    if (std::ranges::count(classes, device.hardware) == 0) classes.push_back(device.hardware);
  }
  for (const HardwareClass& hardware : classes) {
    try {
      find_toolchain(hardware, program)->add_own_files(confinement);
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  }
  // Looking for it again could take a Python, which is out of reach.
  if (const auto runtime = loaded_library("libamdhip64.so")) {
    confinement.add_software(runtime->parent_path().parent_path());
    confinement.variables.push_back("TUNEYARD_HIP_RUNTIME=" + runtime->string());
  }
  return confinement;
}

void try_confinement(Confinement confinement, const std::string& backend) {
  constexpr double kSeconds = 120;
  if (is_gpu_backend(backend)) confinement.add_gpu_drivers();
  const TemporaryFolder scratch;
  const CommandResult result = run_command(
      confinement.around({{confinement.program, "sandbox", backend}}, scratch.path()), kSeconds);
  if (result.status && result.status->ok()) return;
  std::string reason = replace_all(std::string(trim(result.output)), "error: ", "");
  if (reason.empty()) reason = result.status ? result.status->describe() : "it took too long";
  throw Error("others' code cannot be confined on {}: {}", backend, reason);
}

}  // namespace tuneyard
