#include "tools/cli/arguments.h"

#include <CLI/CLI.hpp>

#include "kernels/gpu/compiler.h"
#include "support/error.h"
#include "support/text.h"
#include "support/version.h"
#include "tools/cli/commands.h"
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
        "Exit status: 0 done, 1 failed, 2 bad input, 3 cache miss.");
    add_common(app_);
    add_kernel_commands();
    add_fleet_commands();
  }

  void parse(int count, const char* const* words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      a_.command = nullptr;
      return;
    } catch (const CLI::ParseError& error) {
      const std::vector<CLI::App*> chosen = app_.get_subcommands();
      if (chosen.empty() && !app_.remaining().empty()) refuse_command(app_.remaining()[0]);
      throw InputError("{}; see 'tuneyard {}--help'", error.what(),
                       chosen.empty() ? "" : chosen[0]->get_name() + " ");
    }
    if (a_.command == nullptr)
      throw InputError("name a command: {}; see 'tuneyard --help'", join(names_));
  }

 private:
  [[noreturn]] void refuse_command(const std::string& word) const {
    throw InputError("'{}' is not a command; there are {}{}", word, join(names_),
                     suggest(word, names_));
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

  void add_common(CLI::App& app) {
    text(app, "--cache", "DIR", a_.cache,
         "The cache folder (TUNEYARD_CACHE, else ~/.cache/tuneyard)");
    text(app, "--coordinator", "ADDRESS", a_.coordinator,
         "tcp://HOST:PORT or ipc://PATH (TUNEYARD_COORDINATOR, else the local one)");
    text(app, "--key", "FILE", a_.key, "This side's secret key (TUNEYARD_KEY)");
    text(app, "--coordinator-key", "KEY", a_.coordinator_key,
         "The coordinator's public key, or its file (TUNEYARD_COORDINATOR_KEY)");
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
                    const std::string& summary, const std::string& examples) {
    CLI::App& app = *app_.add_subcommand(name, summary);
    app.footer("Examples:\n  " + replace_all(examples, "\n", "\n  "));
    app.callback([this, action] { a_.command = action; });
    add_common(app);
    names_.push_back(name);
    return app;
  }

  void add_kernel(CLI::App& app) {
    text(app, "file", "FILE", a_.file, "A file in the kernel language")->required();
    text(app, "--entry", "NAME", a_.entry, "The def, if the file has several");
    list(app, "--scalar", "s=2,...", a_.scalars, "Values of scalar inputs");
  }

  void add_workload(CLI::App& app) {
    add_kernel(app);
    list(app, "--size", "M=128,...", a_.sizes, "Values of the sizes");
    list(app, "--values", "Ids=0:1000,...", a_.values, "Ranges to draw made-up inputs from");
  }

  void add_device(CLI::App& app) {
    text(app, "--device", "D", a_.device,
         "cpu, cuda, hip, an architecture, a part of a model's name, a label, or all");
  }

  void add_target(CLI::App& app) {
    text(app, "--target", "T", a_.target,
         "This machine's cpu, cuda or hip; sse2, avx2, avx512 or neon; or sm_90, gfx90a and the "
         "like");
  }

  void add_timing(CLI::App& app) {
    text(app, "--timing", "MODE", a_.timing, "Whether caches are flushed before each timed call")
        ->check(CLI::IsMember({"warm", "cold"}));
  }

  void add_options(CLI::App& app) {
    text(app, "--options", "O", a_.options,
         "best, default, naive, random:SEED, a JSON file or a JSON object");
    add_timing(app);
  }

  void add_kernel_commands() {
    CLI::App& checker =
        command("check", check, "Show a kernel's errors, warnings and inferred shapes",
                "tuneyard check examples/matmul.tc --size M=128,K=32,N=256");
    add_workload(checker);
    checker.add_flag("--space", a_.space, "Also list its mapping options on the target");
    add_target(checker);

    CLI::App& tuner = command(
        "tune", tune, "Find a kernel's fastest mapping options, and cache them",
        "tuneyard tune examples/matmul.tc --size M=256,K=256,N=256\n"
        "tuneyard tune examples/suite/kernels.tc --entry softmax --size N=1024,D=1024 --time 30s");
    add_workload(tuner);
    add_device(tuner);
    maybe(tuner, "--level", "0..5", a_.level,
          "The budget: 0 never measures, 3 is the default, 5 is an hour");
    maybe(tuner, "--trials", "N", a_.trials,
          "Stop after this many candidates, counting earlier searches");
    maybe(tuner, "--time", "30s", a_.time, "Stop after this long, counting earlier searches");
    tuner.add_flag("--retune", a_.retune, "Spend the budget anew, even if there is a winner");
    text(tuner, "--seed", "N", a_.seed, "For the search and the made-up inputs");
    text(tuner, "--strategy", "S", a_.strategy,
         "One of " + join(strategy_names()) + "; the first is the default");
    add_timing(tuner);

    CLI::App& asker =
        command("query", query, "Show the cached winner, or why there is none; never measures",
                "tuneyard query examples/matmul.tc --size M=256,K=256,N=256 --json");
    add_workload(asker);
    add_device(asker);
    add_timing(asker);

    CLI::App& runner =
        command("run", run, "Run a kernel on .npy files",
                "tuneyard run examples/matmul.tc --input A=a.npy --input B=b.npy --out results");
    add_kernel(runner);
    list(runner, "--input", "A=a.npy", a_.inputs, "A file for an input")->allow_extra_args();
    text(runner, "--out", "DIR", a_.out, "Gets NAME.npy for each output")->required();
    add_device(runner);
    add_options(runner);

    CLI::App& emitter =
        command("emit", emit, "Print a kernel's generated code",
                "tuneyard emit examples/matmul.tc --size M=64,K=64,N=64 --target cpu --format asm\n"
                "tuneyard emit examples/matmul.tc --size M=64,K=64,N=64 --target sm_90");
    add_workload(emitter);
    add_target(emitter);
    text(emitter, "--format", "F", a_.format, "What to print")
        ->check(CLI::IsMember({"source", "asm", "binary"}));
    add_options(emitter);

    command("doctor", doctor, "Show what this machine has and lacks", "tuneyard doctor");
  }

  void add_fleet_commands() {
    CLI::App& server =
        command("coordinator", coordinator, "Serve jobs and keep the cache",
                "tuneyard coordinator --listen tcp://0.0.0.0:5555 --key tuner.key --allow allowed");
    text(server, "--listen", "ADDRESS", a_.listen,
         "Besides the cache folder's own socket; the port may be *");
    text(server, "--allow", "FILE", a_.allow,
         "A line for each peer: its public key, then read, submit or worker");
    server.add_flag("--on-demand", a_.on_demand)->group("");

    CLI::App& helper = command(
        "worker", worker, "Check and time candidates for a coordinator",
        "tuneyard worker --coordinator tcp://tuner:5555 --coordinator-key tuner.pub --key box.key");
    add_device(helper);
    list(helper, "--label", "NAME", a_.labels,
         "A name by which --device can ask for this worker's hardware");
    text(helper, "--compile-timeout", "T", a_.compile_timeout, "How long a compile may take");
    text(helper, "--call-timeout", "T", a_.call_timeout, "How long one call of a kernel may take");
    helper.add_flag("--local", a_.on_demand)->group("");

    CLI::App& maker = command(
        "keygen", keygen, "Make a key pair, for a coordinator or a peer of one",
        "tuneyard keygen tuner\n"
        "tuneyard keygen box\n"
        "echo \"$(cat box.pub) worker\" >> allowed\n"
        "tuneyard coordinator --listen tcp://0.0.0.0:5555 --key tuner.key --allow allowed\n"
        "tuneyard worker --coordinator tcp://tuner:5555 --coordinator-key tuner.pub --key box.key");
    text(maker, "name", "NAME", a_.file, "The files are NAME.key and NAME.pub")->required();

    app_.add_subcommand("sandbox")->group("")->callback([this] { a_.command = sandbox; });
    app_.add_subcommand(gpu::kCompileCommand)
        ->group("")
        ->callback([this] { a_.command = compile_for_gpu; })
        ->add_option("words", a_.inputs);
  }

  Arguments& a_;
  CLI::App app_{"Tuneyard finds the fastest correct way to run a kernel, and remembers it.",
                "tuneyard"};
  std::vector<std::string> names_;
};

}  // namespace

Arguments parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  Grammar(arguments).parse(count, words);
  return arguments;
}

}  // namespace tuneyard::cli
