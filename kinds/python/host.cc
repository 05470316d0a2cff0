#include "kinds/python/host.h"

#include <nlohmann/json.hpp>

#include <future>

#include "support/json.h"
#include "support/text.h"

namespace tuneyard::python {
namespace {

constexpr const char* kPackage = "tuneyard_host";

Json ask_python() {
  // The working folder is no place to import from.
  constexpr const char* kScript =
      "import sys; sys.path[:] = filter(None, sys.path); import json; print('\\nhost', json.dumps(["
      "sys.version_info >= (3, 11), sys.executable, [sys.prefix, sys.base_prefix], sys.path]))";
  constexpr std::string_view kMarker = "host ";
  constexpr double kSeconds = 30;
  const std::string python = environment("TUNEYARD_PYTHON").value_or("python3");
  if (!find_program(python)) throw Error("has no {}", python);
  for (const std::string& line :
       split(run_command({{python, "-c", kScript}}, kSeconds).output, '\n')) {
    if (!line.starts_with(kMarker)) continue;
    Json facts = parse_json(line.substr(kMarker.size()), python);
    if (facts.at(0) == true) return facts;
  }
  throw Error("has a {} that is not Python 3.11 or later", python);
}

}  // namespace

Host::Host() {
  const Json facts = ask_python();
  facts.at(1).get_to(executable_);
  facts.at(2).get_to(prefixes_);
  facts.at(3).get_to(search_path_);
  const std::map<std::string_view, std::string_view> sources{
#include "embedded/host.inc"
  };
  make_folder(folder_.path() / kPackage);
  for (const auto& [name, text] : sources) replace_file(folder_.path() / kPackage / name, {text});
}

const Host& Host::here() {
  static const Host host;
  return host;
}

Command Host::command(const char* role) const {
  constexpr const char* kScript =
      "import sys; role, *sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
      "from tuneyard_host.main import serve; serve(role)";
  // A host that tuned through Tuneyard itself would wait for its own worker.
  Command command{.arguments = {executable_, "-c", kScript, role, folder_.path()},
                  .environment = {"TUNEYARD_AUTOTUNE=", "TUNEYARD_RECORD="}};
  std::ranges::copy(search_path_, std::back_inserter(command.arguments));
  return command;
}

void Host::allow(Confinement& confinement) const {
  for (const Path prefix : prefixes_) {
    confinement.add_software(prefix);
    confinement.readable.push_back(prefix / "pyvenv.cfg");
  }
  std::ranges::copy(search_path_, std::back_inserter(confinement.readable));
  confinement.readable.push_back(folder_.path());
  // Triton asks it where the GPU's driver is. Ubuntu's first is a script.
  for (const char* program : {"/sbin/ldconfig", "/sbin/ldconfig.real"})
    confinement.readable.emplace_back(program);
}

/// A child dies with the thread that started it, so each has a thread of its own, which also ends
/// it once it has been idle.
struct CompilerPool::Compiler {
  Descriptor channel;
  std::promise<void> started;
  std::string ending;
  bool is_busy = true;
  bool is_gone = false;
  std::jthread keeper;
};

CompilerPool::~CompilerPool() { idle_.clear(); }

void CompilerPool::keep(Compiler& compiler, const std::stop_token& stop) {
  constexpr std::chrono::seconds kIdle(10);
  std::optional<TemporaryFolder> scratch;
  std::optional<Process> process;
  try {
    Command command = Host::here().command("compiler");
    command.environment.push_back("TMPDIR=" + scratch.emplace().path().string());
    if (confinement_) {
      Confinement own = *confinement_;
      Host::here().allow(own);
      own.readable.push_back(folder_);
      command.environment.pop_back();
      command = own.around(std::move(command), scratch->path());
    }
    auto [ours, theirs] = make_socket_pair();
    command.channel = theirs.get();
    process.emplace(command);
    compiler.channel = std::move(ours);
  } catch (const std::exception&) {
    compiler.started.set_exception(std::current_exception());
    return;
  }
  compiler.started.set_value();
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !compiler.is_busy; }) &&
         changed_.wait_for(lock, stop, kIdle, [&] { return compiler.is_busy; })) {
  }
  compiler.is_gone = true;
  lock.unlock();
  compiler.ending = process->kill().describe();
}

std::pair<Measurement, std::string> CompilerPool::ask(const std::string& request, double seconds,
                                                      const std::stop_token& stop) {
  constexpr int64_t kLongestReply = int64_t{64} << 20;
  const double deadline = monotonic_seconds() + seconds;
  std::shared_ptr<Compiler> compiler;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(idle_, [](const auto& each) { return each->is_gone; });
    if (!idle_.empty()) {
      compiler = std::move(idle_.back());
      idle_.pop_back();
      compiler->is_busy = true;
      changed_.notify_all();
    }
  }
  if (!compiler) {
    compiler = std::make_shared<Compiler>();
    std::future<void> started = compiler->started.get_future();
    compiler->keeper = std::jthread(
        [this, &own = *compiler](const std::stop_token& ending) { keep(own, ending); });
    started.get();
  }
  const int channel = compiler->channel.get();
  std::optional<std::string> reply;
  if (send_frame(channel, request)) reply = receive_frame(channel, kLongestReply, deadline, stop);
  if (reply) {
    const std::lock_guard lock(mutex_);
    compiler->is_busy = false;
    idle_.push_back(std::move(compiler));
    changed_.notify_all();
    return {Measurement(), std::move(*reply)};
  }
  if (stop.stop_requested() || monotonic_seconds() >= deadline)
    return {{Failure::CompileTimeout, "it did not compile within " + format_seconds(seconds)}, ""};
  compiler->keeper = {};
  return {{Failure::CompileError, "the compiler ended with " + compiler->ending}, ""};
}

}  // namespace tuneyard::python
