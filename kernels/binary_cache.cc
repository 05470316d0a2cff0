#include "kernels/binary_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "kernels/elf.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/log.h"

namespace tuneyard {

namespace {

// A file holds the product, how much it spills, and a digest. Loaders trust it blindly, and never
// reach the last two.
CachedBinary describe(const Path& path, std::string_view sealed) {
  CachedBinary binary{{.bytes = path}};
  const size_t size = sealed.size() - kDigestLength - sizeof binary.spilled_bytes;
  std::memcpy(&binary.spilled_bytes, sealed.data() + size, sizeof binary.spilled_bytes);
  binary.fingerprint = fingerprint_of(sealed.substr(0, size));
  binary.digest = sealed.substr(sealed.size() - kDigestLength);
  return binary;
}

}  // namespace

Path CachedBinary::path() const {
  if (outcome != Outcome::Done) throw Error("{}", bytes);
  return bytes;
}

BinaryCache::BinaryCache(const Path& folder) : folder_(std::filesystem::absolute(folder)) {
  if (!is_writable_folder(folder_)) spare_.emplace();
}

CachedBinary BinaryCache::get(const Toolchain& toolchain, const std::string& source, double seconds,
                              const std::stop_token& stop) const {
  const std::string name = digest(toolchain.recipe() + source) + ".bin";
  if (const auto bytes = try_read_file(folder_ / name)) {
    if (bytes->size() > kDigestLength + sizeof(int64_t) && is_sealed(*bytes)) {
      utimensat(AT_FDCWD, (folder_ / name).c_str(), nullptr, 0);
      return describe(folder_ / name, *bytes);
    }
    log(LogLevel::Warning, "{} is damaged; compiling it again", (folder_ / name).string());
  }
  Compiled compiled = toolchain.compile(source, Toolchain::Output::Binary, seconds, stop);
  if (compiled.outcome != Compiled::Outcome::Done) return {std::move(compiled)};
  compiled.bytes.append(reinterpret_cast<const char*>(&compiled.spilled_bytes), sizeof(int64_t));
  const std::string sealed = seal(std::move(compiled.bytes));
  const Path path = (spare_ ? spare_->path() : folder_) / name;
  make_folder(path.parent_path());
  replace_file(path, {sealed});
  return describe(path, sealed);
}

}  // namespace tuneyard
