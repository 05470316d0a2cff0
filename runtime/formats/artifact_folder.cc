#include "runtime/formats/artifact_folder.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "ir/limits.h"
#include "protocol/job_tracker.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/json.h"

namespace tuneyard {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "manifest.json";
constexpr const char* kKind = "tuneyard artifact";
constexpr int64_t kMaxManifestBytes = int64_t{64} << 20;

Json read_manifest(const Path& folder) {
  const Path path = folder / kManifest;
  Json manifest = parse_json(read_file(path, kMaxManifestBytes), path.string());
  if (!manifest.is_object() || manifest.value("kind", Json()) != kKind)
    throw InputError("{} is not that of an artifact", path.string());
  return manifest;
}

std::string manifest_for(const Json& files) {
  return to_text({{"kind", kKind},
                  {"format", kArtifactFormat},
                  {"files", files},
                  {"seal", digest(files.dump())}});
}

void check_replaceable(const Path& folder) {
  std::error_code error;
  if (!fs::exists(folder, error)) return;
  if (!fs::is_directory(folder, error)) throw InputError("{} is not a folder", folder.string());
  const Json own = fs::exists(folder / kManifest, error)
                       ? read_manifest(folder).value("files", Json::object())
                       : Json::object();
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name != kManifest && !own.contains(name))
      throw InputError("{} has {}, which is no part of an artifact, so it will not be replaced",
                       folder.string(), name);
  }
}

/// Afterwards `draft` has what `folder` had, if anything.
void exchange(const Path& draft, const Path& folder) {
  if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) == 0) return;
  if (errno == ENOENT && std::rename(draft.c_str(), folder.c_str()) == 0) return;
  // Some file systems cannot exchange. For a moment there is then no artifact, but never a part.
  if (errno == EINVAL || errno == ENOSYS) {
    const Path aside = draft.string() + ".old";
    const bool had_one = std::rename(folder.c_str(), aside.c_str()) == 0;
    const bool is_done = std::rename(draft.c_str(), folder.c_str()) == 0;
    const int code = errno;
    if (had_one) std::rename(aside.c_str(), (is_done ? draft : folder).c_str());
    if (is_done) return;
    errno = code;
  }
  throw Error("cannot replace {}: {}", folder.string(), system_message(errno));
}

/// Gives its digest.
std::string write_in_parts(const Path& path, const ByteSource& source) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  const auto check = [&](bool is_done) {
    if (!is_done) throw Error("cannot write {}: {}", path.string(), system_message(errno));
  };
  check(file.get() >= 0);
  return digest_in_parts([&](const ByteSink& add) {
    source([&](std::string_view part) {
      check(write_all(file.get(), part));
      add(part);
    });
    check(fsync(file.get()) == 0);
  });
}

/// Gives their digest.
std::string map_weights(const Path& path, ArtifactFiles& into) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto failure = [&] {
    return InputError("cannot read {}: {}", path.string(), system_message(errno));
  };
  if (!file) throw failure();
  std::string sum = digest_in_parts([&](const ByteSink& add) {
    std::string block(size_t{1} << 16, '\0');
    while (const ssize_t got = read(file.get(), block.data(), block.size())) {
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) throw failure();
      add(std::string_view(block).substr(0, got));
      into.weight_bytes += got;
    }
  });
  into.weights = map_privately(file, into.weight_bytes);
  return sum;
}

}  // namespace

void write_artifact(const Path& folder, const std::map<std::string, std::string>& files,
                    const ByteSource& weights) {
  if (folder.empty()) throw InputError("an artifact needs a folder's name");
  Path place = fs::weakly_canonical(fs::absolute(folder));
  if (!place.has_filename()) place = place.parent_path();
  check_replaceable(place);
  const Path draft = place.parent_path() / (".tuneyard-" + digest(make_token()));
  const std::shared_ptr<void> tidy(nullptr, [&](void* /*none*/) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
  });
  make_folder(draft);
  Json digests = Json::object();
  for (const auto& [name, bytes] : files) {
    replace_file(draft / name, {bytes});
    sync_to_disk(draft / name);
    digests[name] = digest(bytes);
  }
  digests[kArtifactWeights] = write_in_parts(draft / kArtifactWeights, weights);
  replace_file(draft / kManifest, {manifest_for(digests)});
  sync_to_disk(draft / kManifest);
  sync_to_disk(draft);
  exchange(draft, place);
  sync_to_disk(place.parent_path());
}

ArtifactFiles read_artifact(const Path& folder) {
  const Json manifest = read_manifest(folder);
  const std::string name_of_manifest = (folder / kManifest).string();
  if (const Json format = manifest.value("format", Json()); format != kArtifactFormat) {
    throw InputError("{} has format {}, but this release reads only {}; upgrade Tuneyard",
                     name_of_manifest, format.dump(), kArtifactFormat);
  }
  const Json digests = manifest.value("files", Json());
  if (!digests.is_object() || manifest.value("seal", Json()) != digest(digests.dump()))
    throw InputError("{} is damaged", name_of_manifest);
  ArtifactFiles all;
  for (const auto& [name, expected] : digests.items()) {
    if (name.find('/') != std::string::npos) throw InputError("{} is damaged", name_of_manifest);
    const Path path = folder / name;
    const std::string found = name == kArtifactWeights
                                  ? map_weights(path, all)
                                  : digest(all.files[name] = read_file(path, kMaxTensorBytes));
    if (expected != found)
      throw InputError("{} has changed since it was saved: its checksum is wrong", path.string());
  }
  return all;
}

}  // namespace tuneyard
