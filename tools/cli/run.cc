#include <nlohmann/json.hpp>

#include <algorithm>

#include "executor/kernel_executor.h"
#include "ir/npy.h"
#include "ir/parser.h"
#include "kernels/local_device.h"
#include "kernels/mapper.h"
#include "kernels/triton/compiler.h"
#include "kinds/kernel/kernel_tunable.h"
#include "runtime/client/winner_binary.h"
#include "support/text.h"
#include "tools/cli/arguments.h"
#include "tools/cli/option_choice.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

struct RunArguments : CommonArguments {
  WorkloadArguments workload = add_workload(parser, /*has_sizes=*/false);
  List inputs = parser.list("--input", "A=a.npy", "A file for an input", /*greedy=*/true);
  Text out = parser.text("--out", "DIR", "Gets NAME.npy for each output", {.required = true});
  Text device = add_device(parser);
  OptionArguments lookup{parser};
};

/// Also gives `workload` the sizes and the scalars that they imply.
std::vector<Tensor> read_inputs(const RunArguments& arguments, Workload& workload) {
  const ResolvedDef def = resolve(parse_entry(workload.source, workload.entry), workload.source);
  const std::map<std::string, std::string> files =
      named_values(arguments.inputs, "--input", "A=a.npy");
  std::vector<std::string> names(def.input_count);
  for (int id = 0; id < def.input_count; ++id) names[id] = def.tensors[id].name.text;
  for (const auto& [name, path] : files) {
    if (std::ranges::count(names, name) == 0)
      throw InputError("{} has no input called '{}' (it has {})", def.name, name, join(names));
    if (workload.scalars.contains(name))
      throw InputError("'{}' is given by both --input and --scalar", name);
  }
  std::vector<Tensor> inputs;
  std::vector<Shape> shapes;
  for (int id = 0; id < def.input_count; ++id) {
    const TensorInfo declared{.name = names[id],
                              .type = def.tensors[id].type.value_or(ScalarType::Float32)};
    const bool is_scalar = def.tensors[id].dimensions.empty();
    if (files.contains(declared.name)) {
      const std::string& path = files.at(declared.name);
      const Tensor& tensor = inputs.emplace_back(with_type_of(declared, read_npy(path), path));
      if (is_scalar && is_integer(tensor.type))
        workload.scalars[declared.name] = fmt::format("{}", widen(tensor.get({}), tensor.type));
    } else if (is_scalar && workload.scalars.contains(declared.name)) {
      inputs.emplace_back(Tensor::allocate(declared))
          .set({}, parse_scalar(workload.scalars.at(declared.name), declared));
    } else {
      throw InputError("the input '{0}' is missing; add {1}", declared.name,
                       is_scalar ? fmt::format("--scalar {}=VALUE", declared.name)
                                 : fmt::format("--input {}=FILE.npy", declared.name));
    }
    shapes.push_back(inputs.back().shape);
  }
  workload.sizes = sizes_from_shapes(def, shapes);
  return inputs;
}

/// `choice` becomes the default if it is a Triton winner that cannot run here.
std::unique_ptr<KernelExecutor> executor_for(const RunArguments& arguments,
                                             const KernelTunable& tunable, const Mapper& mapper,
                                             const LocalDevice& device, OptionChoice& choice) {
  const Kernel& kernel = tunable.analysis().kernel;
  const Path binaries = CacheFolder(arguments.cache).binaries();
  const std::string source = mapper.generate(choice.point);
  const BinaryCache cache(binaries);
  try {
    if (choice.record && triton::is_source(source))
      adopt_binary(*choice.record, source, *find_toolchain(device.hardware, ""), cache);
    return compile(kernel, source, device, binaries, own_executable());
  } catch (const Error& error) {
    if (!arguments.lookup.looks_up() || !triton::is_source(source)) throw;
    warn_of_unusable_winner(tunable.title(), error);
  }
  choice = {mapper.space().default_point(), "default"};
  return compile(kernel, mapper.generate(choice.point), device, binaries, own_executable());
}

Exit run(const RunArguments& arguments) {
  arguments.workload.refuse_model("run", "run it from Python, with tuneyard.compile");
  std::error_code ignored;
  const Path folder = arguments.out;
  if (folder.empty() || (std::filesystem::exists(folder, ignored) &&
                         !std::filesystem::is_directory(folder, ignored))) {
    throw InputError("--out must name a folder, and '{}' is not one", arguments.out);
  }
  // With no device named, it is the CPU, and no driver need be started.
  const LocalDevice device =
      find_devices(arguments.device == "all" ? "cpu" : arguments.device).front();
  const HardwareClass& hardware = device.hardware;
  Workload workload = arguments.workload.read();
  if (kind_of(workload).is_handwritten) {
    throw InputError(
        "run takes a kernel; a template's winner goes into your own build, by way of 'tuneyard "
        "emit --format header'");
  }
  if (workload.kind != kDefaultKind) throw InputError("run takes a kernel");
  const std::vector<Tensor> inputs = read_inputs(arguments, workload);
  const auto tunable =
      std::static_pointer_cast<const KernelTunable>(check_aloud(workload, arguments));
  const Kernel& kernel = tunable->analysis().kernel;
  const auto mapper = make_mapper(kernel, hardware);
  const ClientSettings client = client_settings(arguments, arguments.lookup);
  WinnerFinder finder(client);
  OptionChoice choice =
      choose_options(arguments.lookup, client, finder, *tunable, device, mapper->space());
  const std::vector<Tensor> outputs =
      executor_for(arguments, *tunable, *mapper, device, choice)->run(inputs);

  make_folder(folder);
  Json written = Json::array();
  for (int i = 0; i < kernel.output_count; ++i) {
    const TensorInfo& output = kernel.tensors[kernel.input_count + i];
    const Path path = folder / (output.name + ".npy");
    write_npy(path, outputs[i]);
    written.push_back({{"name", output.name},
                       {"path", path.string()},
                       {"type", name_of(output.type)},
                       {"shape", output.shape}});
    if (!arguments.json)
      say(fmt::format("{}: {}, with the {} options", path.string(), output.describe(),
                      choice.origin));
  }
  if (arguments.json) {
    print_document({{"hardware", hardware.describe()},
                    {"options", to_json(mapper->space().options_at(choice.point))},
                    {"origin", choice.origin},
                    {"tier", name_of(choice.tier)},
                    {"outputs", written}});
  }
  return Exit::Done;
}

}  // namespace

void add_run(const Parser& parser) {
  parser.command("run", run, "Run a kernel on .npy files",
                 "tuneyard run examples/matmul.tc --input A=a.npy --input B=b.npy --out results");
}

}  // namespace tuneyard::cli
