#include "tools/cli/arguments.h"

#include <CLI/CLI.hpp>

#include "kernels/gpu/compiler.h"
#include "kernels/hardware.h"
#include "support/error.h"
#include "support/text.h"
#include "support/version.h"
#include "tools/cli/commands.h"
#include "tools/cli/completion.h"
#include "tools/cli/output.h"
#include "tools/explorer/probe.h"
#include "tuner/strategy.h"

namespace tuneyard::cli {
namespace {

class Grammar {
 public:
  explicit Grammar(Arguments& arguments) : a_(arguments) {
    app_.set_version_flag("--version", "tuneyard " + std::string(version()));
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n"
        "  tuneyard tune examples/matmul.tc --size M=256,K=256,N=256\n"
        "  tuneyard run examples/matmul.tc --input A=a.npy --input B=b.npy --out results\n\n"
        "Exit status: 0 done, 1 failed or regressed, 2 bad input, 3 cache miss.");
    add_common(app_);
    add_kernel_commands();
    add_fleet_commands();
    add_job_commands();
    add_cache_commands();
    add_sweep_command();
    add_replay_command();
    add_explore_command();
    add_setup_commands();
  }

  void parse(int count, const char* const* words) {
    if (count > 1 && words[1] == kCompleteCommand) {
      for (const std::string& each : completions_of({words + 2, words + count}, app_, suggestions_))
        say(each);
      return;
    }
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      a_.command = nullptr;
      return;
    } catch (const CLI::ParseError& error) {
      const CLI::App& chosen = chosen_command();
      if (!commands_of(chosen).empty() && !chosen.remaining().empty()) {
        const std::string word = chosen.remaining()[0];
        throw InputError("'{}' is not a command; there are {}{}", word, join(commands_of(chosen)),
                         suggest(word, commands_of(chosen)));
      }
      throw InputError("{}; see '{} --help'", error.what(), path_of(chosen));
    }
    if (a_.command != nullptr) return;
    throw InputError("name a command: {}; see '{} --help'", join(commands_of(chosen_command())),
                     path_of(chosen_command()));
  }

 private:
  const CLI::App& chosen_command() const {
    const CLI::App* chosen = &app_;
    while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands()[0];
    return *chosen;
  }

  static std::string path_of(const CLI::App& app) {
    return (app.get_parent() != nullptr ? path_of(*app.get_parent()) + " " : "") + app.get_name();
  }

  static CLI::Option* text(CLI::App& app, const std::string& flag, const std::string& kind,
                           std::string& value, const std::string& help) {
    return app.add_option(flag, value, help)->type_name(kind)->capture_default_str();
  }

  static void maybe(CLI::App& app, const std::string& flag, const std::string& kind,
                    std::optional<std::string>& value, const std::string& help) {
    app.add_option_function<std::string>(
           flag, [&value](const std::string& given) { value = given; }, help)
        ->type_name(kind);
  }

  /// May be given several times.
  static CLI::Option* list(CLI::App& app, const std::string& flag, const std::string& kind,
                           std::vector<std::string>& values, const std::string& help) {
    return app.add_option(flag, values, help)->type_name(kind)->allow_extra_args(false);
  }

  /// Any other value is refused.
  CLI::Option* choice(CLI::App& app, const std::string& flag, const std::string& kind,
                      std::string& value, const std::vector<std::string>& choices,
                      const std::string& help) {
    CLI::Option* option = text(app, flag, kind, value, help)->check(CLI::IsMember(choices));
    suggestions_[option] = choices;
    return option;
  }

  void add_common(CLI::App& app) {
    text(app, "--cache", "DIR", a_.cache,
         "The cache folder (TUNEYARD_CACHE, else ~/.cache/tuneyard)");
    text(app, "--coordinator", "ADDRESS", a_.coordinator,
         "tcp://HOST:PORT or ipc://PATH (TUNEYARD_COORDINATOR, else the local one)");
    text(app, "--key", "FILE", a_.key, "This side's secret key (TUNEYARD_KEY)");
    text(app, "--coordinator-key", "KEY", a_.coordinator_key,
         "The coordinator's public key, or its file (TUNEYARD_COORDINATOR_KEY)");
    text(app, "--redis", "URL", a_.redis,
         "redis://[:PASSWORD@]HOST[:PORT][/DATABASE], with a copy of the winners (TUNEYARD_REDIS)");
    const auto flag = [&](const std::string& name, bool& value, const std::string& help) {
      app.add_flag_callback(name, [&value] { value = true; }, help);
    };
    flag("--insecure", a_.insecure,
         "Allow TCP without keys, so with no authentication or encryption");
    flag("--json", a_.json, "Print one JSON document on stdout");
    flag("-v,--verbose", a_.verbose, "Log more");
    flag("-q,--quiet", a_.quiet, "Show no progress, and log only errors");
  }

