#include "runtime/formats/winners_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

namespace fs = std::filesystem;

/// Makes it if need be. The lock is on the file that has the name now, since writers replace it.
Descriptor locked(const Path& file) {
  while (true) {
    Descriptor held(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!held) throw InputError("cannot write {}: {}", file.string(), system_message(errno));
    // A file system that has no locks is still safe for one writer.
    if (flock(held.get(), LOCK_EX) != 0 && errno == EINTR) continue;
    struct stat ours{};
    struct stat named{};
    if (fstat(held.get(), &ours) != 0 ||
        (stat(file.c_str(), &named) == 0 && named.st_ino == ours.st_ino))
      return held;
  }
}

}  // namespace

Export read_winners_file(const Path& file) {
  std::error_code ignored;
  const fs::file_type type = fs::status(file, ignored).type();
  if (type == fs::file_type::not_found) return {};
  if (type != fs::file_type::regular && type != fs::file_type::none)
    throw InputError("{} is not a plain file", file.string());
  const std::string text = read_text_file(file, kLongestExport);
  if (trim(text).empty()) return {};
  if (text.find(kExportKind) == std::string::npos) {
    throw InputError(
        "{} is not a file of Tuneyard's winners. Those of Tensor Comprehensions cannot be read; "
        "tune again into a new file",
        file.string());
  }
  return parse_export(text, file.string());
}

void prepare_winners_file(const Path& file) {
  read_winners_file(file);
  locked(file);
  const Path folder = fs::canonical(file).parent_path();
  if (access(folder.c_str(), W_OK) != 0)
    throw InputError("cannot write in {}: {}", folder.string(), system_message(errno));
}

void add_to_winners_file(const Path& file, const Export& more) {
  const Descriptor lock = locked(file);
  Export contents = read_winners_file(file);
  for (const WinnerRecord& record : more.winners) {
    std::erase_if(contents.winners, [&](const WinnerRecord& each) {
      return each.key == record.key && each.winner.options == record.winner.options;
    });
    contents.winners.push_back(record);
  }
  contents.workloads.insert(more.workloads.begin(), more.workloads.end());
  const Path real = fs::canonical(file);
  DraftFile draft(real);
  draft.write(to_text(contents));
  fs::permissions(draft.draft(), fs::status(real).permissions());
  draft.sync();
  draft.commit();
}

}  // namespace tuneyard
