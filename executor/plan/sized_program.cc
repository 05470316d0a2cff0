#include "executor/plan/sized_program.h"

#include <algorithm>
#include <bit>

#include "ir/graph/in_place.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

constexpr size_t kMostKept = 512;

/// The given buffer that the step may overwrite with its result, or -1.
int updated_buffer(const Program& program, int index) {
  const Step& step = program.steps[index];
  const std::vector<int>& nodes = program.plan.regions[step.region].nodes;
  if (nodes.size() != 1 || !can_update_in_place(*program.graph, nodes[0])) return -1;
  const int root = program.graph->nodes[nodes[0]].inputs()[0];
  const auto runs_before = [&](int reader) {
    return reader <= index && program.steps[reader].queue() == step.queue();
  };
  for (const int id : step.reads) {
    const Buffer& buffer = program.buffers[id];
    if (buffer.value == root && buffer.kind == Buffer::Kind::Given &&
        std::ranges::all_of(buffer.readers, runs_before))
      return id;
  }
  return -1;
}

void describe_arguments(const graph::Graph& graph, const Step& step, const graph::Numbers& numbers,
                        SizedStep& sized) {
  const GeneratedRegion& generated = *step.generated;
  const Kernel* kernel = &generated.analysis->kernel;
  if (!keeps_ties(generated, numbers))
    throw InputError("a kernel of the plan does not serve these sizes");
  if (kernel->bounded) {
    Shape sizes;
    for (const BoundedSize& bound : kernel->bounded->bounds())
      sizes.push_back(numbers[generated.formulas.at(bound.name.text)].whole());
    sized.instance = kernel->bounded->at(sizes);
    if (!sized.instance->is_served)
      throw InputError("a kernel of the plan does not serve the sizes ({})", join(sizes, ","));
    kernel = &sized.instance->kernel;
  }
  sized.buffers = step.reads;
  sized.buffers.resize(kernel->input_count, -1);
  sized.buffers.insert(sized.buffers.end(), step.writes.begin(), step.writes.end());
  sized.offsets.resize(sized.buffers.size());
  for (size_t i = 0; i < sized.buffers.size(); ++i) {
    const TensorInfo& info = kernel->tensors[i];
    Argument& argument = sized.arguments.emplace_back(
        Argument{info.type, info.shape, info.strides.data(), nullptr, step.place != kHost});
    if (i >= step.reads.size() || !generated.inputs[i].packing.empty()) continue;
    const graph::Value& value = graph.values[generated.inputs[i].value];
    sized.offsets[i] = value.offset * value.element_bytes;
    if (value.formulas.empty()) continue;
    Shape& strides = sized.strides.emplace_back();
    Shape extents;
    for (const int axis : generated.input_axes[i]) {
      strides.push_back(value.strides[axis]);
      extents.push_back(value.shape[axis]);
    }
    if (extents != info.shape)
      throw InputError("a kernel of the plan cannot read {}", value.describe());
    argument.strides = strides.data();
  }
  for (size_t i = 0; i < step.writes.size(); ++i) {
    const graph::Value& value = graph.values[generated.outputs[i]];
    if (kernel->tensors[kernel->input_count + i].bytes() != value.bytes())
      throw InputError("a kernel of the plan cannot write {}", value.describe());
  }
}

}  // namespace

Resizer::Resizer(const Program& program, const DeviceRuntimes& runtimes,
                 const aten::LibTorch& library)
    : program_(program), runtimes_(runtimes), library_(library) {
  const graph::Graph& graph = *program.graph;
  SizedProgram own{typical_sizes(graph), &program};
  const graph::Numbers numbers =
      graph.formulas ? graph.formulas->evaluate(own.sizes) : graph::Numbers();
  for (const graph::Value& value : graph.values) own.values.push_back(&value);
  for (const Buffer& buffer : program.buffers) own.bytes.push_back(buffer.bytes);
  for (int index = 0; index < count_of(program.steps); ++index) {
    own.steps.push_back(sized_step(graph, index, numbers));
    const Step& step = program.steps[index];
    if (!step.is_transfer() && vary(graph, program.plan.regions[step.region].nodes))
      varying_steps_.push_back(index);
  }
  own_ = std::make_shared<const SizedProgram>(std::move(own));
  if (!graph.sizes.empty()) scratch_ = graph;
}

