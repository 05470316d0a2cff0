// The host is the Python program in tuneyard_host/, which compiles and runs users' Python on a
// worker. This executable carries it as text, so a worker's Python needs no Tuneyard of its own.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "tunable/builder.h"

namespace tuneyard::python {

/// The Python that TUNEYARD_PYTHON names, else python3.
class Host {
 public:
  /// Throws Error with what this machine lacks, as in "has no python3".
  static const Host& here();

  /// `role` is "sandbox" or "compiler".
  Command command(const char* role) const;
  /// Adds that Python, its packages, and the host.
  void allow(Confinement& confinement) const;

 private:
  Host();

  std::string executable_;
  std::vector<std::string> prefixes_;
  std::vector<std::string> search_path_;
  TemporaryFolder folder_;
};

/// Hosts that compile. Each is kept for a while, since it takes as long to start as to compile.
/// Safe from several threads.
class CompilerPool {
 public:
  /// They are confined if `confinement` is set, and may then read `folder` too.
  CompilerPool(const Confinement* confinement, Path folder) : folder_(std::move(folder)) {
    if (confinement != nullptr) confinement_ = *confinement;
  }
  ~CompilerPool();

  /// The reply, or the failure of a host that died or took over `seconds`.
  std::pair<Measurement, std::string> ask(const std::string& request, double seconds,
                                          const std::stop_token& stop);

 private:
  struct Compiler;

  void keep(Compiler& compiler, const std::stop_token& stop);

  std::optional<Confinement> confinement_;
  Path folder_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::shared_ptr<Compiler>> idle_;
};

}  // namespace tuneyard::python
