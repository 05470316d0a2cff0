// A launch's files on a worker, and what has been compiled from them for one hardware class.
#pragma once

#include <set>

#include "kinds/python/host.h"

namespace tuneyard::python {

/// Safe from several threads.
class Binaries {
 public:
  /// By name.
  using Contents = std::map<std::string, std::string>;

  /// All the devices of a worker get the same one for the same `contents`, so that they share its
  /// compilers and compile nothing twice. Those are confined if `confinement` is set.
  static std::shared_ptr<Binaries> of(const Contents& contents, const Confinement* confinement);

  Binaries(const Contents& contents, const Confinement* confinement);

  const Files& files() const { return files_; }
  /// Waits if another thread is compiling it. A failure is not kept.
  BuildResult build(const Candidate& candidate, double seconds, const std::stop_token& stop);
  /// Takes what the file "binary" of another worker's build holds.
  void adopt(const Candidate& candidate, const std::string& binary);

 private:
  Measurement compile(const Candidate& candidate, double seconds, const std::stop_token& stop);
  std::string write(const std::string& bytes) const;

  TemporaryFolder folder_;
  Files files_;
  CompilerPool compilers_;
  std::mutex mutex_;
  std::condition_variable_any compiled_;
  std::set<Candidate> compiling_;
  std::map<Candidate, BuildResult> built_;
};

}  // namespace tuneyard::python
