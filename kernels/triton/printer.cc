// Prints a tile program as Triton: its loops, its reductions and its table of launches.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "ir/functions.h"
#include "kernels/gpu/module.h"
#include "kernels/memory_plan.h"
#include "kernels/triton/evaluator.h"
#include "kernels/triton/schedule.h"
#include "support/text.h"

namespace tuneyard::triton {
namespace {

using tile::Operation;

uint64_t mask_of(const std::vector<int>& axes) {
  uint64_t mask = 0;
  for (const int axis : axes) mask |= uint64_t{1} << axis;
  return mask;
}

class KernelPrinter {
 public:
  KernelPrinter(const tile::Program& program, const tile::Launch& launch,
                const LaunchSchedule& schedule, Arithmetic& arithmetic)
      : kernel_{program, launch, arithmetic, schedule.uses_descriptors},
        launch_(launch),
        is_persistent_(schedule.is_persistent) {
    if (schedule.keeps_rows) kernel_.rereads = rereads_of(launch);
  }

  KernelText run() {
    std::vector<Count> counts;
    counts.reserve(launch_.grid.size());
    for (const tile::Digit& digit : launch_.grid)
      counts.push_back(
          count_from(gpu::digit_in_call(kernel_.program, launch_, digit), digit.count));
    const auto task = [&](const std::string& number) {
      const std::vector<std::string> digits = digits_of(number, counts);
      for (size_t i = 0; i < digits.size(); ++i) {
        const tile::Digit& digit = launch_.grid[i];
        const std::string last =
            counts[i].name.empty() ? std::to_string(digit.count - 1) : counts[i].name + " - 1";
        const std::string own = times(
            digit.counts_down ? kernel_.let(fmt::format("{} - {}", last, digits[i])) : digits[i],
            digit.weight);
        const auto [part, is_new] = parts_.emplace(digit.dim, own);
        if (!is_new) part->second = kernel_.let(part->second + " + " + own);
      }
      for (const auto& [dim, part] : parts_) {
        if (!is_looped(dim)) kernel_.origins[dim] = times(part, launch_.dims[dim].span);
      }
      print_task();
    };
    if (launch_.workers == 0) {
      task(launch_.grid.empty() ? "" : kernel_.let("tl.program_id(0)"));
    } else {
      // One loop over tasks and steps lets the next task's loads start during this one's store.
      const std::string head =
          fmt::format("for task in tl.range(tl.program_id(0), {}, {}{}):", product_text(counts),
                      launch_.workers, is_persistent_ ? ", flatten=True" : "");
      kernel_.loop(head, [&] { task(kernel_.let("task + tl.full([], 0, tl.int32)")); });
    }
    return kernel_;
  }

 private:
  struct Count {
    int64_t most = 1;
    std::string name;  ///< Of its variable, if only a call knows it.
  };

  Count count_from(const std::optional<gpu::Pieces>& pieces, int64_t most) {
    return {most, pieces ? kernel_.let(kernel_.in_call(pieces)) : ""};
  }

  static int64_t most_of(std::span<const Count> counts) {
    Shape most(counts.size());
    std::ranges::transform(counts, most.begin(), &Count::most);
    return product(most);
  }

  static std::string product_text(std::span<const Count> counts) {
    std::vector<std::string> factors;
    Shape fixed;
    for (const Count& count : counts) {
      if (count.name.empty()) fixed.push_back(count.most);
      if (!count.name.empty())
        factors.push_back(count.name + (most_of(counts) > INT32_MAX ? ".to(tl.int64)" : ""));
    }
    if (factors.empty() || product(fixed) > 1) factors.push_back(std::to_string(product(fixed)));
    return factors.size() == 1 ? factors[0] : fmt::format("({})", join(factors, " * "));
  }

  /// A call's last group of tasks may go beyond its extent.
  void print_task() {
    const auto overhangs = [&](const tile::Digit& digit) {
      return digit.weight > 1 && kernel_.program.varying.contains(launch_.dims[digit.dim].extent);
    };
    const auto grouped = std::ranges::find_if(launch_.grid, overhangs);
    if (grouped == launch_.grid.end()) return print(launch_.body);
    const tile::Dim& dim = launch_.dims[grouped->dim];
    kernel_.loop(fmt::format("if {} < {}:", parts_.at(grouped->dim),
                             kernel_.in_call(gpu::Pieces{dim.extent, dim.span})),
                 [&] { print(launch_.body); });
  }

