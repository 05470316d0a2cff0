#include "executor/aten/libtorch.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <set>

#include "executor/aten/module/bridge.h"
#include "executor/aten/module_file.h"
#include "support/error.h"
#include "support/fork.h"
#include "support/hash.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard::aten {
namespace {

template <typename Item>
bridge::Items<Item> items_of(const std::vector<Item>& items) {
  return {items.data(), std::ssize(items)};
}

/// A part of a graph as the module takes it, with only the values that it uses. The arguments are
/// as for LibTorch::prepare, and `graph` must outlive it.
class Description {
 public:
  Description(const graph::Graph& graph, const std::vector<int>& nodes,
              const std::vector<int>& inputs, const std::vector<int>& outputs);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const bridge::Program& program() const { return program_; }

 private:
  int add(int value);
  bridge::Items<int> add_all(const std::vector<int>& values);
  int number_of(int value);
  bridge::Items<bridge::Argument> describe(const std::vector<graph::Argument>& arguments);

  const graph::Graph& graph_;
  std::map<int, int> numbers_;
  std::vector<bridge::Value> values_;
  std::vector<bridge::Node> nodes_;
  std::deque<std::vector<bridge::Argument>> arguments_;
  std::deque<std::vector<int>> lists_;
  bridge::Program program_{};
};

static_assert(static_cast<int>(bridge::Argument::Kind::List) ==
              static_cast<int>(graph::Argument::Kind::List));

Description::Description(const graph::Graph& graph, const std::vector<int>& nodes,
                         const std::vector<int>& inputs, const std::vector<int>& outputs)
    : graph_(graph) {
  program_.inputs = add_all(inputs);
  nodes_.reserve(nodes.size());
  for (const int number : nodes) {
    const graph::Node& node = graph.nodes[number];
    nodes_.push_back(
        {node.id.c_str(), node.op.c_str(), describe(node.arguments), add_all(node.outputs)});
  }
  std::vector<int>& wanted = lists_.emplace_back(outputs);
  for (int& output : wanted) output = number_of(output);
  program_.outputs = items_of(wanted);
  program_.values = items_of(values_);
  program_.nodes = items_of(nodes_);
}

int Description::add(int value) {
  if (value == graph::kNoValue) return value;
  if (const auto known = numbers_.find(value); known != numbers_.end()) return known->second;
  const graph::Value& source = graph_.values[value];
  const int base = source.base < 0 ? graph::kNoValue : number_of(source.base);
  values_.push_back(
      {source.type.c_str(), items_of(source.shape), items_of(source.strides), base, source.offset});
  return numbers_[value] = count_of(values_) - 1;
}

bridge::Items<int> Description::add_all(const std::vector<int>& values) {
  std::vector<int>& numbers = lists_.emplace_back(values);
  for (int& number : numbers) number = add(number);
  return items_of(numbers);
}

int Description::number_of(int value) {
  invariant(numbers_.contains(graph_.root_of(value)),
            "a sequence uses a value that it neither takes nor has computed");
  return add(value);
}

bridge::Items<bridge::Argument> Description::describe(
    const std::vector<graph::Argument>& arguments) {
  std::vector<bridge::Argument>& described = arguments_.emplace_back();
  described.reserve(arguments.size());
  for (const graph::Argument& argument : arguments) {
    const bool is_value = argument.kind == graph::Argument::Kind::Tensor;
    described.push_back(
        {static_cast<bridge::Argument::Kind>(argument.kind), argument.name.c_str(),
         is_value ? number_of(static_cast<int>(argument.integer)) : argument.integer, argument.real,
         argument.text.c_str(), describe(argument.items)});
  }
  return items_of(described);
}

void check(bridge::Failure failure) {
  if (failure != nullptr) throw Error("{}", failure);
}

struct Module {
  Path file;
  std::string bytes;
  const bridge::Functions* functions = nullptr;

  Memory own(const bridge::Block& block) const {
    return {static_cast<std::byte*>(block.data), {block.owner, functions->release}, true};
  }

  Memory allocate(int64_t size, int device) const {
    bridge::Block block{};
    check(functions->allocate(std::max<int64_t>(size, 1), device, &block));
    return own(block);
  }
};

/// Sets `problem` if there is none.
std::optional<Module> try_load(const Path& file, std::string& problem) {
  std::optional<std::string> bytes = try_read_file(file);
  problem = fmt::format("{} is missing or damaged", file.string());
  if (!bytes || !is_sealed(*bytes)) return std::nullopt;
  void* handle = dlopen(file.c_str(), RTLD_NOW);
  void* entry = handle != nullptr ? dlsym(handle, bridge::kEntry) : nullptr;
  if (entry != nullptr)
    return Module{file, std::move(*bytes),
                  reinterpret_cast<const bridge::Functions* (*)()>(entry)()};
  problem = dlerror();
  return std::nullopt;
}

Module load_module(const Installation& installation, const Path& prebuilt) {
  const std::string name = module_name(installation);
  std::string problem;
  if (!prebuilt.empty()) {
    if (auto shipped = try_load(std::filesystem::absolute(prebuilt / name), problem))
      return *shipped;
  }
  const Path file = module_folder() / name;
  if (auto cached = try_load(file, problem)) return *cached;
  build_module(installation, file);
  if (auto built = try_load(file, problem)) return *built;
  throw Error(
      "cannot load the module that calls LibTorch ({}); name a compiler that suits LibTorch {} in "
      "TUNEYARD_CXX",
      problem, installation.build);
}

class ModuleSequence : public Sequence {
 public:
  ModuleSequence(const Module& code, const bridge::Program& program, int device)
      : module_(code),
        device_(device),
        inputs_(program.inputs.count),
        outputs_(program.outputs.count) {
    void* prepared = nullptr;
    check(code.functions->prepare(&program, device, &prepared));
    prepared_ = {prepared, code.functions->discard};
  }

