#include "kernels/mapper.h"

#include "ir/bounded.h"
#include "kernels/cpu/codegen.h"
#include "kernels/cpu/guide.h"
#include "kernels/cpu/option_space.h"
#include "kernels/gpu/codegen.h"
#include "kernels/gpu/option_space.h"
#include "kernels/padding.h"
#include "kernels/space_union.h"
#include "kernels/triton/schedule.h"

namespace tuneyard {
namespace {

class CpuMapper final : public Mapper {
 public:
  CpuMapper(const Kernel& kernel, const cpu::Target& target)
      : lowered_(compiled_form(kernel), target),
        options_(cpu::option_space(lowered_, suggestions_for(kernel))) {
    options_.set_guide(cpu::guide_to(options_, lowered_));
  }

  const Space& space() const override { return options_.space(); }

  std::string generate(const Point& point) const override {
    const cpu::Schedule schedule = options_.schedule_at(point);
    const tile::Program program = cpu::tile_program(lowered_, schedule);
    return cpu::print_c(cpu::build_nest(program, schedule, lowered_.target), lowered_.target);
  }

  std::string tile_program(const Point& point) const override {
    return to_string(cpu::tile_program(lowered_, options_.schedule_at(point)));
  }

  Point follow(const Hints& hints, const Point& start) const override {
    return cpu::follow(hints, start, options_, lowered_);
  }

 private:
  std::vector<cpu::Schedule> suggestions_for(const Kernel& kernel) const {
    const auto typical = kernel.bounded ? kernel.bounded->general_at_typical() : std::nullopt;
    return typical ? suggest_for_typical(lowered_, cpu::Lowered(*typical, lowered_.target))
                   : suggest_schedules(lowered_);
  }

  cpu::Lowered lowered_;
  KnobSpace<cpu::Schedule> options_;
};

/// Its points are those of a kernel, and those of its padded form.
class PaddingMapper final : public Mapper {
 public:
  PaddingMapper(const Kernel& kernel, const PaddedForm& padded, const cpu::Target& target)
      : sides_{CpuMapper(kernel, target), CpuMapper(padded.kernel, target)},
        both_({"padding", {"tested", "copied"}, padded.pays ? 1 : 0, "p"}, sides_[0].space(),
              sides_[1].space()) {}

  const Space& space() const override { return both_.space(); }

  std::string generate(const Point& point) const override {
    const int side = SpaceUnion::side_of(point);
    return sides_[side].generate(both_.part_of(point, side));
  }

  std::string tile_program(const Point& point) const override {
    const int side = SpaceUnion::side_of(point);
    return sides_[side].tile_program(both_.part_of(point, side));
  }

  Point follow(const Hints& hints, const Point& start) const override {
    if (hints == Hints()) return start;
    return both_.point_of(0, sides_[0].follow(hints, both_.part_of(start, 0)));
  }

 private:
  std::array<CpuMapper, 2> sides_;
  SpaceUnion both_;
};

/// Its points are those of the native printer, and of Triton's where that can take the kernel.
class GpuMapper final : public Mapper {
 public:
  GpuMapper(const Kernel& kernel, const gpu::Target& target)
      : GpuMapper(compiled_form(kernel), target, at_typical(kernel, target).get()) {}

  const Space& space() const override { return both_ ? both_->space() : options_.space(); }

  std::string generate(const Point& point) const override {
    if (is_triton(point)) return triton::print_module(scheduled(point), lowered_.target);
    const gpu::ProgramPlan planned = plan(point);
    return gpu::print_source(gpu::build_nest(planned, lowered_.target), planned.program,
                             lowered_.target);
  }

  std::string tile_program(const Point& point) const override {
    return to_string(is_triton(point) ? scheduled(point).program : plan(point).program);
  }

  Point follow(const Hints& hints, const Point& start) const override {
    if (is_triton(start) && hints == Hints()) return start;
    const Point point = gpu::follow(hints, native_part(start), options_, lowered_);
    return both_ ? both_->point_of(0, point) : point;
  }

 private:
  GpuMapper(const Kernel& compiled, const gpu::Target& target, const gpu::Lowered* typical)
      : lowered_(compiled, target), options_(gpu::option_space(lowered_, typical)) {
    if (!triton::can_print(lowered_)) return;
    triton_options_ = triton::option_space(triton_.emplace(lowered_), typical);
    if (!triton_options_) return;
    both_.emplace(SpaceUnion::Switch{"printer", {"native", "triton"}}, options_.space(),
                  triton_options_->space());
  }

  /// Null for a kernel without bounds.
  static std::unique_ptr<gpu::Lowered> at_typical(const Kernel& kernel, const gpu::Target& target) {
    const auto typical = kernel.bounded ? kernel.bounded->general_at_typical() : std::nullopt;
    return typical ? std::make_unique<gpu::Lowered>(*typical, target) : nullptr;
  }

  bool is_triton(const Point& point) const { return both_ && SpaceUnion::side_of(point) == 1; }
  Point native_part(const Point& point) const { return both_ ? both_->part_of(point, 0) : point; }

  gpu::ProgramPlan plan(const Point& point) const {
    return gpu::plan_program(lowered_, options_.schedule_at(native_part(point)));
  }

  triton::Scheduled scheduled(const Point& point) const {
    return triton::tile_program(*triton_, triton_options_->schedule_at(both_->part_of(point, 1)));
  }

  gpu::Lowered lowered_;
  KnobSpace<gpu::Schedule> options_;
  std::optional<triton::Lowered> triton_;
  std::unique_ptr<KnobSpace<triton::Schedule>> triton_options_;
  std::optional<SpaceUnion> both_;
};

}  // namespace

std::string Mapper::tile_program(const Point& /*point*/) const {
  throw InputError("only a kernel in the kernel language has a tile program");
}

std::unique_ptr<Mapper> make_mapper(const Kernel& kernel, const HardwareClass& hardware) {
  if (hardware.is_gpu()) return std::make_unique<GpuMapper>(kernel, gpu::Target::of(hardware));
  if (hardware.backend != "cpu") throw InputError("there is no '{}' back end", hardware.backend);
  const cpu::Target target = cpu::Target::of(hardware);
  if (const auto padded = padded_form(kernel, static_cast<int>(target.isa.vector_bits / 32)))
    return std::make_unique<PaddingMapper>(kernel, *padded, target);
  return std::make_unique<CpuMapper>(kernel, target);
}

std::shared_ptr<const Space> space_of(std::shared_ptr<const Mapper> mapper) {
  auto space = std::make_shared<Space>(mapper->space());
  space->identity = [owner = std::move(mapper)](const Point& point) {
    return owner->generate(point);
  };
  return space;
}

}  // namespace tuneyard
