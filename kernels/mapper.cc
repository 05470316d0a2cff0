#include "kernels/mapper.h"

#include "kernels/cpu/option_space.h"
#include "kernels/cpu/printer.h"
#include "kernels/cpu/scheduler.h"

namespace tuneyard {
namespace {

class CpuMapper final : public Mapper {
 public:
  CpuMapper(const Kernel& kernel, const cpu::Target& target)
      : fusion_(kernel), target_(target), options_(fusion_, target_) {}

  const Space& space() const override { return options_.space(); }

  std::string generate(const Point& point) const override {
    return cpu::print_c(cpu::build_nest(fusion_, options_.schedule_at(point), target_), target_);
  }

 private:
  Fusion fusion_;
  cpu::Target target_;
  cpu::OptionSpace options_;
};

}  // namespace

std::unique_ptr<Mapper> make_mapper(const Kernel& kernel, const HardwareClass& hardware) {
  if (hardware.backend != "cpu")
    throw InputError("this build has no '{}' back end", hardware.backend);
  return std::make_unique<CpuMapper>(kernel, cpu::Target::of(hardware));
}

}  // namespace tuneyard
