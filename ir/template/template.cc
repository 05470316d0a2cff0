#include "ir/template/template.h"

#include "ir/template/t1_reader.h"
#include "ir/template/toml_template.h"
#include "support/files.h"

namespace tuneyard::templates {

std::vector<std::string> Template::data_files() const {
  std::vector<std::string> names;
  if (def) names.push_back(def->file);
  for (const Argument& argument : arguments)
    names.insert(names.end(), {argument.start.file, argument.expected.file});
  std::erase(names, "");
  return names;
}

Template read_template(const Workload& workload) {
  return workload.format == Workload::Format::T1 ? read_t1(workload.source)
                                                 : read_toml(workload.source);
}

std::string attachment_name(const std::string& path) {
  const Path normal = Path(path).lexically_normal();
  return normal.has_filename() || !normal.has_relative_path() ? normal : normal.parent_path();
}

}  // namespace tuneyard::templates
