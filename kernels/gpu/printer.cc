// Prints a nest as CUDA or HIP.
#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "ir/functions.h"
#include "kernels/dead_code.h"
#include "kernels/gpu/codegen.h"
#include "kernels/gpu/helpers.h"
#include "kernels/gpu/in_call.h"
#include "kernels/gpu/module.h"
#include "kernels/memory_plan.h"
#include "kernels/spelling.h"
#include "support/text.h"

namespace tuneyard::gpu {
namespace {

using nest::affine_text;
using nest::Code;
using nest::list_of;
using nest::name_of;
using nest::type_name;

constexpr const char* kNoteOnNumbers =
    R"(// A parameter n<i> is an extent or a stride of the call, in the place of tensor i. Blocks of -m are
// followed by f, a count, and so many pairs of i and l: a call has f blocks times each n<i> / l,
// rounded up, but at most m.
)";

std::string literal(ScalarType type, int64_t bits) {
  if (!is_float(type)) return fmt::format("({}){}", type_name(type), nest::integer_literal(bits));
  const auto value = std::bit_cast<double>(bits);
  const bool single = type == ScalarType::Float32;
  if (std::isfinite(value)) return fmt::format("{:a}{}", value, single ? "f" : "");
  return fmt::format("({})__uint_as_float({:#x}u)", type_name(type),
                     std::bit_cast<uint32_t>(static_cast<float>(value)));
}

/// The type that has the bits of `count` elements.
std::string words_type(int64_t count, ScalarType type) {
  const int64_t bytes = count * bytes_of(type);
  return bytes <= 4 ? fmt::format("u{}", 8 * bytes) : fmt::format("u32x{}", bytes / 4);
}

std::string function_call(const nest::Operation& operation, Helpers& helpers) {
  const Function& function = functions()[operation.id];
  if (function.name == "fdivide")
    return fmt::format("{} / {}", name_of(operation.args[0]), name_of(operation.args[1]));
  if (operation.type.type == ScalarType::Float64)
    return fmt::format("{}({})", function.name, list_of(operation.args));
  if (function.name == "sqrt") return helpers.call("square_root", list_of(operation.args));
  // The vendors' float32 Bessel and gamma functions are too loose.
  if (function.name.ends_with("gamma") || function.accuracy == Function::Accuracy::Absolute)
    return fmt::format("(f32){}({})", function.name, list_of(operation.args, "(f64)"));
  return fmt::format("{}f({})", function.name, list_of(operation.args));
}

class KernelPrinter : public nest::BlockPrinter {
 public:
  KernelPrinter(const nest::Nest& nest, const nest::Phase& phase, const std::set<int>& numbers,
                const Target& target, Helpers& helpers)
      : nest_(nest), phase_(phase), numbers_(numbers), target_(target), helpers_(helpers) {}

  /// Also fills in `launch`.
  std::string run(int number, const nest::MemoryPlan& memory, LaunchTable::Launch& launch) {
    launch = {phase_.tasks, phase_.threads};
    std::vector<std::string> parameters{"int* fault"};
    std::vector<std::string> opening{
        fmt::format("const {} = blockIdx.x;", declaration(phase_.task)),
        fmt::format("const {} = threadIdx.x;", declaration(phase_.thread))};
    for (const int id : phase_.buffers) {
      const nest::Buffer& buffer = nest_.buffers[id];
      const std::string type = type_name(nest::stored_type(buffer.type));
      if (buffer.storage == nest::Storage::Shared) {
        if (launch.shared_bytes == 0)
          opening.emplace_back("extern __shared__ __attribute__((aligned(16))) u8 shared[];");
        opening.push_back(
            fmt::format("{0}* const b{1} = ({0}*)(shared + {2});", type, id, buffer.offset));
        launch.shared_bytes = std::max(launch.shared_bytes, buffer.offset + buffer.bytes);
        continue;
      }
      if (numbers_.contains(id)) {
        parameters.push_back(fmt::format("i64 n{}", id));
        launch.arguments.push_back(id);
        continue;
      }
      // A compiler may carry an access through a restrict pointer across a barrier.
      const bool is_read_only = std::ranges::count(phase_.read_only, id) > 0;
      parameters.push_back(is_read_only ? fmt::format("const {}* __restrict__ b{}", type, id)
                                        : fmt::format("{}* b{}", type, id));
      launch.arguments.push_back(buffer.storage == nest::Storage::Scratch ? -1 - memory.offsets[id]
                                                                          : id);
    }
    line("");
    print_block(fmt::format("extern \"C\" __global__ void __launch_bounds__({}, {}) {}({})",
                            phase_.threads, occupancy(), kernel_name(number), join(parameters)),
                phase_.body, opening);
    return take_text();
  }