  CLI::App& command(const std::string& name, Exit (*action)(const Arguments&),
                    const std::string& summary, const std::string& examples,
                    CLI::App* parent = nullptr) {
    CLI::App& app = *(parent != nullptr ? *parent : app_).add_subcommand(name, summary);
    app.footer("Examples:\n  " + replace_all(examples, "\n", "\n  "));
    if (action != nullptr) app.callback([this, action] { a_.command = action; });
    add_common(app);
    return app;
  }

  void add_kernel(CLI::App& app) {
    text(app, "file", "FILE", a_.file,
         "A kernel (.tc), a template (.toml, or T1's .json) or a model (.pt2)")
        ->required();
    text(app, "--entry", "NAME", a_.entry, "The def, if the file has several");
    list(app, "--scalar", "s=2,...", a_.scalars,
         "Values of scalar inputs; for a model, objective=memory and the like");
  }

  void add_workload(CLI::App& app) {
    add_kernel(app);
    list(app, "--size", "M=128,...", a_.sizes, "Values of the sizes");
    list(app, "--values", "Ids=0:1000,...", a_.values, "Ranges to draw made-up inputs from");
  }

  void add_device(CLI::App& app) {
    const CLI::Option* option =
        text(app, "--device", "D", a_.device,
             "cpu, cuda, hip, an architecture, a part of a device's name, a label, or all");
    suggestions_[option] = backend_names();
  }

  void add_target(CLI::App& app) {
    text(app, "--target", "T", a_.target,
         "This machine's cpu, cuda or hip; sse2, avx2, avx512 or neon; or sm_90, gfx90a and the "
         "like");
  }

  void add_t4(CLI::App& app) {
    text(app, "--t4", "FILE", a_.t4, "Also write every stored trial there, in the T4 format");
  }

  void add_timing(CLI::App& app,
                  const std::string& help = "cold flushes the caches before each timed call") {
    choice(app, "--timing", "MODE", a_.timing, {"warm", "cold"}, help);
  }

  void add_options(CLI::App& app) {
    text(app, "--options", "O", a_.options,
         "best, nearest, default, naive, random:SEED, a JSON file or a JSON object");
    text(app, "--lookup-timeout", "T", a_.lookup_timeout,
         "How long best waits for Redis and the coordinator");
    add_timing(app);
  }

  void add_strategy(CLI::App& app) {
    const CLI::Option* option =
        text(app, "--strategy", "S", a_.strategy,
             "One of " + join(strategy_names()) + "; the first is the default");
    suggestions_[option] = strategy_names();
  }

  void add_budget(CLI::App& app) {
    maybe(app, "--level", "0..5", a_.level,
          "The budget: 0 never searches, 3 is the default, 5 is an hour");
    maybe(app, "--trials", "N", a_.trials,
          "Stop after this many candidates, counting earlier searches");
    maybe(app, "--time", "30s", a_.time, "Stop after this long, counting earlier searches");
    app.add_flag("--retune", a_.retune, "Spend the budget anew, even if there is a winner");
    text(app, "--priority", "N", a_.priority, "Jobs with a higher one get the devices first");
    maybe(app, "--wait-for-worker", "T", a_.patience,
          "How long to wait for hardware that is offline");
  }

