// A user's own CUDA, HIP or C with tunable parameters. A reader states one, from TOML or T1, and
// binding.h fits it to its sizes. docs/templates.md says what the parts mean.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/analysis.h"
#include "ir/template/formula.h"
#include "ir/tolerance.h"

namespace tuneyard::templates {

/// The `Workload::kind` of one that is stated in T1, and not in TOML.
inline constexpr const char* kT1Kind = "t1";

/// A value for each parameter.
using Configuration = std::vector<Value>;

struct TuningParameter {
  std::string name;
  Formula stated;  ///< Gives the values.
  std::optional<Value> usual;
  // Once bound.
  std::vector<Value> values;  ///< Numbers ascend.
  Value preferred;            ///< The usual one, else the first that was stated.
};

/// What an array holds. With neither a formula nor a file, nothing has been said.
struct Contents {
  std::optional<Formula> formula;  ///< Of `i`, the number of the element.
  std::string file;
  bool is_raw = false;  ///< The file has only the elements, and is not .npy.

  bool is_stated() const { return formula || !file.empty(); }
};

struct Argument {
  enum class Access : uint8_t { In, Out, InOut, Scratch };
  /// A symbol is a variable of a GPU's module that has the argument's name.
  enum class Passing : uint8_t { Parameter, Symbol, Both };

  std::string name;
  std::string origin;
  ScalarType type = ScalarType::Float32;
  std::optional<std::vector<Formula>> shape;  ///< Nothing for a scalar, which is passed by value.
  Access access = Access::In;
  Passing passing = Passing::Parameter;
  std::string values;  ///< The range of made-up ones.
  Contents start;
  Contents expected;
  StatedTolerance tolerance;
  bool is_checked = false;  ///< Against the reference.
  int tensor = 0;           ///< Once bound, its place in `Analysis::kernel`.

  /// Whether what it holds before a call matters.
  bool is_read() const { return access == Access::In || access == Access::InOut; }
};

struct Launch {
  std::array<Formula, 3> grid;
  std::array<Formula, 3> block;
  Formula shared_bytes;
};

/// A reference in the kernel language.
struct Def {
  std::string file;  ///< Or else the workload has the text from the start.
  std::string origin;
  Workload workload;
  // Once bound.
  Kernel kernel;
  std::string structure;
  std::vector<int> arguments;  ///< For each of the kernel's inputs and outputs.
};

struct Template {
  std::string name;  ///< Of its file, for messages.
  std::string source;
  std::string entry;
  std::vector<std::string> backends;
  std::vector<std::string> includes;                      ///< Files and folders.
  std::map<std::string, std::vector<std::string>> flags;  ///< By back end.
  double call_seconds = 5;

  std::map<std::string, int64_t> sizes;
  std::map<std::string, Value> constants;  ///< Beside the sizes.
  std::vector<TuningParameter> parameters;
  bool insists_on_defaults = true;  ///< Or else those that are illegal are passed over.
  std::vector<Formula> constraints;
  std::vector<std::pair<std::string, Formula>> defines;
  std::optional<Launch> launch;
  /// As Kernel Tuner does: `block_size_x`, `grid_size_x` and so on, unless they are parameters.
  bool defines_launch = false;
  std::vector<Argument> arguments;

  // With neither of these, the reference is what the arguments expect.
  std::optional<Def> def;
  std::optional<std::map<std::string, Value>> trusted;  ///< Over the default configuration.

  // The budget of a `tune` that names none; 0 for no limit of that kind.
  int64_t trials = 0;
  double seconds = 0;
  std::vector<std::string> warnings;

  std::map<std::string, Attachment> files;  ///< Once bound.

  /// Those of `files` that are not code.
  std::vector<std::string> data_files() const;
};

/// As it is stated. Throws InputError.
Template read_template(const Workload& workload);

/// How `Workload::files` names the file at `path` from the template's folder.
std::string attachment_name(const std::string& path);

// The readers that `read_template` chooses between.

/// The Auto-Tuning Association's T1 input format, with the keys that Kernel Tuner adds to it.
/// Throws InputError, naming the key and what is not supported.
Template read_t1(const Source& source);

/// Tuneyard's own format. Throws InputError, with the line.
Template read_toml(const Source& source);

}  // namespace tuneyard::templates
