// A workload as a user states it, and what caches know it by. Only its kind knows what it means.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/source.h"

namespace tuneyard {

/// A file that a workload's source names.
struct Attachment {
  std::string bytes;
  // Set instead for one that is too large to send, which workers read for themselves.
  std::string path;
  std::string digest;

  bool operator==(const Attachment&) const = default;
};

/// That of a file whose ending no kind claims, and of an exported workload that names none.
inline constexpr const char* kDefaultKind = "kernel";

/// Cheap to send: workers make the inputs from a seed, unless it has files for them.
struct Workload {
  Source source;
  std::string entry;  ///< May be empty if the source has only one.
  std::map<std::string, int64_t> sizes;
  std::map<std::string, std::string> scalars;  ///< As in "2"; for a graph, its config.
  std::map<std::string, std::string> values;   ///< Ranges to draw inputs from, as in "0:1000".
  /// Of inputs that are not dense and row-major.
  std::map<std::string, std::vector<int64_t>> strides;
  std::string kind = kDefaultKind;
  std::map<std::string, Attachment> files;  ///< By their paths from the source's folder.
  bool is_imported = false;                 ///< It came from another cache, so it may be anyone's.

  bool operator==(const Workload&) const = default;
};

/// What a structure leaves out, as text, by position of the inputs.
struct Signature {
  std::string types;
  std::string shapes;
  std::string strides;  ///< Empty if every input is dense and row-major.
  std::string scalars;  ///< Those that the code is specialised on.

  bool operator==(const Signature&) const = default;
};

/// What checking a workload has found. The structure and the signature are apart so that a miss can
/// say which differs. Both are stored in caches: a change to what they are for an existing workload
/// needs a migration.
struct Summary {
  std::string name;       ///< For messages only.
  std::string structure;  ///< A digest of what it computes, whatever its names and sizes.
  Signature signature;
  std::vector<std::string> warnings;
};

/// The arithmetic and the traffic of one call, to quote rates with.
struct Work {
  double operations = 0;  ///< On floats; a call counts as one.
  double bytes = 0;       ///< Of the outputs, and of the inputs as far as they can be read.
};

}  // namespace tuneyard