  /// Which winners a cache command is about.
  CLI::Option* add_selection(CLI::App& app, const std::string& flag = "which") {
    CLI::Option* which = text(app, flag, "WHICH", a_.file,
                              "An id from 'cache list', a def's name, or a file with --size");
    text(app, "--entry", "NAME", a_.entry, "The def, if the file has several");
    list(app, "--size", "M=128,...", a_.sizes, "Values of the sizes");
    list(app, "--scalar", "s=2,...", a_.scalars, "Values of scalar inputs");
    list(app, "--values", "Ids=0:1000,...", a_.values, "Ranges to draw made-up inputs from");
    text(app, "--device", "D", a_.device,
         "cpu, cuda, hip, an architecture, or a part of a device's name");
    add_timing(app, "Only winners that were timed so");
    return which;
  }

  void add_kernel_commands() {
    CLI::App& checker = command(
        "check", check, "Show a kernel's errors, warnings and shapes, or a model's operators",
        "tuneyard check examples/matmul.tc --size M=128,K=32,N=256");
    add_workload(checker);
    checker.add_flag("--space", a_.space, "Also list its mapping options on the target");
    add_target(checker);

    CLI::App& tuner = command(
        "tune", tune, "Find a kernel's fastest mapping options or a model's plan, and cache them",
        "tuneyard tune examples/matmul.tc --size M=256,K=256,N=256\n"
        "tuneyard tune examples/templates/transpose.toml\n"
        "tuneyard tune model.pt2 --scalar objective=memory\n"
        "tuneyard tune examples/suite/kernels.tc --entry softmax --size N=1024,D=1024 --time 30s");
    add_workload(tuner);
    add_device(tuner);
    add_budget(tuner);
    tuner.add_flag("--detach", a_.detach, "Print the job's number and return; see 'tuneyard wait'");
    text(tuner, "--seed", "N", a_.seed, "For the search and the made-up inputs");
    add_strategy(tuner);
    add_timing(tuner);
    add_t4(tuner);

    CLI::App& asker =
        command("query", query, "Show the cached winner, or why there is none; never measures",
                "tuneyard query examples/matmul.tc --size M=256,K=256,N=256 --json");
    add_workload(asker);
    add_device(asker);
    add_timing(asker);
    add_t4(asker);

    CLI::App& runner =
        command("run", run, "Run a kernel on .npy files",
                "tuneyard run examples/matmul.tc --input A=a.npy --input B=b.npy --out results");
    add_kernel(runner);
    list(runner, "--input", "A=a.npy", a_.inputs, "A file for an input")->allow_extra_args();
    text(runner, "--out", "DIR", a_.out, "Gets NAME.npy for each output")->required();
    add_device(runner);
    add_options(runner);

    CLI::App& emitter =
        command("emit", emit, "Print a kernel's generated code, or a template's winner",
                "tuneyard emit examples/matmul.tc --size M=64,K=64,N=64 --target cpu --format asm\n"
                "tuneyard emit examples/matmul.tc --size M=64,K=64,N=64 --target sm_90\n"
                "tuneyard emit examples/templates/transpose.toml --format header > tuned.h");
    add_workload(emitter);
    add_target(emitter);
    choice(emitter, "--format", "F", a_.format, {"source", "asm", "binary", "header", "json"},
           "What to print");
    add_options(emitter);
  }

