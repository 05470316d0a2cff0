// The command line, as it was typed. Commands make sense of the values.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tuneyard::cli {

enum class Exit { Done = 0, Failed = 1, BadInput = 2, Miss = 3 };

struct Arguments {
  Exit (*command)(const Arguments&) = nullptr;

  // Everywhere.
  std::string cache;
  std::string coordinator;
  std::string key;
  std::string coordinator_key;
  std::string redis;
  bool insecure = false;
  bool json = false;
  bool verbose = false;
  bool quiet = false;

  // The workload.
  std::string file;
  std::string entry;
  std::vector<std::string> sizes;
  std::vector<std::string> scalars;
  std::vector<std::string> values;

  std::string device = "all";
  std::string timing;  ///< Empty unless it is given.
  std::string options = "best";
  bool space = false;

  // tune and sweep
  std::optional<std::string> level;
  std::optional<std::string> trials;
  std::optional<std::string> time;
  std::string seed = "0";
  std::string strategy;
  std::string t4;
  bool retune = false;
  bool detach = false;
  std::string priority = "0";
  std::optional<std::string> patience;

  // sweep
  std::vector<std::string> devices;
  std::vector<std::string> only;
  std::optional<std::string> tolerance;
  std::optional<std::string> fresh;
  bool known = false;
  bool accept = false;

  // replay
  std::string in_flight = "1";

  // jobs, wait and cancel
  std::string job;
  bool all = false;

  // cache
  std::string path;
  std::optional<std::string> pinned_options;
  std::optional<std::string> older_than;
  bool unpin = false;
  bool superseded = false;
  bool trials_only = false;
  bool dry_run = false;
  bool repair = false;

  // run and emit
  std::vector<std::string> inputs;
  std::string out;
  std::string target;
  std::string format = "source";
  std::string lookup_timeout = "2s";

  // explore
  std::string port = "0";
  bool read_only = false;

  // completion
  std::string shell;

  // coordinator and worker
  std::string listen;
  std::string allow;
  std::vector<std::string> labels;
  std::vector<std::string> readable;
  bool unconfined = false;
  std::string compile_timeout = "120s";
  std::string call_timeout = "60s";
  std::string drain_timeout = "30s";
  std::optional<std::string> exit_when_idle;
  std::string redis_expiry = "7d";
  std::string metrics;
  bool on_demand = false;
};

/// `command` is null if help, completions or the version was asked for, and has been printed.
/// Throws InputError.
Arguments parse_arguments(int count, const char* const* words);

}  // namespace tuneyard::cli
