// A vendor's run-time compiler, or Triton for source that was printed for that. It runs in a child
// process, since it can hang or abort.
#pragma once

#include <string>
#include <vector>

#include "kernels/gpu/vendor.h"

namespace tuneyard::gpu {

/// The command of the tuneyard executable that calls `serve_compile`.
inline constexpr const char* kCompileCommand = "compile-for-gpu";

class Compiler final : public Toolchain {
 public:
  /// Throws Error with the remedy.
  Compiler(Target target, std::string program);

  std::string identity() const override { return library_.identity; }
  std::string recipe() const override;
  std::string recipe_for(const std::string& source) const override;
  Compiled compile(const std::string& source, Output output, double seconds,
                   const std::stop_token& stop) const override;
  std::unique_ptr<Toolchain> for_template(const templates::Template& bound,
                                          const Confinement* confinement) const override;
  void add_own_files(Confinement& confinement) const override;

 private:
  /// A template's source is the vendor's, whatever it starts with.
  bool is_for_triton(const std::string& source) const;
  Command native_command(Output output, const Path& input, const Path& product) const;

  Target target_;
  std::string program_;
  CompilerLibrary library_;
  std::string stamp_;
  std::vector<std::string> flags_;
};

/// The child's side: `words` are what followed the command. Throws Error.
void serve_compile(const std::vector<std::string>& words);

}  // namespace tuneyard::gpu
