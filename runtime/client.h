// Tuning and lookups, through the coordinator that was named or else the local one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cache/folder.h"
#include "protocol/keys.h"
#include "protocol/messages.h"

namespace tuneyard {

struct ClientSettings {
  CacheFolder cache;
  std::string coordinator;  ///< Its address; empty for the local one.
  bool insecure = false;    ///< Allows an address that has no authentication.
  std::string program;      ///< The tuneyard executable, to start the local one with.
  std::optional<Credentials> credentials;  ///< For the one that is named.
};

struct JobObserver {
  std::function<void(const message::Progress&)> on_progress;
  /// A descriptor that turns readable to end the job early, with the best so far.
  int interrupt = -1;
};

/// An answer for each hardware class. If the local store has them all, nothing is started. A job
/// outlasts a restart of the coordinator. Throws InputError for a bad request, and Error if the
/// coordinator cannot be reached or cannot serve it.
std::vector<Answer> run_job(const ClientSettings& settings, const JobRequest& request,
                            const JobObserver& observer = {});

/// What is stored for a query, on any hardware that its device matches, whether or not that is
/// here. Throws as `run_job` does.
std::vector<Answer> stored_answers(const ClientSettings& settings, const JobRequest& request);

/// Throws Error unless the coordinator that `settings` names answers.
void check_coordinator(const ClientSettings& settings);

}  // namespace tuneyard
