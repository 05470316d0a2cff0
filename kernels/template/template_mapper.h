// A template's configurations on one class of hardware, as mapping options.
#pragma once

#include <memory>

#include "kernels/mapper.h"
#include "kernels/template/solver.h"

namespace tuneyard::templates {

class TemplateMapper final : public Mapper {
 public:
  /// Throws InputError if it is not for such hardware, or if no configuration is legal there.
  TemplateMapper(std::shared_ptr<const Template> bound, const HardwareClass& hardware);
  TemplateMapper(const TemplateMapper&) = delete;
  TemplateMapper& operator=(const TemplateMapper&) = delete;

  const Space& space() const override { return space_; }
  std::string generate(const Point& point) const override;

  Configuration configuration_at(const Point& point) const {
    return solver_.configuration_at(point);
  }
  /// For a template that trusts a configuration.
  Configuration trusted_configuration() const;

 private:
  Point find_default() const;

  std::shared_ptr<const Template> bound_;
  Solver solver_;
  Space space_;
};

}  // namespace tuneyard::templates
