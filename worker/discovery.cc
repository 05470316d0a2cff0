#include "worker/discovery.h"

#include "kernels/cpu/compiler.h"
#include "kernels/cpu/host.h"
#include "support/error.h"
#include "support/log.h"

namespace tuneyard {

std::vector<Device> find_devices(const std::string& selector,
                                 const std::vector<std::string>& labels) {
  Device device{.hardware = cpu::host_hardware(), .labels = labels};
  if (!device.matches(selector)) {
    throw InputError(
        "no device here matches '{}': there is only {}{}", selector, device.hardware.describe(),
        selector == "cuda" || selector == "hip" ? ", and this build has no GPU back end" : "");
  }
  try {
    device.compiler = cpu::Compiler::find().identity();
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
  return {device};
}

}  // namespace tuneyard