  /// Whether a task has several blocks of it, or it is a sweep's own.
  bool is_looped(int dim) const {
    const tile::Dim& cut = launch_.dims[dim];
    return cut.block < std::min(cut.span, cut.extent) ||
           (launch_.sweep && launch_.sweep->dim == dim);
  }

  std::string times(const std::string& value, int64_t factor) {
    return factor == 1 ? value : kernel_.let(fmt::format("{} * {}", value, factor));
  }

  /// The last is the fastest.
  std::vector<std::string> digits_of(const std::string& number, std::span<const Count> counts) {
    std::vector<std::string> digits;
    for (size_t i = 0; i < counts.size(); ++i) {
      std::string text = number;
      const std::span<const Count> faster = counts.subspan(i + 1);
      if (most_of(faster) > 1) text += " // " + product_text(faster);
      if (i > 0) text += " % " + product_text(counts.subspan(i, 1));
      if (most_of(counts) > INT32_MAX) text = fmt::format("({}).to(tl.int32)", text);
      digits.push_back(text == number ? text : kernel_.let(text));
    }
    return digits;
  }

  /// In the interpreter a loop's counter is a plain number, which lacks a tensor's methods.
  void count(const std::string& begin, const std::string& end,
             const std::function<void(const std::string&)>& body) {
    const std::string counter = fmt::format("i{}", kernel_.variables++);
    kernel_.loop(fmt::format("for {} in range({}, {}):", counter, begin, end),
                 [&] { body(kernel_.let(fmt::format("{} + tl.full([], 0, tl.int32)", counter))); });
  }

  std::string bound(const ExprPtr& expr) {
    if (expr->op == Op::Constant) return std::to_string(expr->value.integer);
    if (expr->op == Op::Read) {
      const auto local = kernel_.locals.find(expr->id);
      return local != kernel_.locals.end()
                 ? local->second.name
                 : kernel_.let(kernel_.number(expr->id) + ".to(tl.int32)");
    }
    if (expr->op == Op::Index) return parts_.at(expr->id);
    std::vector<std::string> args;
    for (const ExprPtr& arg : expr->args) {
      args.push_back(arg->op == Op::Constant ? constant_text(arg->type, arg->value) : bound(arg));
    }
    return kernel_.let(kernel_.arithmetic.operate(expr->op, ScalarType::Int32, args));
  }

  /// `end`, or the blocks that a call has if those are fewer.
  std::string cut_short(const ExprPtr& end, const Count& blocks) {
    const std::string own =
        end->op == Op::Constant ? constant_text(end->type, end->value) : bound(end);
    return kernel_.let(kernel_.arithmetic.operate(Op::Min, ScalarType::Int32, {own, blocks.name}));
  }

  void print(const tile::Block& block) {
    for (const tile::Statement& statement : block)
      std::visit([&](const auto& each) { print(each); }, statement.what);
  }

  void print(const tile::Loop& loop) {
    const int dim = loop.dims[0];
    const tile::Blocks blocks = blocks_of(launch_, loop);
    const std::string begin = bound(blocks.begin);
    const tile::Dim& cut = launch_.dims[dim];
    const std::string end =
        kernel_.program.varying.contains(cut.extent)
            ? cut_short(blocks.end, count_from(gpu::Pieces{cut.extent, cut.block}, cut.blocks()))
            : bound(blocks.end);
    count(begin, end, [&](const std::string& number) {
      kernel_.origins[dim] = times(number, launch_.dims[dim].block);
      if (loop.has_whole_blocks) kernel_.whole.insert(dim);
      print(loop.body);
    });
  }

  /// The dims of those `axes` that have several blocks, of which no loop around it has selected
  /// one.
  std::vector<int> dims_to_loop(const Operation& operation, const std::vector<int>& axes) const {
    std::vector<int> dims;
    for (const int axis : axes) {
      const int dim = operation.dims[axis];
      if (launch_.dims[dim].blocks() > 1 && !kernel_.origins.contains(dim)) dims.push_back(dim);
    }
    return dims;
  }

