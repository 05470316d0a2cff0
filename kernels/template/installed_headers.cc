#include "kernels/template/installed_headers.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "support/hash.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

namespace fs = std::filesystem;

/// All that stands in quotes or angle brackets.
std::vector<std::string> header_names_in(std::string_view text) {
  std::vector<std::string> names;
  for (size_t at = 0; (at = text.find_first_of("\"<", at)) != std::string_view::npos; ++at) {
    const size_t end = text.find(text[at] == '<' ? '>' : '"', at + 1);
    if (end != std::string_view::npos) names.emplace_back(text.substr(at + 1, end - at - 1));
  }
  return names;
}

class HeaderScan {
 public:
  HeaderScan(const Template& bound, const HeaderSearch& search)
      : bound_(bound), search_(search), folders_(search.folders) {}

  std::string run() {
    read_flags();
    for (const TuningParameter& each : bound_.parameters) {
      for (const Value& value : each.values) read_macro(value.in_c());
    }
    for (const auto& [name, formula] : bound_.defines) read_macro(formula.text());
    const std::vector<std::string> data = bound_.data_files();
    for (const auto& [name, file] : bound_.files) {
      if (std::ranges::count(data, name) == 0) read_code(file.bytes, "");
    }
    for (const auto& [name, text] : search_.stand_ins) read_code(text, "");
    follow();
    if (has_computed_name_) take_named_folders();
    follow();
    return found_.empty() ? "" : digest(join(std::vector(found_.begin(), found_.end()), "\n"));
  }

 private:
  struct Wanted {
    std::string name;
    Path beside;  // The folder of the header that names it.

    auto operator<=>(const Wanted&) const = default;
  };

  void read_flags() {
    constexpr std::array<std::string_view, 5> kFolderFlags{"-I", "-isystem", "-iquote",
                                                           "-idirafter", "--include-path"};
    constexpr std::array<std::string_view, 5> kFileFlags{"-include", "--include", "--pre-include",
                                                         "-imacros", "@"};
    const std::vector<std::string>& flags = search_.flags;
    for (size_t i = 0; i < flags.size(); ++i) {
      const auto value_of = [&](const auto& starts) -> std::optional<std::string> {
        for (const std::string_view start : starts) {
          if (!flags[i].starts_with(start)) continue;
          if (flags[i] == start && i + 1 < flags.size()) return flags[++i];
          return std::string(trim(flags[i].substr(start.size() + (flags[i][start.size()] == '='))));
        }
        return std::nullopt;
      };
      if (const auto folder = value_of(kFolderFlags)) {
        named_folders_.emplace_back(folders_.emplace_back(*folder));
      } else if (const auto file = value_of(kFileFlags)) {
        wanted_.insert({*file});
      } else {
        read_macro(flags[i]);
      }
    }
  }

  void read_macro(std::string_view text) {
    for (std::string& name : header_names_in(text)) in_macros_.insert({std::move(name)});
  }

  void read_code(const std::string& text, const Path& folder) {
    for (const std::string& line : split(replace_all(text, "\\\n", ""), '\n')) {
      const size_t mark = line.find('#');
      if (mark == std::string::npos) continue;
      const std::string_view rest = trim(std::string_view(line).substr(mark + 1));
      const bool includes =
          rest.starts_with("include") || rest.starts_with("import") || rest.starts_with("embed");
      const bool asks = rest.find("__has_include") != std::string_view::npos;
      if (!includes && !asks && !rest.starts_with("define")) continue;
      const std::vector<std::string> names = header_names_in(rest);
      for (const std::string& name : names)
        (includes || asks ? wanted_ : in_macros_).insert({name, folder});
      has_computed_name_ = has_computed_name_ || (includes && mark == 0 && names.empty());
    }
  }

  /// Every match is taken and not only the first, since `#include_next` goes on to the others.
  void follow() {
    while (!wanted_.empty() || (has_computed_name_ && !in_macros_.empty())) {
      const Wanted next = wanted_.empty() ? in_macros_.extract(in_macros_.begin()).value()
                                          : wanted_.extract(wanted_.begin()).value();
      take(next.name, next.beside / next.name);
      if (search_.stand_ins.contains(next.name) || !searched_.insert(next.name).second) continue;
      for (const Path& folder : folders_) take(next.name, folder / next.name);
    }
  }

  /// Macros can paste a name together, so then any header that the flags lead to may be meant.
  void take_named_folders() {
    const std::set<Path> endings{".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".def"};
    for (const Path& folder : named_folders_) {
      if (!folder.is_absolute() || !is_readable(folder)) continue;
      std::error_code error;
      for (fs::recursive_directory_iterator each(
               folder, fs::directory_options::skip_permission_denied, error);
           each != fs::recursive_directory_iterator(); each.increment(error)) {
        spend(0);
        if (endings.contains(each->path().extension()))
          take(each->path().lexically_relative(folder), each->path());
      }
    }
  }

  bool is_readable(const Path& path) const {
    return search_.confinement == nullptr || search_.confinement->can_read(path);
  }

  void take(const std::string& name, const Path& path) {
    constexpr int64_t kLargestHeader = int64_t{64} << 20;
    if (!path.is_absolute()) return;
    spend(0);
    std::error_code error;
    if (!fs::is_regular_file(path, error)) return;
    const Path folder = fs::canonical(path.parent_path(), error);
    const auto [known, is_new] = digests_.try_emplace(folder / path.filename());
    // The kernel's own files claim to be empty, and reading some of them never ends.
    if (is_new && is_readable(path) && fs::file_size(path, error) > 0 &&
        access(path.c_str(), R_OK) == 0) {
      const std::string text = read_file(path, kLargestHeader);
      spend(std::ssize(text));
      known->second = digest(text);
      read_code(text, folder);
    }
    if (!known->second.empty()) found_.insert(known->second + name);
  }

  /// Anyone who may look up a winner can ask for a scan.
  void spend(int64_t bytes) {
    constexpr int64_t kBytesPerLook = 1024;
    room_ -= bytes + kBytesPerLook;
    if (room_ < 0) throw InputError("{} leads to too many of the worker's headers", bound_.name);
  }

  const Template& bound_;
  const HeaderSearch& search_;
  std::vector<Path> folders_;
  std::vector<Path> named_folders_;
  std::set<Wanted> wanted_;
  std::set<Wanted> in_macros_;
  bool has_computed_name_ = false;  // As in `#include NAME`.
  std::set<std::string> searched_;
  std::map<Path, std::string> digests_;
  std::set<std::string> found_;
  int64_t room_ = int64_t{1} << 30;
};

}  // namespace

std::string digest_of_installed_headers(const Template& bound, const HeaderSearch& search) {
  return HeaderScan(bound, search).run();
}

}  // namespace tuneyard::templates
