// The system's C compiler, run as a child process.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "kernels/cpu/target.h"

namespace tuneyard::cpu {

/// The flags that generated code relies on, besides those for the kind of output.
std::vector<std::string> compiler_flags(const Isa& isa);

struct Compiled {
  enum class Outcome { Done, Refused, Late };

  Outcome outcome = Outcome::Done;
  std::string bytes;  ///< The product, or what the compiler said.
};

/// Safe from several threads.
class Compiler {
 public:
  enum class Output { Library, Assembly };

  /// TUNEYARD_CC, else the first of cc, gcc and clang that runs. Throws Error with the remedy.
  static Compiler find();
  /// Throws Error if `program` does not run.
  explicit Compiler(std::string program);

  /// Its name and version, such as "gcc 12.2.0".
  const std::string& identity() const { return identity_; }

  /// A stop counts as lateness.
  Compiled compile(const std::string& source, const Isa& isa, Output output, double seconds,
                   const std::stop_token& stop = {}) const;

 private:
  std::string program_;
  std::string identity_;
};

inline constexpr double kCompileSeconds = 120;

}  // namespace tuneyard::cpu