  /// Triton pipelines only an innermost loop, so a filter's rows and columns go into the same one.
  void for_each_block(const Operation& operation, const std::vector<int>& axes,
                      const std::function<void()>& body) {
    std::vector<int> dims = dims_to_loop(operation, axes);
    if (dims.empty()) return body();
    // The last part of a split dim may be shorter than the others, so it goes slowest.
    std::ranges::stable_partition(dims, [&](int dim) { return launch_.dims[dim].parts() > 1; });
    std::vector<Count> counts;
    for (const int dim : dims) {
      const auto axis =
          static_cast<int>(std::ranges::find(operation.dims, dim) - operation.dims.begin());
      auto blocks = gpu::axis_in_call(kernel_.program, operation, axis);
      if (blocks) blocks->length *= launch_.dims[dim].block;
      counts.push_back(count_from(blocks, launch_.dims[dim].blocks()));
    }
    const std::span<const Count> inner = std::span(counts).subspan(1);
    const tile::Blocks share = share_of(launch_, dims[0]);
    const auto times_inner = [&](std::string blocks) {
      if (most_of(counts) > INT32_MAX) blocks += ".to(tl.int64)";
      return most_of(inner) == 1 ? blocks : kernel_.let(blocks + " * " + product_text(inner));
    };
    const auto scaled = [&](const ExprPtr& blocks) -> std::string {
      if (blocks->op != Op::Constant) return times_inner(bound(blocks));
      if (blocks->value.integer == 0) return "0";
      std::vector<Count> factors = counts;
      factors[0] = {blocks->value.integer};
      return product_text(factors);
    };
    const std::string begin = scaled(share.begin);
    const std::string end =
        counts[0].name.empty() ? scaled(share.end) : times_inner(cut_short(share.end, counts[0]));
    count(begin, end, [&](const std::string& number) {
      const std::vector<std::string> digits = digits_of(number, counts);
      for (size_t i = 0; i < dims.size(); ++i)
        kernel_.origins[dims[i]] = times(digits[i], launch_.dims[dims[i]].block);
      body();
    });
  }

  std::vector<int> frame_of(const Operation& operation, std::vector<int> axes) const {
    std::erase_if(axes, [&](int axis) { return block_of(launch_, operation, axis) == 1; });
    return axes;
  }

  void print(const Operation& operation) {
    const Stage& stage = operation.stage;
    const auto is_pending = [&](const ExprPtr& read) {
      return stored_.contains(base_of(read->id));
    };
    if (std::ranges::any_of(operation.reads(), is_pending)) {
      kernel_.line("tl.debug_barrier()");
      stored_.clear();
    }
    for_each_block(operation, stage.parallel_axes(), [&] {
      Evaluator results(kernel_, operation, frame_of(operation, stage.parallel_axes()));
      ExprPtr last = stage.reduction ? stage.epilogue : stage.value;
      Value value;
      if (const auto dot = dot_of(kernel_.program, launch_, operation)) {
        value = multiply(operation, *dot, results, last);
      } else if (stage.reduction) {
        value = reduce(operation);
      }
      results.set_result(value);
      if (last) value = results.evaluate(last);
      results.store(value, operation.part == tile::kNoDim ? "" : parts_.at(operation.part));
    });
    if (!launch_.locals.contains(stage.buffer)) stored_.insert(base_of(stage.buffer));
  }

  int base_of(int buffer) const {
    const auto view = kernel_.program.views.find(buffer);
    return view == kernel_.program.views.end() ? buffer : view->second;
  }

