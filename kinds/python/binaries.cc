#include "kinds/python/binaries.h"

#include <nlohmann/json.hpp>

#include "support/hash.h"
#include "support/json.h"
#include "support/text.h"
#include "tunable/options_json.h"

namespace tuneyard::python {

std::shared_ptr<Binaries> Binaries::of(const Contents& contents, const Confinement* confinement) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Binaries>> in_use;
  std::string key = confinement != nullptr ? "confined" : "";
  for (const auto& [name, bytes] : contents) key += digest(bytes);
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<Binaries> binaries = in_use[key].lock();
  if (!binaries) in_use[key] = binaries = std::make_shared<Binaries>(contents, confinement);
  return binaries;
}

Binaries::Binaries(const Contents& contents, const Confinement* confinement)
    : compilers_(confinement, folder_.path()) {
  for (const auto& [name, bytes] : contents) files_[name] = write(bytes);
}

BuildResult Binaries::build(const Candidate& candidate, double seconds,
                            const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!compiled_.wait(lock, stop, [&] { return !compiling_.contains(candidate); }))
    return {{Failure::CompileTimeout, "it was withdrawn"}};
  if (built_.contains(candidate)) return built_.at(candidate);
  compiling_.insert(candidate);
  lock.unlock();
  Measurement outcome;
  try {
    outcome = compile(candidate, seconds, stop);
  } catch (const std::exception& error) {
    outcome = {Failure::CompileError, error.what()};
  }
  lock.lock();
  compiling_.erase(candidate);
  compiled_.notify_all();
  return outcome.failure == Failure::None ? built_.at(candidate) : BuildResult{std::move(outcome)};
}

Measurement Binaries::compile(const Candidate& candidate, double seconds,
                              const std::stop_token& stop) {
  const auto [outcome, text] = compilers_.ask(
      to_text({{"files", files_}, {"options", to_json(candidate.options)}}), seconds, stop);
  if (outcome.failure != Failure::None) return outcome;
  const Json reply = parse_json(text, "the compiler's reply");
  if (reply.contains("failure")) {
    return {reply["failure"] == "unfit" ? Failure::Unfit : Failure::CompileError,
            printable(reply.value("detail", ""))};
  }
  adopt(candidate, text);
  return {};
}

void Binaries::adopt(const Candidate& candidate, const std::string& binary) {
  const std::lock_guard lock(mutex_);
  if (built_.contains(candidate)) return;
  BuildResult result{.files = {{"binary", write(binary)}},
                     .fingerprint = parse_json(binary, "the binary").value("fingerprint", "")};
  built_.emplace(candidate, std::move(result));
}

// Under its digest, since a sandbox keeps its copies from one workload to the next.
std::string Binaries::write(const std::string& bytes) const {
  const Path path = folder_.path() / digest(bytes);
  replace_file(path, {bytes});
  return path;
}

}  // namespace tuneyard::python
