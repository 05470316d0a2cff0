// libnvidia-ml.so.1. Like the real one, it sees the devices that CUDA_VISIBLE_DEVICES hides.
#include <nvml.h>

#include "tests/emulator/core/machine.h"

using namespace tuneyard::emulator;

namespace {

constexpr unsigned kHighestClock = 1410;

const Card& card_of(nvmlDevice_t device) { return *reinterpret_cast<const Card*>(device); }

unsigned setting(const std::string& name, unsigned usual) {
  return static_cast<unsigned>(control_number(name, usual));
}

}  // namespace

nvmlReturn_t nvmlInit() { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* bus, nvmlDevice_t* device) {
  static std::vector<Card> cards = installed_cards(Maker::Nvidia);
  for (Card& card : cards) {
    *device = reinterpret_cast<nvmlDevice_t>(&card);
    if (card.bus == bus && card.model.watts > 0) return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned* milliwatts) {
  *milliwatts = 1000 * setting("power_limit", card_of(device).model.watts);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClock(nvmlDevice_t /*device*/, nvmlClockType_t kind, nvmlClockId_t which,
                                unsigned* megahertz) {
  *megahertz = kind == NVML_CLOCK_MEM ? 1215 : setting("graphics_clock", 1095);
  if (which == NVML_CLOCK_ID_CUSTOMER_BOOST_MAX) *megahertz = kHighestClock;
  if (which == NVML_CLOCK_ID_CURRENT) {
    *megahertz = setting("loaded_clock", kHighestClock);
    if (!card_has_worked()) *megahertz = setting("idle_clock", *megahertz);
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t /*device*/, nvmlClockType_t /*kind*/,
                                       unsigned* megahertz) {
  *megahertz = kHighestClock;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t /*device*/, nvmlEnableState_t* now,
                                  nvmlEnableState_t* pending) {
  *now = *pending = NVML_FEATURE_ENABLED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t /*device*/, unsigned* /*now*/,
                                  unsigned* /*pending*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t /*device*/, nvmlUtilization_t* rates) {
  *rates = {setting("busy_percent", 0), 0};
  return NVML_SUCCESS;
}

extern "C" nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t /*device*/,
                                                               unsigned long long* reasons) {
  *reasons = setting("clock_reasons", 0);
  return NVML_SUCCESS;
}