  /// It may take a carried sum out of `epilogue`, to start from.
  Value multiply(const Operation& operation, const tile::Contraction& dot, Evaluator& results,
                 ExprPtr& epilogue) {
    const auto [rows, columns] = dot.sides;
    const bool carries = operation.updates() && epilogue->op == Op::Add &&
                         epilogue->args[1]->op == Op::Read &&
                         epilogue->args[1]->id == kReductionResult;
    // Hopper's instruction takes at least 64 rows, and any few columns.
    Shape shape = results.shape();
    const bool is_turned = !launch_.sweep && shape[0] < 64 && shape[1] >= 64;
    if (is_turned) std::swap(shape[0], shape[1]);
    const std::string sum =
        kernel_.let(carries ? results.broadcast(results.evaluate(epilogue->args[0])).name
                            : constant_text(ScalarType::Float32, {}, shape));
    if (carries) epilogue = nullptr;
    const std::array<ExprPtr, 2> factors = *tile::factors_of(operation.stage);
    for_each_block(operation, operation.stage.reduced_axes(), [&] {
      const auto factor = [&](int side, const std::vector<int>& frame) {
        Evaluator own(kernel_, operation, frame);
        const Value value = own.evaluate(factors[side == 0 ? dot.row_factor : 1 - dot.row_factor]);
        return own.broadcast(own.pad(own.as(value, dot.type), mask_of({dot.depth}), {})).name;
      };
      const int left = is_turned ? 1 : 0;
      const std::string a = factor(left, {dot.sides[left], dot.depth});
      const std::string b = factor(1 - left, {dot.depth, dot.sides[1 - left]});
      const char* precision =
          dot.is_tf32 ? ", input_precision=\"tf32\"" : ", input_precision=\"ieee\"";
      kernel_.line(fmt::format("{0} = tl.dot({1}, {2}, {0}{3})", sum, a, b,
                               is_16_bit_float(dot.type) ? "" : precision));
    });
    return {is_turned ? kernel_.let(fmt::format("tl.permute({}, [1, 0])", sum)) : sum,
            ScalarType::Float32, mask_of({rows, columns})};
  }

  /// A loop adds tiles element by element, so that threads meet only once, after it.
  Value reduce(const Operation& operation) {
    const Stage& stage = operation.stage;
    const Op op = *stage.reduction;
    const ScalarType type = bytes_of(stage.value->type) < 4 ? ScalarType::Int32 : stage.value->type;
    const Scalar identity = convert(identity_of(op, stage.value->type), stage.value->type, type);
    const std::vector<int> frame = frame_of(operation, stage.long_axes());
    const std::vector<int> kept = frame_of(operation, stage.parallel_axes());
    const bool loops = !dims_to_loop(operation, stage.reduced_axes()).empty();
    std::string total;
    if (loops)
      total =
          kernel_.let(constant_text(type, identity, Evaluator(kernel_, operation, frame).shape()));
    for_each_block(operation, stage.reduced_axes(), [&] {
      Evaluator terms(kernel_, operation, frame);
      const Value own = terms.as(terms.evaluate(stage.value), type);
      const Value term = terms.broadcast(terms.pad(own, mask_of(stage.reduced_axes()), identity));
      if (loops)
        kernel_.line(total + " = " + kernel_.arithmetic.operate(op, type, {total, term.name}));
      if (!loops) total = term.name;
    });
    for (int axis = count_of(frame) - 1; axis >= count_of(kept); --axis)
      total = kernel_.let(kernel_.arithmetic.reduce(op, total, axis));
    return Evaluator(kernel_, operation, kept).as({total, type, mask_of(kept)}, stage.value->type);
  }

