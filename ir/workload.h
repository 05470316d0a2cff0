// A workload as a user states it, and the way from there to a kernel.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/canonical.h"
#include "ir/kernel.h"
#include "ir/resolve.h"
#include "ir/source.h"

namespace tuneyard {

namespace templates {
struct Template;
}  // namespace templates
namespace graph {
struct Graph;
}  // namespace graph

/// A file that a template names.
struct Attachment {
  std::string bytes;
  // Set instead for one that is too large to send, which workers read for themselves.
  std::string path;
  std::string digest;

  bool operator==(const Attachment&) const = default;
};

/// Cheap to send: workers make the inputs from a seed, unless a template has files for them.
struct Workload {
  /// Of the source. Numbered as in common.capnp.
  enum class Format : uint8_t { Kernel, Template, T1, Graph };

  Source source;
  std::string entry;  ///< May be empty if the source has one def.
  std::map<std::string, int64_t> sizes;
  std::map<std::string, std::string> scalars;  ///< As in "2"; for a graph, its directions.
  std::map<std::string, std::string> values;   ///< Ranges to draw inputs from, as in "0:1000".
  std::map<std::string, Shape> strides;        ///< Of inputs that are not dense and row-major.
  Format format = Format::Kernel;
  std::map<std::string, Attachment> files;  ///< By their paths from the template's folder.
  bool is_imported = false;                 ///< It came from another cache, so it may be anyone's.

  bool is_template() const { return format == Format::Template || format == Format::T1; }
  bool is_graph() const { return format == Format::Graph; }
  /// Whether it can make a worker do more than run generated code.
  bool is_users_code() const { return format != Format::Kernel; }
  bool operator==(const Workload&) const = default;
};

/// The back ends that a workload can run on.
struct Backends {
  std::vector<std::string> names;  ///< None for all.

  bool has(const std::string& name) const {
    return names.empty() || std::ranges::count(names, name) > 0;
  }
};

struct Analysis {
  /// For a template it has no statements, and its tensors are the arguments. For a graph it has
  /// only a name.
  Kernel kernel;
  std::string structure;  ///< See `structure_hash`.
  Signature signature;
  std::vector<std::string> warnings;
  std::shared_ptr<const templates::Template> user_template;  ///< Null unless it is one.
  std::shared_ptr<const graph::Graph> graph;                 ///< Likewise, and simplified.

  Backends backends() const;
  /// Nothing, for a template that has no def to say.
  Work work() const;
};

/// Parses, checks and specialises. Throws InputError.
Analysis analyse(const Workload& workload);

/// Reads the value that a user gave for a scalar, or as an end of a range. Throws InputError.
Scalar parse_scalar(const std::string& text, const TensorInfo& input);

/// The sizes that follow from the shapes of `def`'s inputs. Throws InputError if they disagree.
std::map<std::string, int64_t> sizes_from_shapes(const ResolvedDef& def,
                                                 const std::vector<Shape>& shapes);

}  // namespace tuneyard