 private:
  /// CUDA counts blocks on a multiprocessor. HIP counts warps on each of its four parts.
  int64_t occupancy() const {
    return target_.is_nvidia() ? phase_.min_blocks
                               : ceil_div(phase_.min_blocks * phase_.threads, 4 * target_.warp);
  }

  std::string type_of(nest::Register value) override {
    const auto [type, lanes] = nest_.registers[value];
    return type_name(type) + (lanes == 1 ? "" : fmt::format("x{}", lanes));
  }
  std::string_view unroll_pragma() const override { return "unroll"; }

  std::string text_of(const nest::Barrier& barrier) override {
    using enum nest::Barrier::Kind;
    if (barrier.kind == Threads) return "__syncthreads()";
    if (barrier.kind == Commit) return helpers_.call("commit_copies", "");
    return helpers_.call(fmt::format("await_copies_{}", barrier.pending), "");
  }

  std::string text_of(const nest::Copy& copy) override {
    const int bytes = copy.count * bytes_of(nest_.buffers[copy.buffer].type);
    return helpers_.call(
        fmt::format("copy_async_{}", bytes),
        fmt::format("&{}, &{}, {}", nest::element_text(copy.buffer, copy.address),
                    nest::element_text(copy.source, copy.from),
                    copy.condition == nest::kNone ? "true" : name_of(copy.condition)));
  }

  std::string lane(nest::Register vector, int64_t number) const {
    return name_of(vector) + std::string(nest_.registers[vector].lanes == 1
                                             ? ""
                                             : dialect_of(target_).lanes.at(number));
  }

  std::string text_of(const nest::Operation& operation) override {
    const ScalarType type = operation.type.type;
    const std::vector<nest::Register>& args = operation.args;
    switch (operation.code) {
      case Code::Constant: return literal(type, operation.number);
      case Code::Address: return affine_text(operation.address);
      case Code::Operate: return operate(operation);
      case Code::Fma:
        return fmt::format("fma{}({})", type == ScalarType::Float32 ? "f" : "", list_of(args));
      case Code::Broadcast:
        return fmt::format("{{{}}}", list_of(std::vector(operation.type.lanes, args[0])));
      case Code::Lane: return lane(args[0], operation.number);
      case Code::Check:
        return helpers_.call("check", fmt::format("{}, {}, {}, fault", list_of(args),
                                                  operation.number, operation.id));
      case Code::Quotient:
      case Code::Remainder:
        return fmt::format("(u{})({}) {} {}u", 8 * bytes_of(type), affine_text(operation.address),
                           operation.code == Code::Quotient ? '/' : '%', operation.number);
      case Code::Swizzle:
        return fmt::format("({0}) ^ (({0}) >> {1} & {2})", affine_text(operation.address),
                           std::countr_zero(std::max<uint64_t>(operation.number, 8)),
                           std::min<int64_t>(operation.number, 8) - 1);
      case Code::Load: {
        if (numbers_.contains(operation.id))
          return fmt::format("({})n{}", type_name(type), operation.id);
        const ScalarType held = nest_.buffers[operation.id].type;
        return widen(read(operation.id, "", operation.address), held);
      }
      case Code::LoadWords:
        return read(operation.id, words_type(operation.number, nest_.buffers[operation.id].type),
                    operation.address);
      case Code::Unpack: return unpack(operation);
      case Code::Pack: return pack(operation);
      case Code::Exchange:
        return helpers_.call("exchange",
                             fmt::format("{}, {}", list_of(args, bytes_of(type) < 4 ? "(i32)" : ""),
                                         operation.number));
      case Code::LoadMatrices:
        return helpers_.call(operation.number == 1 ? "load_matrices_transposed" : "load_matrices",
                             "&" + nest::element_text(operation.id, operation.address));
      case Code::MultiplyMatrices:
        return helpers_.call(
            fmt::format("multiply_{}", tuneyard::name_of(static_cast<ScalarType>(operation.id))),
            list_of(args));
      default: bug("not an operation of GPUs");
    }
  }