  void add_fleet_commands() {
    CLI::App& server =
        command("coordinator", coordinator, "Serve jobs and keep the cache",
                "tuneyard coordinator --listen tcp://0.0.0.0:5555 --key tuner.key --allow allowed");
    text(server, "--listen", "ADDRESS", a_.listen,
         "Besides the cache folder's own socket; the port may be *");
    text(server, "--allow", "FILE", a_.allow,
         "A line for each peer: its public key, then read, submit, admin or worker");
    text(server, "--redis-expiry", "T", a_.redis_expiry,
         "How long the winners in Redis outlast the coordinator");
    text(server, "--metrics", "HOST:PORT", a_.metrics, "Serve /metrics and /healthz there");
    server.add_flag("--on-demand", a_.on_demand)->group("");

    CLI::App& helper = command(
        "worker", worker, "Check and time candidates for a coordinator",
        "tuneyard worker --coordinator tcp://tuner:5555 --coordinator-key tuner.pub --key box.key");
    add_device(helper);
    list(helper, "--label", "NAME", a_.labels,
         "A name by which --device can ask for this worker's hardware");
    text(helper, "--compile-timeout", "T", a_.compile_timeout, "How long a compile may take");
    text(helper, "--call-timeout", "T", a_.call_timeout, "How long one call of a kernel may take");
    text(helper, "--drain-timeout", "T", a_.drain_timeout,
         "How long it may take to finish its trials after SIGTERM");
    maybe(helper, "--exit-when-idle", "T", a_.exit_when_idle, "End after this long with no work");
    list(helper, "--readable", "PATH", a_.readable,
         "A folder of headers, libraries or data that templates may read");
    helper.add_flag("--unconfined", a_.unconfined,
                    "Run templates and models with this user's rights");
    helper.add_flag("--local", a_.on_demand)->group("");

    CLI::App& maker = command(
        "keygen", keygen, "Make a key pair, for a coordinator or a peer of one",
        "tuneyard keygen tuner\n"
        "tuneyard keygen box\n"
        "echo \"$(cat box.pub) worker\" >> allowed\n"
        "tuneyard coordinator --listen tcp://0.0.0.0:5555 --key tuner.key --allow allowed\n"
        "tuneyard worker --coordinator tcp://tuner:5555 --coordinator-key tuner.pub --key box.key");
    text(maker, "name", "NAME", a_.file, "The files are NAME.key and NAME.pub")->required();

    app_.add_subcommand("sandbox")
        ->group("")
        ->callback([this] { a_.command = sandbox; })
        ->add_option("backend", a_.inputs);
    app_.add_subcommand(gpu::kCompileCommand)
        ->group("")
        ->callback([this] { a_.command = compile_for_gpu; })
        ->add_option("words", a_.inputs);
  }

  void add_job_commands() {
    command("jobs", jobs, "List the jobs under way, and the latest that have ended",
            "tuneyard jobs")
        .add_flag("--all", a_.all, "List more of those that have ended");
    CLI::App& waiter = command("wait", wait, "Follow a job, and show its winners",
                               "tuneyard wait 7\n"
                               "tuneyard wait $(tuneyard tune k.tc --size N=4096 --detach)");
    CLI::App& stopper =
        command("cancel", cancel, "End a job, keeping its best so far", "tuneyard cancel 7");
    for (CLI::App* app : {&waiter, &stopper})
      text(*app, "id", "ID", a_.job, "The job's number")->required();
    command("workers", workers, "List the devices that are connected", "tuneyard workers");
  }

  void add_cache_commands() {
    CLI::App* cache = &command("cache", nullptr, "Look into the cache, and look after it",
                               "tuneyard cache list\ntuneyard cache export winners.json");
    cache->require_subcommand(0, 1);
    add_selection(command("list", cache_list, "List winners",
                          "tuneyard cache list\ntuneyard cache list matmul --device h100", cache));
    add_selection(command("show", cache_show, "Show all that is stored of a winner",
                          "tuneyard cache show 3fa85f6457b1\n"
                          "tuneyard cache show examples/matmul.tc --size M=256,K=256,N=256",
                          cache))
        ->required();

    CLI::App& pinner =
        command("pin", cache_pin, "Keep a winner, whatever searches and upgrades come",
                "tuneyard cache pin 3fa85f6457b1\n"
                "tuneyard cache pin examples/matmul.tc --size M=64,K=64,N=64 --options mine.json",
                cache);
    add_selection(pinner)->required();
    maybe(pinner, "--options", "O", a_.pinned_options,
          "Check, time and pin these instead: a JSON file or a JSON object");
    pinner.add_flag("--unpin", a_.unpin, "Take the pin off")->excludes("--options");

    CLI::App& exporter = command("export", cache_export, "Write winners as text",
                                 "tuneyard cache export winners.json\n"
                                 "tuneyard cache export --only matmul --device cuda",
                                 cache);
    text(exporter, "file", "FILE", a_.path, "Where to; else stdout");
    add_selection(exporter, "--only");
    text(command("import", cache_import, "Merge an export, a backup or another cache into this one",
                 "tuneyard cache import winners.json", cache),
         "source", "PATH", a_.path, "An export, or a folder")
        ->required();
    text(command("backup", cache_backup, "Copy the winners, workloads and trials to a new cache",
                 "tuneyard cache backup /backups/tuneyard-monday", cache),
         "folder", "DIR", a_.path, "A new or empty folder")
        ->required();

    CLI::App& pruner = command(
        "prune", cache_prune, "Remove winners and their trials; with no rule, the superseded ones",
        "tuneyard cache prune --older-than 90d --dry-run\ntuneyard cache prune --device v100",
        cache);
    add_selection(pruner);
    maybe(pruner, "--older-than", "90d", a_.older_than,
          "Only those not tuned or swept for this long");
    pruner.add_flag("--superseded", a_.superseded,
                    "Only those that a newer compiler or release has a winner for");
    pruner.add_flag("--trials-only", a_.trials_only, "Keep the winners themselves");
    pruner.add_flag("--dry-run", a_.dry_run, "Only show what would go");
    command("verify", cache_verify, "Check every record", "tuneyard cache verify", cache)
        .add_flag("--repair", a_.repair, "Remove the records that are damaged");
  }

