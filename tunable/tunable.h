// All that the service knows of what it tunes. A kind of workload implements `Tunable`, with a
// `Builder` and a `Runner` for workers, and is registered in runtime/kinds.cc.
#pragma once

#include <deque>
#include <memory>

#include "support/files.h"
#include "tunable/budget.h"
#include "tunable/key.h"

namespace tuneyard {

struct BuildContext;
class Builder;
class Planner;
class Runner;
class Tunable;

/// What holds for all workloads of one kind.
struct Kind {
  std::string name;  ///< It is stored with each workload, so it may never change.
  /// Parses and checks. Throws InputError.
  std::shared_ptr<const Tunable> (*make)(const Workload& workload) = nullptr;
  /// Called in a sandbox. A kind whose sandbox is a program of its own has none.
  std::unique_ptr<Runner> (*make_runner)() = nullptr;

  std::string extension;  ///< Of its files, as in ".toml".
  /// If set, it reads such a file in place of taking its text. Throws InputError.
  void (*read)(const Path& path, Workload& workload) = nullptr;
  /// If set, it spells what a user has stated in the one way that keys have it. Throws InputError.
  void (*normalise)(Workload& workload) = nullptr;
  /// If set, it throws Error for a class that would fail every job, whose worker is turned away.
  void (*check_hardware)(const HardwareClass& hardware) = nullptr;

  /// It can make a worker do more than run generated code. So it is confined, and what it says of a
  /// device may be faked.
  bool is_users_code = false;
  /// A user wrote its candidates, so they may never end, or keep state from call to call.
  bool is_handwritten = false;
  /// Its key needs `Builder::headers`, so a job begins by asking a worker.
  bool uses_installed_headers = false;
  /// A `Planner` chooses its candidates, which are plans and may use any device of a worker's box.
  bool is_planned = false;
  /// Its sandbox takes seconds to start. So it goes from one of an owner's workloads to the next,
  /// and outlasts a candidate that does not load.
  bool is_slow_to_start = false;
  /// What its workers must have installed, for `Device::version_of`. The version is part of its
  /// key.
  std::string library;
  /// Its version on this machine. Throws Error with the remedy if there is none that will do.
  std::string (*find_library)() = nullptr;
  /// Software that only some of its candidates are built with. Workers need not have it, and it is
  /// in no key. Those that do have its label, and send back each such candidate's binary, which any
  /// other worker or a client can then run.
  std::string tool;
  /// Also asked of a single option, to learn which values need the tool. Set if there is a tool.
  bool (*needs_tool)(const Candidate& candidate) = nullptr;

  bool runs_on(const Device& device) const;
};

/// Before any thread looks for it.
void register_kind(Kind kind);
const std::deque<Kind>& registered_kinds();
/// Throws InputError if there is no such kind.
const Kind& kind_of(const Workload& workload);

/// A workload that has been checked. It needs no device, and is safe from several threads.
class Tunable : public std::enable_shared_from_this<Tunable> {
 public:
  explicit Tunable(Workload workload) : workload_(std::move(workload)), kind_(kind_of(workload_)) {}
  virtual ~Tunable() = default;

  const Workload& workload() const { return workload_; }
  const Kind& kind() const { return kind_; }
  virtual Key key(const Device& device, Timing timing) const {
    return Key::of(summary(), device, timing, kind_.library);
  }

  virtual const Summary& summary() const = 0;
  /// What a search may try on such hardware. Throws InputError if it cannot run there.
  virtual std::shared_ptr<const Space> space(const HardwareClass& hardware) const = 0;
  /// For one device of a worker; by default, one that has nothing to compile. Throws Error.
  virtual std::unique_ptr<Builder> builder(const BuildContext& context) const;
  /// Whether workers that lack such a device can compile for it. See `Trial::target`.
  virtual bool can_cross_compile(const HardwareClass& /*hardware*/) const { return false; }
  /// Null unless its kind is planned. `device` is that of its key. Throws InputError.
  virtual std::unique_ptr<Planner> planner(const Device& device, const Budget& budget) const;

  /// As in "matmul K=32 M=128 N=256", for one called `name`.
  virtual std::string title_as(const std::string& name) const;
  std::string title() const { return title_as(summary().name); }
  virtual Backends backends() const { return {}; }
  /// Throws InputError for what no key depends on, but would fail every trial.
  virtual void validate() const {}
  /// No true time is shorter, so that a broken worker is not believed.
  virtual double least_seconds(const HardwareClass& /*hardware*/) const { return 0; }
  /// For a `tune` that names no budget, if the workload does.
  virtual std::optional<Budget> stated_budget() const { return std::nullopt; }
  /// Nothing if it cannot say.
  virtual Work work() const { return {}; }

 private:
  Workload workload_;
  const Kind& kind_;
};

/// For `Kind::make`.
template <typename Derived>
std::shared_ptr<const Tunable> make_as(const Workload& workload) {
  return std::make_shared<Derived>(workload);
}

// These throw InputError.
inline std::shared_ptr<const Tunable> make_tunable(const Workload& workload) {
  return kind_of(workload).make(workload);
}
/// Of the kind that has its extension.
Workload read_workload(const Path& path);
/// As `Kind::normalise`.
void normalise(Workload& workload);

std::string title_of(std::string name, const std::map<std::string, int64_t>& sizes,
                     const std::map<std::string, std::string>& scalars);

}  // namespace tuneyard
