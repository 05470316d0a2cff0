#include "kernels/mapper.h"

#include "kernels/cpu/codegen.h"
#include "kernels/cpu/option_space.h"
#include "kernels/gpu/codegen.h"
#include "kernels/gpu/option_space.h"

namespace tuneyard {
namespace {

class CpuMapper final : public Mapper {
 public:
  CpuMapper(const Kernel& kernel, const cpu::Target& target)
      : fusion_(kernel, cpu::is_operand),
        target_(target),
        options_(cpu::option_space(fusion_, target_)) {}

  const Space& space() const override { return options_.space(); }

  std::string generate(const Point& point) const override {
    return cpu::print_c(cpu::build_nest(fusion_, options_.schedule_at(point), target_), target_);
  }

  Point follow(const Hints& hints, const Point& start) const override {
    return cpu::follow(hints, start, options_, fusion_, target_);
  }

 private:
  Fusion fusion_;
  cpu::Target target_;
  KnobSpace<cpu::Schedule> options_;
};

class GpuMapper final : public Mapper {
 public:
  GpuMapper(const Kernel& kernel, gpu::Target target)
      : lowered_(kernel, std::move(target)), options_(gpu::option_space(lowered_)) {}

  const Space& space() const override { return options_.space(); }

  std::string generate(const Point& point) const override {
    return gpu::print_source(gpu::build_nest(lowered_, options_.schedule_at(point)),
                             lowered_.target);
  }

  Point follow(const Hints& hints, const Point& start) const override {
    return gpu::follow(hints, start, options_, lowered_);
  }

 private:
  gpu::Lowered lowered_;
  KnobSpace<gpu::Schedule> options_;
};

}  // namespace

std::unique_ptr<Mapper> make_mapper(const Kernel& kernel, const HardwareClass& hardware) {
  if (hardware.is_gpu()) return std::make_unique<GpuMapper>(kernel, gpu::Target::of(hardware));
  if (hardware.backend != "cpu") throw InputError("there is no '{}' back end", hardware.backend);
  return std::make_unique<CpuMapper>(kernel, cpu::Target::of(hardware));
}

std::shared_ptr<const Space> space_of(std::shared_ptr<const Mapper> mapper) {
  auto space = std::make_shared<Space>(mapper->space());
  space->identity = [owner = std::move(mapper)](const Point& point) {
    return owner->generate(point);
  };
  return space;
}

}  // namespace tuneyard
