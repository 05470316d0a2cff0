// What a template's source is compiled with, besides its own text.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/template/template.h"
#include "support/files.h"

namespace tuneyard::templates {

class SourceTree {
 public:
  /// `stand_ins` are headers, by name, to be found after the template's own. Throws InputError for
  /// a file whose name could lead out of a compiler's folder.
  SourceTree(const Template& bound, const std::string& backend,
             std::map<std::string, std::string> stand_ins = {});

  /// A digest of all of it.
  const std::string& identity() const { return identity_; }
  const std::vector<std::string>& flags() const { return flags_; }

  /// Writes the files somewhere in `folder`, and returns the flags that find them.
  std::vector<std::string> lay_out(const Path& folder) const;

 private:
  std::map<std::string, std::string> files_;
  std::vector<std::string> search_path_;
  std::vector<std::string> flags_;
  std::string identity_;
};

}  // namespace tuneyard::templates
