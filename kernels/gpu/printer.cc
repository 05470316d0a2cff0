#include <algorithm>

#include "kernels/dead_code.h"
#include "kernels/gpu/codegen.h"
#include "kernels/gpu/expressions.h"
#include "kernels/gpu/module.h"
#include "kernels/memory_plan.h"
#include "kernels/spelling.h"
#include "support/text.h"

namespace tuneyard::gpu {
namespace {

class KernelPrinter : public nest::BlockPrinter {
 public:
  KernelPrinter(const nest::Nest& nest, const nest::Phase& phase, const Target& target,
                Helpers& helpers)
      : nest_(nest), phase_(phase), target_(target), expressions_(nest, phase, target, helpers) {}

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
    return Expressions::register_type(nest_.registers[value]);
  }
  std::string text_of(const nest::Operation& operation) override {
    return expressions_.operation(operation);
  }
  std::string text_of(const nest::Store& store) override { return expressions_.store(store); }
  std::string_view unroll_pragma() const override { return "unroll"; }
  std::string_view barrier() const override { return "__syncthreads();"; }

  const nest::Nest& nest_;
  const nest::Phase& phase_;
  const Target& target_;
  Expressions expressions_;
};

}  // namespace

std::string print_source(nest::Nest nest, const Target& target) {
  nest::remove_dead_code(nest);
  const nest::MemoryPlan memory = nest::plan_memory(nest);
  Helpers helpers(target);
  LaunchTable table{memory.shared_bytes};
  std::string kernels;
  for (int number = 0; number < count_of(nest.phases); ++number) {
    kernels += KernelPrinter(nest, nest.phases[number], target, helpers)
                   .run(number, memory, table.launches.emplace_back());
  }
  std::string rows;
  for (const std::vector<int64_t>& row : table.rows()) rows += fmt::format("  {},\n", join(row));
  return fmt::format(R"({}{}
// Bytes of scratch memory, and launches. Then for each launch: blocks, threads, bytes of shared
// memory, and how many pointers follow `fault`; i is tensor i, and -1 - i is byte i of the scratch.
extern "C" {{
__device__ i64 {}[] = {{
{}}};
}}
)",
                     helpers.preamble(), kernels, kLaunchTableName, rows);
}

}  // namespace tuneyard::gpu
