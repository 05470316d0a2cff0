// Finds the files that have to travel with a template.

#include <algorithm>

#include "ir/limits.h"
#include "kinds/template/template_tunable.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using templates::attachment_name;

struct Inclusion {
  std::string name;
  bool is_quoted = false;
};

/// Whatever conditions they stand under, since those may depend on the parameters.
std::vector<Inclusion> inclusions_in(const std::string& code) {
  std::vector<Inclusion> found;
  for (const std::string& line : split(code, '\n')) {
    std::string_view rest = line;
    if (!rest.starts_with('#')) continue;
    rest = trim(rest.substr(1));
    constexpr std::string_view kWord = "include";
    if (!rest.starts_with(kWord)) continue;
    rest = trim(rest.substr(kWord.size()));
    const size_t end = rest.find_first_of("\">", 1);
    if (end != std::string_view::npos && (rest[0] == '"' || rest[0] == '<'))
      found.push_back({std::string(rest.substr(1, end - 1)), rest[0] == '"'});
  }
  return found;
}

class AttachmentCollector {
 public:
  AttachmentCollector(const Path& path, Workload& workload)
      : stated_(templates::read_template(workload)),
        folder_(path.parent_path()),
        is_t1_(workload.kind == templates::kT1Kind),
        files_(workload.files) {}

  void run() {
    std::vector<std::string> code{stated_.source};
    // Kernel Tuner also looks for a T1 file's kernel from the folder above.
    if (!is_file(stated_.source) && is_file("../" + stated_.source) && is_t1_) folder_ /= "..";
    for (const std::string& each : stated_.includes) {
      std::error_code ignored;
      const bool is_folder = std::filesystem::is_directory(folder_ / each, ignored);
      search_path_.push_back(is_folder ? Path(each) : Path(each).parent_path());
      if (!is_folder) code.push_back(each);
    }
    search_path_.insert(search_path_.begin(), Path(stated_.source).parent_path());
    while (!code.empty()) {
      const std::string name = std::move(code.back());
      code.pop_back();
      if (!files_.contains(name)) add_included_by(name, add_text(name), code);
    }
    if (stated_.def && !stated_.def->file.empty()) add_text(stated_.def->file);
    for (const std::string& name : stated_.data_files()) {
      if (!files_.contains(name)) add_data(name);
    }
  }

 private:
  bool is_file(const std::string& name) const {
    std::error_code ignored;
    return std::filesystem::is_regular_file(folder_ / name, ignored);
  }

  const std::string& add_text(const std::string& name) {
    std::string text = with_plain_line_ends(read_text_file(folder_ / name, kMaxAttachedBytes));
    room_ -= std::ssize(text);
    if (room_ < 0) {
      throw InputError(
          "{}: with {}, its code takes more than {}; install a library's headers on the workers, "
          "in a folder that is --readable, and name it with -I in 'flags'",
          stated_.name, name, format_bytes(kMaxAttachedBytes));
    }
    return files_[name].bytes = std::move(text);
  }

  /// What is found nowhere is left to the worker's compiler.
  void add_included_by(const std::string& name, const std::string& text,
                       std::vector<std::string>& code) const {
    for (const Inclusion& inclusion : inclusions_in(text)) {
      if (Path(inclusion.name).is_absolute()) continue;
      std::vector<Path> places = search_path_;
      if (inclusion.is_quoted) places.insert(places.begin(), Path(name).parent_path());
      for (const Path& place : places) {
        const std::string candidate = attachment_name(place / inclusion.name);
        if (!is_file(candidate)) continue;
        code.push_back(candidate);
        break;
      }
    }
  }

  void add_data(const std::string& name) {
    const Path path = folder_ / name;
    std::string bytes = read_file(path, kMaxTensorBytes);
    if (std::ssize(bytes) > room_) {
      files_[name] = {"", std::filesystem::absolute(path), digest(bytes)};
      return;
    }
    room_ -= std::ssize(bytes);
    files_[name].bytes = std::move(bytes);
  }

  templates::Template stated_;
  Path folder_;
  bool is_t1_;
  std::map<std::string, Attachment>& files_;
  std::vector<Path> search_path_;
  int64_t room_ = kMaxAttachedBytes;
};

}  // namespace

void read_with_attachments(const Path& path, Workload& workload) {
  workload.source.text = read_text_file(path, kMaxSourceBytes);
  AttachmentCollector(path, workload).run();
}

}  // namespace tuneyard