  std::string operate(const nest::Operation& operation) {
    const Op op = operation.op;
    const ScalarType operand = nest_.registers[operation.args.back()].type;
    const std::string a = name_of(operation.args.front());
    const std::string b = name_of(operation.args.back());
    const std::string both = list_of(operation.args);
    // Signed overflow has to wrap around, and there is no flag for that.
    const std::string wrapping = is_float(operand)        ? ""
                                 : bytes_of(operand) == 8 ? "(u64)"
                                                          : "(u32)";
    switch (op) {
      case Op::Cast: return cast(a, operand, operation.type.type);
      case Op::RoundToFloat16: return widen(narrow(a, ScalarType::Float16), ScalarType::Float16);
      case Op::RoundToBFloat16: return widen(narrow(a, ScalarType::BFloat16), ScalarType::BFloat16);
      case Op::Negate: return is_float(operand) ? "-" + a : fmt::format("0u - {}{}", wrapping, a);
      case Op::Not: return "!" + a;
      case Op::Min: return helpers_.call("least", both);
      case Op::Max: return helpers_.call("greatest", both);
      case Op::Select: return fmt::format("{} ? {} : {}", a, name_of(operation.args[1]), b);
      case Op::Call: return function_call(operation, helpers_);
      case Op::Divide: return is_float(operand) ? a + " / " + b : helpers_.call("divide", both);
      case Op::Modulo:
        if (!is_float(operand)) return helpers_.call("modulo", both);
        return helpers_.call(
            "towards_divisor",
            fmt::format("fmod{}({}), {}", operand == ScalarType::Float32 ? "f" : "", both, b));
      case Op::Add:
      case Op::Subtract:
      case Op::Multiply:
        return fmt::format("{0}{1} {2} {0}{3}", wrapping, a, nest::symbol_of(op), b);
      default: return fmt::format("{} {} {}", a, nest::symbol_of(op), b);
    }
  }

  std::string cast(const std::string& value, ScalarType from, ScalarType to) {
    if (!is_float(from) || !is_integer(to)) return fmt::format("({}){}", type_name(to), value);
    return helpers_.call(
        "saturate",
        fmt::format("{}, {}, {}", value, literal(to, static_cast<int64_t>(lowest_of(to))),
                    literal(to, static_cast<int64_t>(highest_of(to)))));
  }

  /// As `type`, or with "" as the buffer's own.
  std::string read(int buffer, const std::string& type, const Affine& address) {
    std::string element = nest::element_text(buffer, address);
    const std::string pointer =
        fmt::format("{}&{}", type.empty() ? "" : "(const " + type + "*)", element);
    if (std::ranges::count(phase_.read_only, buffer) > 0)
      return helpers_.call("read_only", pointer);
    return type.empty() ? element : "*" + pointer;
  }

  std::string widen(const std::string& stored, ScalarType type) {
    if (type == ScalarType::Bool) return stored + " != 0";
    return is_16_bit_float(type)
               ? helpers_.call(fmt::format("from_{}", tuneyard::name_of(type)), stored)
               : stored;
  }