  void add_sweep_command() {
    CLI::App& app = command("sweep", sweep, "Tune many workloads, and catch regressions",
                            "tuneyard sweep examples/suite/workloads.toml --level 1 --out reports\n"
                            "tuneyard sweep --known --device h200");
    text(app, "manifest", "MANIFEST", a_.file, "A TOML file of workloads");
    app.add_flag("--known", a_.known,
                 "Instead, every workload that the cache has had a winner for");
    list(app, "--device", "D", a_.devices, "Instead of the manifest's; each must come online");
    list(app, "--only", "NAME", a_.only, "Only the cases with this name");
    add_budget(app);
    maybe(app, "--tolerance", "5%", a_.tolerance, "A smaller slowdown is never a regression");
    app.add_flag("--accept", a_.accept, "Make regressions the new baseline");
    maybe(app, "--fresh", "20h", a_.fresh, "Do not time again what has passed within this long");
    text(app, "--out", "DIR", a_.out, "Gets report.md, report.json and junit.xml");
    app.add_flag("--dry-run", a_.dry_run, "Only list the cases");
  }

  void add_replay_command() {
    CLI::App& app = command("replay", replay, "Search a space that has been measured before",
                            "tuneyard replay gemm-a100.csv --trials 50 --seed 1\n"
                            "tuneyard replay gemm-a100.csv --trials 25 --seed-from gemm-v100.csv");
    text(app, "space", "SPACE.csv", a_.file, "A column for each parameter, and time_ms")
        ->required();
    maybe(app, "--trials", "N", a_.trials, "How many rows it may see; 100 unless set");
    text(app, "--seed", "N", a_.seed, "For the search");
    add_strategy(app);
    text(app, "--seed-from", "OTHER.csv", a_.path, "Start from the results on another device");
    text(app, "--in-flight", "N", a_.in_flight, "How many trials are out at a time");
  }

  void add_explore_command() {
    CLI::App& app =
        command("explore", explore, "Serve a web page of the fleet, the cache and models' plans",
                "tuneyard explore\n"
                "tuneyard explore model.pt2\n"
                "tuneyard explore --coordinator tcp://tuner:5555 --read-only --port 8080");
    text(app, "file", "FILE", a_.file, "A model (.pt2) or an artifact's folder, to open");
    text(app, "--port", "N", a_.port, "On 127.0.0.1; 0 takes any that is free");
    app.add_flag("--read-only", a_.read_only, "Refuse to execute, cancel or pin");

    app_.add_subcommand(explorer::kProbeCommand)
        ->group("")
        ->callback([this] { a_.command = probe; })
        ->add_option("folder", a_.path)
        ->required();
  }

  void add_setup_commands() {
    command("doctor", doctor, "Show what this machine has and lacks", "tuneyard doctor");
    CLI::App& app = command("completion", completion, "Print a script that completes commands",
                            "tuneyard completion fish | source\n"
                            "source <(tuneyard completion bash)");
    choice(app, "shell", "SHELL", a_.shell, shell_names(), "The shell to complete in")->required();
  }

  Arguments& a_;
  Suggestions suggestions_;
  CLI::App app_{"Tuneyard finds the fastest correct way to run a kernel, and remembers it.",
                "tuneyard"};
};

}  // namespace

Arguments parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  Grammar(arguments).parse(count, words);
  return arguments;
}

}  // namespace tuneyard::cli
