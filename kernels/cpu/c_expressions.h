// A nest's operations and stores as C.
#pragma once

#include <string>

#include "kernels/cpu/c_library.h"

namespace tuneyard::cpu {

class CExpressions {
 public:
  CExpressions(const nest::Nest& nest, const Isa& isa, CLibrary& library)
      : nest_(nest), isa_(isa), library_(library) {}

  std::string operation(const nest::Operation& operation);
  std::string store(const nest::Store& store);

 private:
  std::string operate(const nest::Operation& operation);
  std::string cast(const std::string& value, nest::RegisterType from, ScalarType to);
  std::string load(const nest::Operation& operation);
  std::string call(const std::string& helper, nest::RegisterType type,
                   const std::string& arguments);

  const nest::Nest& nest_;
  const Isa& isa_;
  CLibrary& library_;
};

}  // namespace tuneyard::cpu