  std::string narrow(const std::string& value, ScalarType type) {
    return is_16_bit_float(type)
               ? helpers_.call(fmt::format("to_{}", tuneyard::name_of(type)), value)
               : value;
  }

  std::string unpack(const nest::Operation& operation) {
    const auto type = static_cast<ScalarType>(operation.id);
    const int64_t start = operation.number * bytes_of(type);
    std::string bits = lane(operation.args[0], start / 4);
    if (bytes_of(type) == 8)
      bits = fmt::format("((u64){} << 32 | {})", lane(operation.args[0], start / 4 + 1), bits);
    if (start % 4 != 0) bits = fmt::format("({} >> {})", bits, 8 * (start % 4));
    if (type == ScalarType::Float32) return fmt::format("__uint_as_float({})", bits);
    if (type == ScalarType::Float64) return fmt::format("__longlong_as_double((i64){})", bits);
    return widen(fmt::format("({}){}", type_name(nest::stored_type(type)), bits), type);
  }

  std::string pack(const nest::Operation& operation) {
    const auto type = static_cast<ScalarType>(operation.id);
    const int size = bytes_of(type);
    std::vector<std::string> words(operation.type.lanes);
    for (int i = 0; i < count_of(operation.args); ++i) {
      std::string bits = narrow(name_of(operation.args[i]), type);
      if (type == ScalarType::Float32) bits = fmt::format("__float_as_uint({})", bits);
      if (type == ScalarType::Float64) bits = fmt::format("__double_as_longlong({})", bits);
      std::string& word = words[i * size / 4];
      if (size < 4) bits = fmt::format("(u{}){}", 8 * size, bits);
      word +=
          word.empty() ? "(u32)" + bits : fmt::format(" | (u32){} << {}", bits, i * size % 4 * 8);
      if (size == 8) words[2 * i + 1] = fmt::format("(u32)((u64){} >> 32)", bits);
    }
    return words.size() == 1 ? words[0] : fmt::format("{{{}}}", join(words));
  }

  std::string text_of(const nest::Store& store) override {
    const ScalarType type = nest_.buffers[store.buffer].type;
    const std::string element = nest::element_text(store.buffer, store.address);
    if (store.count == 1)
      return fmt::format("{} = {}", element, narrow(name_of(store.value), type));
    return fmt::format("*({}*)&{} = {}", words_type(store.count, type), element,
                       name_of(store.value));
  }

  const nest::Nest& nest_;
  const nest::Phase& phase_;
  const std::set<int>& numbers_;  // The buffers that come by value.
  const Target& target_;
  Helpers& helpers_;
};

}  // namespace

std::string print_source(nest::Nest nest, const tile::Program& program, const Target& target) {
  nest::remove_dead_code(nest);
  const nest::MemoryPlan memory = nest::plan_memory(nest);
  Helpers helpers(target);
  LaunchTable table{memory.shared_bytes};
  const std::set<int> numbers = numbers_of(program);
  std::string kernels;
  for (int number = 0; number < count_of(nest.phases); ++number) {
    kernels += KernelPrinter(nest, nest.phases[number], numbers, target, helpers)
                   .run(number, memory, table.launches.emplace_back());
    table.launches.back().grid = grid_in_call(program, program.launches[number]);
  }
  std::string rows;
  for (const std::vector<int64_t>& row : table.rows()) rows += fmt::format("  {},\n", join(row));
  return fmt::format(R"({}{}
// Bytes of scratch memory, and launches. Then for each launch: blocks, threads, bytes of shared
// memory, and how many pointers follow `fault`; i is tensor i, and -1 - i is byte i of the scratch.
{}extern "C" {{
__device__ i64 {}[] = {{
{}}};
}}
)",
                     helpers.preamble(), kernels, numbers.empty() ? "" : kNoteOnNumbers,
                     kLaunchTableName, rows);
}

}  // namespace tuneyard::gpu
