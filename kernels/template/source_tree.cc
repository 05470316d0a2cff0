#include "kernels/template/source_tree.h"

#include <algorithm>

#include "support/hash.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

/// Where a file of the submitter's goes. The template's own folder is deep enough for names that
/// lead up from it.
std::string place_of(const std::string& name, const Path& home) {
  const Path path = Path(name).lexically_normal();
  return (path.is_absolute() ? "absolute" / path.relative_path() : home / path).lexically_normal();
}

}  // namespace

SourceTree::SourceTree(const Template& bound, const std::string& backend,
                       std::map<std::string, std::string> stand_ins) {
  constexpr int kMostLevelsUp = 32;
  std::vector<std::string> folders{Path(bound.source).parent_path()};
  for (const std::string& each : bound.includes)
    folders.push_back(bound.files.contains(each) ? Path(each).parent_path().string() : each);
  std::vector<std::string> names = folders;
  for (const auto& [name, file] : bound.files) names.push_back(name);
  int64_t levels = 0;
  for (const std::string& name : names) {
    const Path path = Path(name).lexically_normal();
    levels = std::max<int64_t>(levels, std::count(path.begin(), path.end(), Path("..")));
    if (levels > kMostLevelsUp) throw InputError("{} is too far from {}", name, bound.name);
  }
  Path home = "template";
  for (; levels > 0; --levels) home /= "_";

  const std::vector<std::string> data = bound.data_files();
  for (const auto& [name, file] : bound.files) {
    if (std::ranges::count(data, name) == 0) files_[place_of(name, home)] = file.bytes;
  }
  for (const std::string& folder : folders) search_path_.push_back(place_of(folder, home));
  for (auto& [name, text] : stand_ins) files_["stand-ins/" + name] = std::move(text);
  if (!stand_ins.empty()) search_path_.emplace_back("stand-ins");
  if (bound.flags.contains(backend)) flags_ = bound.flags.at(backend);

  // Each part has a fixed length, so that no template can pass for another's in the binary cache.
  std::string all;
  for (const std::vector<std::string>* list : {&flags_, &search_path_}) {
    for (const std::string& each : *list) all += digest(each);
    all += '\n';
  }
  for (const auto& [name, text] : files_) all += digest(name) + digest(text);
  identity_ = digest(all);
}

std::vector<std::string> SourceTree::lay_out(const Path& folder) const {
  for (const auto& [name, text] : files_) {
    make_folder((folder / name).parent_path());
    replace_file(folder / name, {text});
  }
  std::vector<std::string> flags;
  for (const std::string& each : search_path_) {
    make_folder(folder / each);
    flags.push_back("-I" + (folder / each).string());
  }
  return flags;
}

}  // namespace tuneyard::templates
