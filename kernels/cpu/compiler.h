// The system's C compiler.
#pragma once

#include <string>
#include <vector>

#include "kernels/cpu/target.h"
#include "kernels/toolchain.h"

namespace tuneyard::cpu {

/// The flags that generated code relies on, besides those for the kind of output.
std::vector<std::string> compiler_flags(const Isa& isa);

class Compiler final : public Toolchain {
 public:
  /// TUNEYARD_CC, else the first of cc, gcc and clang that runs. Throws Error with the remedy.
  /// `notes` is as for `find_toolchain`.
  explicit Compiler(const Isa& isa, const Path& notes = {});

  std::string identity() const override { return identity_; }
  std::string recipe() const override;
  Compiled compile(const std::string& source, Output output, double seconds,
                   const std::stop_token& stop) const override;
  std::unique_ptr<Toolchain> for_template(const templates::Template& bound,
                                          const Confinement* confinement) const override;
  void add_own_files(Confinement& confinement) const override;

 private:
  Isa isa_;
  std::string program_;
  std::string identity_;
  std::vector<std::string> flags_;
};

}  // namespace tuneyard::cpu
