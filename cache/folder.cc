#include "cache/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

Path usual_place() {
  if (const auto named = environment("TUNEYARD_CACHE")) return *named;
  if (const auto xdg = environment("XDG_CACHE_HOME"); xdg && xdg->starts_with('/'))
    return Path(*xdg) / "tuneyard";
  if (const auto home = environment("HOME")) return Path(*home) / ".cache/tuneyard";
  throw InputError("HOME is not set, so name a cache folder with --cache or TUNEYARD_CACHE");
}

}  // namespace

CacheFolder::CacheFolder(const std::string& path)
    : path_(std::filesystem::absolute(path.empty() ? usual_place() : Path(path))) {
  std::error_code ignored;
  if (std::filesystem::exists(path_, ignored) && !std::filesystem::is_directory(path_, ignored)) {
    throw InputError("the cache {} is not a folder", path_.string());
  }
}

RunFolder::RunFolder(const CacheFolder& cache) : path_(cache.path() / "run") {
  make_folder(cache.path());
  struct stat status{};
  if (mkdir(path_.c_str(), S_IRWXU) == 0 || errno == EEXIST) {
    folder_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }
  if (!folder_ || fstat(folder_.get(), &status) != 0) {
    throw Error("cannot write to the cache {}: {}; name another with --cache",
                cache.path().string(), system_message(errno));
  }
  if (status.st_uid != geteuid()) {
    throw Error("{} belongs to another user; to share a cache, run 'tuneyard coordinator' on it",
                path_.string());
  }
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) fchmod(folder_.get(), status.st_mode & S_IRWXU);
}

std::string RunFolder::address() const {
  const std::string socket = path_ / "socket";
  if (socket.size() < sizeof(sockaddr_un::sun_path)) return "ipc://" + socket;
  return fmt::format("ipc:///proc/self/fd/{}/socket", folder_.get());
}

}  // namespace tuneyard
