#include "ir/template/template.h"

#include <algorithm>

#include "support/files.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

/// A relative folder after -I is the user's own, so its headers have to travel and be in the key.
void take_includes(std::vector<std::string>& flags, std::vector<std::string>& includes) {
  std::vector<std::string> others;
  for (size_t i = 0; i < flags.size(); ++i) {
    std::string flag = flags[i];
    if (flag == "-I" && i + 1 < flags.size()) flag += flags[++i];
    const std::string folder(flag.starts_with("-I") ? trim(flag).substr(2) : "");
    if (trim(folder).empty() || trim(folder).starts_with('/')) {
      others.push_back(std::move(flag));
    } else if (std::string name = attachment_name(std::string(trim(folder)));
               std::ranges::count(includes, name) == 0) {
      includes.push_back(std::move(name));
    }
  }
  flags = std::move(others);
}

}  // namespace

std::vector<std::string> Template::data_files() const {
  std::vector<std::string> names;
  if (def) names.push_back(def->file);
  for (const Argument& argument : arguments)
    names.insert(names.end(), {argument.start.file, argument.expected.file});
  std::erase(names, "");
  return names;
}

Template read_template(const Workload& workload) {
  Template stated = (workload.kind == kT1Kind ? read_t1 : read_toml)(workload.source);
  for (auto& [backend, flags] : stated.flags) take_includes(flags, stated.includes);
  return stated;
}

std::string attachment_name(const std::string& path) {
  const Path normal = Path(path).lexically_normal();
  return normal.has_filename() || !normal.has_relative_path() ? normal : normal.parent_path();
}

}  // namespace tuneyard::templates