std::shared_ptr<const SizedStep> Resizer::sized_step(const graph::Graph& graph, int index,
                                                     const graph::Numbers& numbers) const {
  const Step& step = program_.steps[index];
  auto sized = std::make_shared<SizedStep>();
  if (step.generated) describe_arguments(graph, step, numbers, *sized);
  if (step.generated || step.is_transfer()) return sized;
  const auto roots_of = [&](std::vector<int> buffers) {
    for (int& id : buffers) id = program_.buffers[id].value;
    return buffers;
  };
  const std::string& device = runtimes_[step.place]->name();
  if (!runtimes_[step.place]->has_library())
    throw Error("this LibTorch does not run on {}", device);
  const std::vector<int>& nodes = program_.plan.regions[step.region].nodes;
  sized->updated = own_ ? own_->steps[index]->updated : updated_buffer(program_, index);
  if (sized->updated >= 0) sized->filled = filled_view(graph, nodes[0]);
  if (sized->filled) return sized;
  sized->sequence =
      library_.prepare(graph, nodes, roots_of(step.reads), roots_of(step.writes), device);
  if (sized->updated >= 0) {
    const graph::Graph form = in_place_form(graph, nodes[0]);
    sized->in_place = library_.prepare(form, {0}, form.inputs, {}, device);
  }
  return sized;
}

// Rounding up lets sizes that are near each other share one.
std::shared_ptr<const Program> Resizer::layout_for(Shape bytes) {
  bool fits = true;
  for (size_t id = 0; id < bytes.size(); ++id) {
    const Buffer& buffer = program_.buffers[id];
    if (buffer.kind != Buffer::Kind::Arena ||
        program_.graph->values[buffer.value].formulas.empty()) {
      bytes[id] = buffer.bytes;
      continue;
    }
    fits = fits && bytes[id] <= buffer.bytes;
    bytes[id] = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(bytes[id])));
  }
  if (fits) return nullptr;
  std::erase_if(layouts_, [](const auto& each) { return each.second.expired(); });
  if (const auto known = layouts_.find(bytes); known != layouts_.end()) {
    if (auto layout = known->second.lock()) return layout;
  }
  auto layout = std::make_shared<const Program>(with_room_for(program_, bytes));
  layouts_[std::move(bytes)] = layout;
  return layout;
}

std::shared_ptr<const SizedProgram> Resizer::resized(const Shape& sizes) {
  if (const std::string complaint = complaint_about(scratch_, sizes); !complaint.empty())
    throw InputError("{}", complaint);
  const graph::Numbers numbers = scratch_.formulas->evaluate(sizes);
  auto sized = std::make_shared<SizedProgram>(*own_);
  sized->sizes = sizes;
  for (int id = 0; id < count_of(scratch_.values); ++id) {
    graph::Value& value = scratch_.values[id];
    const graph::Value& root = scratch_.values[scratch_.root_of(id)];
    if (value.formulas.empty() && root.formulas.empty()) continue;
    resize(value, numbers);
    check_layout(value, root);
    sized->values[id] = &sized->resized.emplace_back(value);
  }
  for (size_t id = 0; id < sized->bytes.size(); ++id) {
    const graph::Value& value = scratch_.values[program_.buffers[id].value];
    if (!value.formulas.empty()) sized->bytes[id] = value.bytes();
  }
  for (const int index : varying_steps_) {
    for (const int node : program_.plan.regions[program_.steps[index].region].nodes)
      resize(scratch_.nodes[node].arguments, numbers);
    sized->steps[index] = sized_step(scratch_, index, numbers);
  }
  sized->layout = layout_for(sized->bytes);
  if (sized->layout) sized->program = sized->layout.get();
  return sized;
}

std::shared_ptr<const SizedProgram> Resizer::at(const Shape& sizes) {
  if (own_->sizes.empty() || sizes.empty() || sizes == own_->sizes) return own_;
  const std::lock_guard lock(mutex_);
  if (const auto known = known_.find(sizes); known != known_.end()) return known->second;
  std::shared_ptr<const SizedProgram> made = resized(sizes);
  if (order_.size() == kMostKept) {
    known_.erase(order_.front());
    order_.pop_front();
  }
  order_.push_back(sizes);
  return known_[sizes] = std::move(made);
}

}  // namespace tuneyard::plan