  KernelText kernel_;
  const tile::Launch& launch_;
  bool is_persistent_;
  std::map<int, std::string> parts_;  // By dim, the number of the task's part.
  std::set<int> stored_;              // Buffers that were written since the last barrier.
};

bool has_float16(const tile::Program& program) {
  bool has = std::ranges::count(program.buffers, ScalarType::Float16, &TensorInfo::type) > 0;
  const auto look = [&](const ExprPtr& node) { has = has || node->op == Op::RoundToFloat16; };
  for (const tile::Launch& launch : program.launches) {
    for (const Operation* each : operations_in(launch.body)) {
      for_each_node(each->stage.value, look);
      if (each->stage.epilogue) for_each_node(each->stage.epilogue, look);
    }
  }
  return has;
}

nest::MemoryPlan plan_scratch(const tile::Program& program,
                              const std::vector<KernelText>& kernels) {
  nest::Nest nest;
  for (int id = 0; id < count_of(program.buffers); ++id) {
    const TensorInfo& buffer = program.buffers[id];
    nest.buffers.push_back(
        {buffer.type, id < program.argument_count ? nest::Storage::Input : nest::Storage::Scratch,
         buffer.bytes()});
  }
  for (const KernelText& kernel : kernels) {
    std::vector<int>& touched = nest.phases.emplace_back().buffers;
    touched.assign(kernel.pointers.begin(), kernel.pointers.end());
    for (const Descriptor& each : kernel.descriptors) touched.push_back(each.buffer);
  }
  return nest::plan_memory(nest);
}

}  // namespace

bool can_print(const gpu::Lowered& native) {
  const gpu::Target& target = native.target;
  bool can = target.multiplies_matrices_of(ScalarType::BFloat16);
  for (const Stage& stage : native.fusion.pipeline().stages) {
    for_each_node(stage.value, [&](const ExprPtr& node) {
      can = can && (node->op != Op::Call || has_function(functions()[node->id].name, target));
    });
  }
  return can;
}

std::string print_module(const Scheduled& scheduled, const gpu::Target& target) {
  const tile::Program& program = scheduled.program;
  Arithmetic arithmetic(target, has_float16(program));
  std::vector<KernelText> kernels;
  kernels.reserve(program.launches.size());
  for (size_t i = 0; i < program.launches.size(); ++i) {
    kernels.push_back(
        KernelPrinter(program, program.launches[i], scheduled.launches[i], arithmetic).run());
  }
  const nest::MemoryPlan memory = plan_scratch(program, kernels);
  const auto argument = [&](int id) {
    return fmt::format(R"(        {{"type": "{}", "place": {})",
                       signature_of(program.buffers[id].type),
                       id < program.argument_count ? id : -1 - memory.offsets[id]);
  };
  std::string functions;
  std::string table;
  for (int number = 0; number < count_of(kernels); ++number) {
    const KernelText& kernel = kernels[number];
    const tile::Launch& launch = program.launches[number];
    const LaunchSchedule& schedule = scheduled.launches[number];
    const int64_t blocks = launch.workers > 0 ? launch.workers : launch.tasks();
    const gpu::CallGrid grid = gpu::grid_in_call(program, launch);
    table += fmt::format(
        "    {{\"kernel\": {}, \"blocks\": {}, {}\"num_warps\": {}, \"num_stages\": {}, "
        "\"arguments\": [\n",
        gpu::kernel_name(number), blocks,
        grid.cuts.empty() ? "" : fmt::format("\"grid\": [{}], ", join(grid.written(blocks))),
        schedule.warps, schedule.stages);
    std::vector<std::string> parameters{"fault"};
    for (const int id : kernel.pointers) {
      parameters.push_back(fmt::format("b{}", id));
      table +=
          fmt::format("{}, \"bytes\": {}}},\n", argument(id), reach_in_bytes(program.buffers[id]));
    }
    for (const int id : kernel.numbers) {
      parameters.push_back(fmt::format("n{}", id));
      table +=
          fmt::format("        {{\"type\": \"i64\", \"place\": {}, \"by_value\": True}},\n", id);
    }
    for (size_t i = 0; i < kernel.descriptors.size(); ++i) {
      const auto& [id, shape, strides, block] = kernel.descriptors[i];
      parameters.push_back(fmt::format("d{}", i));
      table += fmt::format("{}, \"shape\": [{}], \"strides\": [{}], \"block\": [{}]}},\n",
                           argument(id), join(shape), join(strides), join(block));
    }
    table += "    ]},\n";
    functions += fmt::format("\n\n@triton.jit\ndef {}({}):\n{}", gpu::kernel_name(number),
                             join(parameters), kernel.text);
  }
  return fmt::format(R"(# Generated by Tuneyard for Triton, on {}.
import triton
import triton.language as tl
from triton.language.extra import libdevice
{}{}

# Arguments follow `fault`. Place i is tensor i, and -1 - i is byte i of the scratch memory. One
# with a shape is a tensor descriptor.
SCRATCH_BYTES = {}
LAUNCHES = [
{}]
)",
                     target.architecture, arithmetic.definitions(), functions, memory.shared_bytes,
                     table);
}

}  // namespace tuneyard::triton
