// A nest's operations as CUDA or HIP expressions.
#pragma once

#include <string>
#include <vector>

#include "kernels/gpu/helpers.h"
#include "kernels/nest.h"

namespace tuneyard::gpu {

/// For one phase. The arguments must outlive it.
class Expressions {
 public:
  Expressions(const nest::Nest& nest, const nest::Phase& phase, const Target& target,
              Helpers& helpers)
      : nest_(nest), phase_(phase), dialect_(dialect_of(target)), helpers_(helpers) {}

  std::string operation(const nest::Operation& operation);
  std::string store(const nest::Store& store);

  static std::string register_type(nest::RegisterType type);

 private:
  std::string call(const std::string& helper, const std::string& arguments) {
    return helpers_.call(helper, arguments);
  }
  std::string lane(nest::Register vector, int64_t number) const;
  std::string operate(const nest::Operation& operation);
  std::string cast(const std::string& value, ScalarType from, ScalarType to);
  std::string read(int buffer, const std::string& type, const Affine& address);
  std::string widen(const std::string& stored, ScalarType type);
  std::string narrow(const std::string& value, ScalarType type);
  std::string unpack(const nest::Operation& operation);
  std::string pack(const nest::Operation& operation);

  const nest::Nest& nest_;
  const nest::Phase& phase_;
  const Dialect& dialect_;
  Helpers& helpers_;
};

}  // namespace tuneyard::gpu