  std::vector<Memory> run(const std::vector<std::byte*>& inputs) const override {
    invariant(inputs.size() == inputs_, "a sequence was given another number of inputs");
    std::vector<bridge::Block> blocks(outputs_);
    std::vector<Memory> outputs(outputs_);
    check(module_.functions->run(prepared_.get(), reinterpret_cast<void* const*>(inputs.data()),
                                 blocks.data()));
    for (size_t i = 0; i < outputs_; ++i) outputs[i] = module_.own(blocks[i]);
    // LibTorch gives an empty tensor no memory.
    for (Memory& output : outputs) {
      if (output.data == nullptr) output = module_.allocate(0, device_);
    }
    return outputs;
  }

 private:
  const Module& module_;
  int device_;
  size_t inputs_;
  size_t outputs_;
  std::shared_ptr<void> prepared_;
};

class LoadedLibTorch : public LibTorch {
 public:
  LoadedLibTorch(Installation installation, const Path& prebuilt)
      : installation_(std::move(installation)),
        backend_(load_libraries(installation_)),
        module_(load_module(installation_, prebuilt)) {}

  const Installation& installation() const override { return installation_; }

  Path module_file() const override {
    if (try_read_file(module_.file) == module_.bytes) return module_.file;
    // The artifact or the cache that it came from has gone.
    static const TemporaryFolder spare;
    Path file = spare.path() / module_.file.filename();
    replace_file(file, {module_.bytes});
    return file;
  }

  bool serves(const std::string& device) const override {
    if (device == "cpu") return true;
    const std::lock_guard lock(mutex_);
    if (served_.contains(device)) return true;
    // A GPU that is too new or too old for this build shows only when a kernel is launched.
    try {
      const graph::Value like{.type = "uint8", .element_bytes = 1, .shape = {2}};
      const Memory from = allocate(1, device);
      const Memory to = allocate(2, device);
      copy(like, {from.data, {0}, device}, {to.data, {1}, device});
      served_.insert(device);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  std::unique_ptr<Sequence> prepare(const graph::Graph& graph, const std::vector<int>& nodes,
                                    const std::vector<int>& inputs, const std::vector<int>& outputs,
                                    const std::string& device) const override {
    return std::make_unique<ModuleSequence>(
        module_, Description(graph, nodes, inputs, outputs).program(), number_of(device));
  }

  Memory allocate(int64_t bytes, const std::string& device) const override {
    return module_.allocate(bytes, number_of(device));
  }

  void copy(const graph::Value& like, const Strided& from, const Strided& to) const override {
    const auto value_of = [&](const Strided& side) {
      invariant(side.strides.size() == like.shape.size(), "a copy has strides of another rank");
      return bridge::Value{like.type.c_str(), items_of(like.shape), items_of(side.strides),
                           graph::kNoValue, 0};
    };
    const bridge::Value source = value_of(from);
    const bridge::Value target = value_of(to);
    check(module_.functions->copy(&source, from.data, number_of(from.device), &target, to.data,
                                  number_of(to.device)));
  }

  void* current_stream(const std::string& device) const override {
    void* stream = nullptr;
    check(module_.functions->current_stream(number_of(device), &stream));
    return stream;
  }

  std::shared_ptr<void> enter_stream(const std::string& device, void* stream) const override {
    void* guard = nullptr;
    check(module_.functions->enter_stream(number_of(device), stream, &guard));
    return {guard, module_.functions->leave_stream};
  }

  std::function<void()> capture(const std::function<void()>& enqueue) const override {
    const bridge::Functions* functions = module_.functions;
    void* begun = nullptr;
    check(functions->begin_capture(&begun));
    const std::shared_ptr<void> graph(begun, functions->discard_graph);
    try {
      enqueue();
    } catch (...) {
      functions->end_capture(begun);
      throw;
    }
    check(functions->end_capture(begun));
    return [functions, graph] { check(functions->replay(graph.get())); };
  }

  void seed(uint64_t seed) const override { check(module_.functions->seed(seed)); }
  void adopt_threads() const override { module_.functions->adopt_threads(); }

  std::string precision() const override {
    const char* text = nullptr;
    check(module_.functions->precision(&text));
    return text;
  }

  void set_precision(const std::string& text) const override {
    check(module_.functions->set_precision(text.c_str()));
  }

 private:
  int number_of(const std::string& device) const {
    constexpr int64_t kMostGpus = 128;  // LibTorch numbers them with a signed byte.
    if (device == "cpu") return bridge::kCpu;
    if (!backend_.empty() && device.starts_with(backend_ + ":")) {
      const int64_t number = parse_integer(device.substr(backend_.size() + 1)).value_or(-1);
      if (number >= 0 && number < kMostGpus) return static_cast<int>(number);
    }
    throw Error("LibTorch {} cannot use {} on this machine", installation_.build, device);
  }

  Installation installation_;
  std::string backend_;
  Module module_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> served_;
};

}  // namespace

const LibTorch& LibTorch::open(const Path& prebuilt) {
  struct Opening {
    std::mutex turn;
  };
  static std::atomic<const LibTorch*> opened = nullptr;
  if (opened == nullptr) {
    const std::lock_guard lock(of_this_process<Opening>().turn);
    if (opened == nullptr) opened = new LoadedLibTorch(usable_installation(), prebuilt);
  }
  return *opened;
}

}  // namespace tuneyard::aten
