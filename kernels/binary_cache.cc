#include "kernels/binary_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "kernels/elf.h"
#include "support/error.h"
#include "support/fork.h"
#include "support/hash.h"
#include "support/log.h"

namespace tuneyard {

namespace {

constexpr size_t kTrailerBytes = sizeof(int64_t) + kDigestLength;

std::string cached_name(const Toolchain& toolchain, const std::string& source) {
  return digest(toolchain.recipe_for(source) + source) + ".bin";
}

std::shared_ptr<const TemporaryFolder> shared_spare_folder() {
  struct Spare {
    std::mutex mutex;
    std::weak_ptr<const TemporaryFolder> folder;
  };
  auto& spare = of_this_process<Spare>();
  const std::lock_guard lock(spare.mutex);
  std::shared_ptr<const TemporaryFolder> folder = spare.folder.lock();
  if (!folder) spare.folder = folder = std::make_shared<const TemporaryFolder>();
  return folder;
}

// A file holds the product, how much it spills, and a digest. Loaders trust it blindly, and never
// reach the last two.
CachedBinary describe(const Path& path, std::string_view sealed) {
  CachedBinary binary{{.bytes = path}};
  const size_t size = sealed.size() - kTrailerBytes;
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

std::string CachedBinary::product() const {
  std::string sealed = read_file(path(), INT32_MAX);
  if (sealed.size() <= kTrailerBytes || !is_sealed(sealed)) throw Error("{} is damaged", bytes);
  sealed.resize(sealed.size() - kTrailerBytes);
  return sealed;
}

BinaryCache::BinaryCache(const Path& folder) : folder_(std::filesystem::absolute(folder)) {
  if (!is_writable_folder(folder_)) spare_ = shared_spare_folder();
}

CachedBinary BinaryCache::get(const Toolchain& toolchain, const std::string& source, double seconds,
                              const std::stop_token& stop) const {
  if (auto found = find(toolchain, source)) return std::move(*found);
  Compiled compiled = toolchain.compile(source, Toolchain::Output::Binary, seconds, stop);
  if (compiled.outcome != Compiled::Outcome::Done) return {std::move(compiled)};
  return put(toolchain, source, std::move(compiled));
}

std::optional<CachedBinary> BinaryCache::find(const Toolchain& toolchain,
                                              const std::string& source) const {
  const std::string name = cached_name(toolchain, source);
  const Path path = (spare_ && exists(spare_->path() / name) ? spare_->path() : folder_) / name;
  const auto bytes = try_read_file(path);
  if (!bytes) return std::nullopt;
  if (bytes->size() <= kTrailerBytes || !is_sealed(*bytes)) {
    log(LogLevel::Warning, "{} is damaged; compiling it again", path.string());
    return std::nullopt;
  }
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return describe(path, *bytes);
}

CachedBinary BinaryCache::put(const Toolchain& toolchain, const std::string& source,
                              Compiled compiled) const {
  compiled.bytes.append(reinterpret_cast<const char*>(&compiled.spilled_bytes), sizeof(int64_t));
  const std::string sealed = seal(std::move(compiled.bytes));
  const Path path = (spare_ ? spare_->path() : folder_) / cached_name(toolchain, source);
  if (try_read_file(path) == sealed) return describe(path, sealed);
  make_folder(path.parent_path());
  replace_file(path, {sealed});
  return describe(path, sealed);
}

}  // namespace tuneyard
