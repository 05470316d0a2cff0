#include "kernels/binary_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {

BinaryCache::BinaryCache(const Path& folder, cpu::Compiler compiler)
    : folder_(std::filesystem::absolute(folder)), compiler_(std::move(compiler)) {
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  if (access(folder_.c_str(), W_OK) != 0) spare_.emplace();
}

cpu::Compiled BinaryCache::get(const std::string& source, const cpu::Isa& isa, double seconds,
                               const std::stop_token& stop) const {
  const std::string name =
      digest(compiler_.identity() + join(cpu::compiler_flags(isa)) + source) + ".so";
  // The loader trusts a file blindly, so each ends in a digest, which the loader never reaches.
  if (const auto bytes = try_read_file(folder_ / name)) {
    if (is_sealed(*bytes)) {
      utimensat(AT_FDCWD, (folder_ / name).c_str(), nullptr, 0);
      return {.bytes = folder_ / name};
    }
    log(LogLevel::Warning, "{} is damaged; compiling it again", (folder_ / name).string());
  }
  cpu::Compiled compiled =
      compiler_.compile(source, isa, cpu::Compiler::Output::Library, seconds, stop);
  if (compiled.outcome != cpu::Compiled::Outcome::Done) return compiled;
  const Path path = (spare_ ? spare_->path() : folder_) / name;
  make_folder(path.parent_path());
  replace_file(path, {seal(std::move(compiled.bytes))});
  return {.bytes = path};
}

void BinaryCache::trim(int64_t bytes) const {
  namespace fs = std::filesystem;
  std::error_code error;  // Another process may be trimming too.
  std::vector<std::pair<fs::file_time_type, Path>> files;
  for (fs::directory_iterator each(folder_, error); each != fs::directory_iterator();
       each.increment(error)) {
    files.emplace_back(each->last_write_time(error), each->path());
  }
  std::ranges::sort(files, std::greater<>());
  for (const auto& [used, path] : files) {
    const auto size = fs::file_size(path, error);
    if (!error) bytes -= static_cast<int64_t>(size);
    if (bytes < 0) fs::remove(path, error);
  }
}

}  // namespace tuneyard
