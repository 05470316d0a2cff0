// What turns generated source into a binary for one class of hardware.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "support/confinement.h"
#include "support/files.h"
#include "support/process.h"
#include "tunable/builder.h"

namespace tuneyard {

namespace templates {
struct Template;
class SourceTree;
}  // namespace templates

struct Compiled {
  enum class Outcome { Done, Refused, Late };

  Outcome outcome = Outcome::Done;
  std::string bytes;          ///< The product, or what the compiler said.
  int64_t spilled_bytes = 0;  ///< Of a GPU thread's registers, to memory.
};

/// Compiles in a child process, and needs no device. Safe from several threads.
class Toolchain {
 public:
  enum class Output { Binary, Assembly };

  virtual ~Toolchain() = default;

  /// Its name and version, such as "gcc 12.2.0" or "nvrtc 13.0".
  virtual std::string identity() const = 0;
  /// All that decides its product, apart from the source.
  virtual std::string recipe() const = 0;
  /// The same, for a toolchain that hands some sources to another compiler.
  virtual std::string recipe_for(const std::string& /*source*/) const { return recipe(); }
  /// A stop counts as lateness.
  virtual Compiled compile(const std::string& source, Output output,
                           double seconds = kCompileSeconds,
                           const std::stop_token& stop = {}) const = 0;
  /// The same compiler for a template's source, with its flags, and with the headers as they are
  /// now. It runs in `confinement` if there is one, which must outlive it. Throws InputError.
  virtual std::unique_ptr<Toolchain> for_template(
      const templates::Template& bound, const Confinement* confinement = nullptr) const = 0;
  /// A digest of the headers that its template takes from this machine; empty for none.
  const std::string& headers() const { return headers_; }
  /// Makes what it needs to run readable.
  virtual void add_own_files(Confinement& confinement) const = 0;

 protected:
  /// Runs the command that `command_for` gives for a file with `source` and one for the product.
  /// `said` gets what it printed.
  Compiled run(const std::string& source, const std::string& file_name,
               const std::function<Command(const Path&, const Path&)>& command_for, double seconds,
               const std::stop_token& stop, std::string* said = nullptr) const;
  /// The part of `recipe` that comes from a template.
  std::string template_recipe() const;

  // Empty for generated code.
  std::shared_ptr<const templates::SourceTree> source_tree_;
  std::string headers_;
  const Confinement* confinement_ = nullptr;
};

/// `program` is the tuneyard executable, in which a GPU's compiler runs. Throws Error with the
/// remedy. What it learns of a compiler is kept in the folder `notes`, if one is named, to be
/// quicker the next time.
std::unique_ptr<Toolchain> find_toolchain(const HardwareClass& hardware, const std::string& program,
                                          const Path& notes = {});

}  // namespace tuneyard
