#include "tools/conformance/manifest.h"

#include <toml++/toml.h>

#include "ir/limits.h"
#include "support/error.h"

namespace tuneyard::conformance {
namespace {

NamedWorkload read_entry(const toml::node_view<const toml::node>& entry, const Path& folder) {
  const std::string file = entry["file"].value_or("");
  NamedWorkload named{
      entry["name"].value_or(file),
      {{file, read_text_file(folder / file, kMaxSourceBytes)}, entry["entry"].value_or("")}};
  if (const toml::table* sizes = entry["sizes"].as_table()) {
    for (const auto& [name, size] : *sizes)
      named.workload.sizes[std::string(name)] = size.value_or(int64_t{0});
  }
  if (const toml::table* values = entry["values"].as_table()) {
    for (const auto& [name, range] : *values)
      named.workload.values[std::string(name)] = range.value_or("");
  }
  return named;
}

}  // namespace

std::vector<NamedWorkload> read_manifest(const Path& path) {
  try {
    const toml::table manifest = toml::parse(read_text_file(path, kMaxSourceBytes));
    const toml::array* entries = manifest["workload"].as_array();
    if (entries == nullptr) throw InputError("{} has no [[workload]]", path.string());
    std::vector<NamedWorkload> all;
    for (const toml::node& entry : *entries)
      all.push_back(read_entry(toml::node_view(entry), path.parent_path()));
    return all;
  } catch (const toml::parse_error& error) {
    throw InputError("{}, line {}: {}", path.string(), error.source().begin.line,
                     error.description());
  }
}

}  // namespace tuneyard::conformance
