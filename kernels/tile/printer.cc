// The printed form of a tile program, which docs/tiles.md explains.
#include <fmt/format.h>

#include <algorithm>

#include "ir/functions.h"
#include "kernels/spelling.h"
#include "kernels/tile/contraction.h"
#include "kernels/tile/program.h"
#include "support/text.h"

namespace tuneyard::tile {
namespace {

using Names = std::vector<std::string>;

class TilePrinter {
 public:
  explicit TilePrinter(const Program& program) : program_(program) {}

  std::string run() {
    for (const Launch& launch : program_.launches) print(launch);
    return text_;
  }

 private:
  void line(const std::string& content) { text_ += std::string(2 * depth_, ' ') + content + "\n"; }

  /// A tensor that is written several times has several buffers.
  const std::string& name_of(int buffer) {
    const auto [named, is_new] = names_.emplace(buffer, program_.buffers[buffer].name);
    if (!is_new || buffer < program_.argument_count) return named->second;
    const auto is_namesake = [&](const TensorInfo& other) { return other.name == named->second; };
    const auto first = program_.buffers.begin();
    const int64_t taken =
        std::count_if(first, first + program_.argument_count, is_namesake) + uses_[named->second]++;
    if (taken > 0) named->second += fmt::format(".{}", taken);
    return named->second;
  }

  static std::string cut_of(const Dim& dim) {
    return fmt::format("{} by {}", dim.extent, dim.block);
  }

  void print(const Launch& launch) {
    launch_ = &launch;
    Names tasks;
    for (int i = 0; i < count_of(launch.dims); ++i) {
      const Dim& dim = launch.dims[i];
      if (dim.parts() > 1) tasks.push_back(fmt::format("d{} in {} by {}", i, dim.extent, dim.span));
    }
    std::string head = tasks.empty() ? "launch" : "launch " + join(tasks);
    Names digits;
    for (const Digit& digit : launch.grid) {
      digits.push_back(fmt::format("{} of d{}", digit.count, digit.dim));
      if (digit.weight > 1) digits.back() += fmt::format(" times {}", digit.weight);
      if (digit.counts_down) digits.back() += " downwards";
    }
    if (digits.size() > tasks.size() || std::ranges::any_of(launch.grid, &Digit::counts_down) ||
        !std::ranges::is_sorted(launch.grid, {}, &Digit::dim))
      head += fmt::format(", in the order ({})", join(digits));
    if (launch.workers > 0) head += fmt::format(", on {} workers", launch.workers);
    line(head + ":");
    ++depth_;
    Names locals;
    for (const auto& [buffer, local] : launch.locals) {
      const TensorInfo tile = tile_of(program_, launch, buffer);
      locals.push_back(fmt::format("{}[{}]", name_of(buffer), join(tile.shape, ",")));
    }
    if (!locals.empty()) line("local " + join(locals));
    print(launch.body);
    --depth_;
  }

  void print(const Block& block) {
    for (const Statement& statement : block)
      std::visit([&](const auto& each) { print(each); }, statement.what);
  }

  void print(const Loop& loop) {
    Names cuts;
    for (const int dim : loop.dims)
      cuts.push_back(fmt::format("d{} in {}", dim, cut_of(launch_->dims[dim])));
    if (loop.begin) {
      Names numbers;
      for (int dim = 0; dim < count_of(launch_->dims); ++dim)
        numbers.push_back(fmt::format("#d{}", dim));
      cuts.push_back(
          fmt::format("blocks {} to {}", text_of(loop.begin, numbers), text_of(loop.end, numbers)));
    }
    line(fmt::format("for {}:", join(cuts)));
    ++depth_;
    print(loop.body);
    --depth_;
  }

  void print(const Operation& operation) {
    const Stage& stage = operation.stage;
    Names axes;
    Names whole;
    Names reduced;
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      const int dim = operation.dims[axis];
      if (stage.extents[axis] == 1) {
        axes.emplace_back("0");
        continue;
      }
      const Dim cut = dim == kNoDim ? Dim{stage.extents[axis]} : launch_->dims[dim];
      axes.push_back(dim == kNoDim ? fmt::format("a{}", axis) : fmt::format("d{}", dim));
      if (axis >= stage.rank) reduced.push_back(axes.back());
      if (dim == kNoDim || (launch_->is_lone() && cut.parts() == 1))
        whole.push_back(fmt::format("{} in {}", axes.back(),
                                    cut.blocks() > 1 ? cut_of(cut) : std::to_string(cut.extent)));
    }
    std::string value = text_of(stage.value, axes);
    if (const auto factors = factors_of(stage);
        factors && contraction_of(stage, program_.buffers)) {
      value = fmt::format("dot<{}>({}, {})", join(reduced, ","), text_of((*factors)[0], axes),
                          text_of((*factors)[1], axes));
    } else if (stage.reduction) {
      static const std::map<Op, std::string_view> words{
          {Op::Add, "sum"}, {Op::Multiply, "product"}, {Op::Min, "min"}, {Op::Max, "max"}};
      value = fmt::format("{}<{}>({})", words.at(*stage.reduction), join(reduced, ","), value);
    }
    result_ = value;
    if (stage.epilogue) value = text_of(stage.epilogue, axes);
    std::string target = text_of(stage.target(program_.buffers), axes);
    if (operation.part != kNoDim) target += fmt::format("[#d{}]", operation.part);
    line(fmt::format("{} = {}{}", target, value, whole.empty() ? "" : " where " + join(whole)));
  }

  std::string text_of(const ExprPtr& expr, const Names& axes, bool is_operand = false) {
    const bool is_infix = expr->op >= Op::Negate && expr->op <= Op::Select && expr->op != Op::Min &&
                          expr->op != Op::Max;
    Names args;
    for (const ExprPtr& arg : expr->args) args.push_back(text_of(arg, axes, is_infix));
    const std::string text = spell(*expr, args, axes);
    return is_infix && is_operand ? "(" + text + ")" : text;
  }

  std::string spell(const Expr& expr, const Names& args, const Names& axes) {
    const auto call = [&](std::string_view name) {
      return fmt::format("{}({})", name, join(args));
    };
    switch (expr.op) {
      case Op::Constant:
        return is_float(expr.type) ? fmt::format("{:g}", expr.value.real)
                                   : fmt::format("{}", widen(expr.value, expr.type));
      case Op::Index: return axes[expr.id];
      case Op::Read:
        if (expr.id == kReductionResult) return result_;
        return fmt::format("{}[{}]", name_of(expr.id), join(args, ","));
      case Op::Cast: return call(tuneyard::name_of(expr.type));
      case Op::RoundToFloat16: return call("float16");
      case Op::RoundToBFloat16: return call("bfloat16");
      case Op::Call: return call(functions()[expr.id].name);
      case Op::Min: return call("min");
      case Op::Max: return call("max");
      case Op::Negate: return "-" + args[0];
      case Op::Not: return "!" + args[0];
      case Op::Modulo: return join(args, " % ");
      case Op::Select: return fmt::format("{} ? {} : {}", args[0], args[1], args[2]);
      default: return join(args, fmt::format(" {} ", nest::symbol_of(expr.op)));
    }
  }

  const Program& program_;
  const Launch* launch_ = nullptr;
  std::map<int, std::string> names_;
  std::map<std::string, int> uses_;
  std::string result_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const Program& program) { return TilePrinter(program).run(); }

}  // namespace tuneyard::tile
