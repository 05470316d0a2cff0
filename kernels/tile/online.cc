// Finds the stages that one sweep can compute: a reduction, the later sums that depend on it, the
// products that only those read, and the elementwise stages that finish each row.
#include "kernels/tile/online.h"

#include <algorithm>
#include <bit>

#include "kernels/tile/contraction.h"
#include "kernels/tile/sweep_builder.h"

namespace tuneyard::tile {
namespace {

constexpr int64_t kLargestSweptTerm = 2000;

/// A stage in the sweep's indices.
struct Placed {
  int stage = 0;
  ExprPtr target;
  ExprPtr value;
  Shape width;
  int64_t size = 1;  ///< About that of what takes the place of a read of it.
};

class SweepFinder {
 public:
  /// It looks at the stages from `first` to before `end`, apart from those that are `taken`.
  SweepFinder(const Fusion& fusion, Program& program, int first, int end,
              const std::set<int>& taken)
      : fusion_(fusion),
        pipeline_(fusion.pipeline()),
        stages_(pipeline_.stages),
        taken_(taken),
        end_(end),
        builder_(program, rows_of(stages_[first]), extent_of_reduced(stages_[first])) {
    for (int index = 0; index < count_of(stages_); ++index) writers_[stages_[index].buffer] = index;
    const Stage& stage = stages_[first];
    reductions_.push_back(place(first, stage.parallel_axes(), stage.longest_reduced_axis()));
    recurrence_ = stage.reduction == Op::Max
                      ? online_softmax(builder_, stage.buffer, reductions_[0].value)
                      : welford(builder_, reductions_[0].value);
    dependent_.insert(stage.buffer);
  }

  /// Where to end instead if a stage that has to come after the sweep stands before a member.
  std::optional<int> gather() {
    std::vector<int> passed;
    for (int index = reductions_[0].stage + 1; index < end_; ++index) {
      const Stage& stage = stages_[index];
      if (!depends(stage.value)) continue;
      dependent_.insert(stage.buffer);
      if (can_inline(index)) {
        passed.push_back(index);
      } else if (!take(index)) {
        break;
      }
    }
    for (const int index : passed) {
      if (members().contains(index) || is_only_for(index, members())) continue;
      if (!take(index) && index < *members().rbegin()) return index;
    }
    return std::nullopt;
  }

  bool has_sums() const { return reductions_.size() > 1; }

  OnlineLaunch build() {
    std::set<int> replaced = members();
    add_products(replaced);
    const std::vector<ExprPtr> values =
        recurrence_->build([&](const ExprPtr& term) { return with_values(term); });
    fuse_score();
    Launch& launch = builder_.launch;
    launch.body.push_back({Loop{{builder_.swept()}, std::move(builder_.step)}});

    for (size_t i = 0; i < values.size(); ++i)
      values_[reductions_[i].target->id] = {reductions_[i].target, finished(values[i])};
    for (const Placed& each : reductions_) {
      if (!is_only_for(each.stage, replaced))
        launch.body.push_back({builder_.assign(each.target, with_values(each.target), each.width)});
    }
    std::ranges::sort(finishers_, {}, &Placed::stage);
    for (const Placed& each : finishers_) {
      const ExprPtr value = finished(each.value);
      launch.body.push_back({builder_.assign(each.target, value, each.width)});
      values_[each.target->id] = {each.target, value};
    }
    // What was inlined, and is now read by nothing.
    for (int index = *replaced.rbegin(); index >= 0; --index) {
      if (can_inline(index) && is_only_for(index, replaced) && !is_read(stages_[index].buffer))
        replaced.insert(index);
    }
    return {{replaced.begin(), replaced.end()}, std::move(launch)};
  }

 private:
  static Shape rows_of(const Stage& stage) {
    Shape rows = stage.output_shape();
    std::erase(rows, 1);
    return rows;
  }

  static int64_t extent_of_reduced(const Stage& stage) {
    return stage.extents[stage.longest_reduced_axis()];
  }

  bool can_inline(int index) const {
    return fusion_.info(index).allows(Placement::Inline) && !taken_.contains(index);
  }

  bool depends(const ExprPtr& expr) const {
    return std::ranges::any_of(reads_in(expr),
                               [&](const ExprPtr& read) { return dependent_.contains(read->id); });
  }

  std::set<int> members() const {
    std::set<int> all;
    for (const Placed& each : reductions_) all.insert(each.stage);
    for (const Placed& each : finishers_) all.insert(each.stage);
    return all;
  }

  /// Whether nothing but `users` needs a stage, directly or by way of stages that they inline.
  bool is_only_for(int index, const std::set<int>& users) const {
    const int buffer = stages_[index].buffer;
    const auto [known, is_new] = readers_.try_emplace(buffer);
    if (is_new) known->second = pipeline_.readers_of(buffer);
    return buffer >= pipeline_.argument_count &&
           std::ranges::all_of(known->second, [&](int reader) {
             return users.contains(reader) || (can_inline(reader) && is_only_for(reader, users) &&
                                               !kept_.contains(stages_[reader].buffer));
           });
  }

  bool is_read(int buffer) const {
    return std::ranges::any_of(operations_in(builder_.launch.body), [&](const Operation* each) {
      return std::ranges::any_of(each->reads(),
                                 [&](const ExprPtr& read) { return read->id == buffer; });
    });
  }

  /// With elementwise stages inlined, except those that `stays`.
  ExprPtr expanded(const ExprPtr& expr, const std::function<bool(const ExprPtr&)>& stays) const {
    return rewrite(expr, [&](const ExprPtr& node) {
      const auto writer = writers_.find(node->id);
      if (node->op != Op::Read || writer == writers_.end() || !can_inline(writer->second))
        return node;
      if (!stays(node)) return expanded(inline_into(node, stages_[writer->second]), stays);
      kept_.insert(node->id);
      return node;
    });
  }

  /// `rows` has the stage's axis for each of the sweep's. `swept` may be kNoAxis.
  Placed place(int index, const std::vector<int>& rows, int swept) const {
    const Stage& stage = stages_[index];
    Placed placed{index};
    std::vector<ExprPtr> indices(stage.extents.size(), make_int32(0));
    for (const int axis : stage.long_axes()) {
      const auto row = std::ranges::find(rows, axis);
      if (row == rows.end() && axis != swept) placed.width.push_back(stage.extents[axis]);
      indices[axis] = make_index(row != rows.end() ? static_cast<int>(row - rows.begin())
                                 : axis == swept   ? builder_.swept()
                                                   : builder_.swept() + count_of(placed.width));
    }
    // A factor that many rows use, such as rotated keys, is better computed once.
    const auto is_reused = [&](const ExprPtr& read) {
      const uint64_t all_rows = (uint64_t{1} << builder_.swept()) - 1;
      return stage.reduction && builder_.is_wide(read) && !dependent_.contains(read->id) &&
             (read->indices & all_rows) != all_rows;
    };
    placed.target = substitute(stage.target(pipeline_.buffers), indices);
    placed.value = expanded(substitute(stage.value, indices), is_reused);
    return placed;
  }

  /// Whether `read` is of the element that `written` has, but for its further axes.
  bool is_in_row(const ExprPtr& read, const ExprPtr& written) const {
    for (size_t i = 0; i < read->args.size(); ++i) {
      const bool is_plain = ((read->checked >> i) & 1) == 0 && reads_in(read->args[i]).empty();
      if (builder_.is_wide(written->args[i])
              ? !is_plain || read->args[i]->op != Op::Index || !builder_.is_wide(read->args[i])
              : !same(read->args[i], written->args[i]))
        return false;
    }
    return true;
  }

  const Placed* member_that_writes(int buffer) const {
    for (const std::vector<Placed>* list : {&reductions_, &finishers_}) {
      for (const Placed& each : *list) {
        if (each.target->id == buffer) return &each;
      }
    }
    return nullptr;
  }

  /// The stage's axis for each row, going by a read of a member; nothing if they are not bare.
  std::optional<std::vector<int>> rows_in(int index) const {
    const Stage& stage = stages_[index];
    const auto is_independent = [&](const ExprPtr& read) { return !dependent_.contains(read->id); };
    const std::set<int> kept = kept_;
    const std::vector<ExprPtr> reads = reads_in(expanded(stage.value, is_independent));
    kept_ = kept;
    for (const ExprPtr& read : reads) {
      const Placed* member = member_that_writes(read->id);
      if (member == nullptr) continue;
      std::vector<int> rows(builder_.swept(), kNoAxis);
      for (size_t i = 0; i < read->args.size(); ++i) {
        const ExprPtr& own = member->target->args[i];
        const ExprPtr& given = read->args[i];
        if (own->op != Op::Index || own->id >= builder_.swept()) continue;
        if (given->op != Op::Index || given->id >= stage.rank ||
            std::ranges::count(rows, given->id) > 0 ||
            stage.extents[given->id] != builder_.launch.dims[own->id].extent)
          return std::nullopt;
        rows[own->id] = given->id;
      }
      return rows;
    }
    return std::nullopt;
  }

  bool stays_in_its_row(const Placed& placed) const {
    return std::ranges::all_of(reads_in(placed.value), [&](const ExprPtr& read) {
      if (!dependent_.contains(read->id)) return true;
      const Placed* member = member_that_writes(read->id);
      if (member == nullptr || !is_in_row(read, member->target)) return false;
      for (size_t i = 0; i < read->args.size(); ++i) {
        const auto extent = [&](const Placed& of, const ExprPtr& subscript) {
          return of.width[subscript->id - builder_.swept() - 1];
        };
        if (builder_.is_wide(read->args[i]) &&
            extent(placed, read->args[i]) != extent(*member, member->target->args[i]))
          return false;
      }
      return true;
    });
  }

  /// Each read of a member becomes its whole value, so a chain of them can grow exponentially.
  int64_t size_of_members_in(const Expr& expr) const {
    const Placed* member = expr.op == Op::Read ? member_that_writes(expr.id) : nullptr;
    int64_t size = member == nullptr ? 0 : member->size;
    for (const ExprPtr& arg : expr.args) size += size_of_members_in(*arg);
    return size;
  }

  bool take(int index) {
    const Stage& stage = stages_[index];
    const std::optional<std::vector<int>> rows = rows_in(index);
    if (!rows || taken_.contains(index)) return false;
    if (stage.reduction && (stage.reduction != Op::Add || !is_float(stage.value->type) ||
                            stage.reduced_axes().size() != 1 ||
                            extent_of_reduced(stage) != builder_.launch.dims.back().extent))
      return false;
    Placed placed = place(index, *rows, stage.longest_reduced_axis());
    if (placed.value->size > kLargestSweptTerm || !stays_in_its_row(placed)) return false;
    placed.size = (stage.reduction ? 1 : placed.value->size) + size_of_members_in(*placed.value);
    if (placed.size > kLargestSweptTerm) return false;
    if (!stage.reduction) {
      finishers_.push_back(placed);
      return true;
    }
    const auto is_late = [&](const ExprPtr& read) {
      return std::ranges::count(finishers_, read->id,
                                [](const Placed& each) { return each.target->id; }) > 0;
    };
    const DependentSum sum{stage.buffer, pipeline_.buffers[stage.buffer].name, placed.value,
                           placed.width};
    if (product(placed.width) > kWidestCarried ||
        std::ranges::any_of(reads_in(placed.value), is_late) ||
        !recurrence_->accept(sum, [&](const ExprPtr& expr) { return depends(expr); }))
      return false;
    reductions_.push_back(placed);
    return true;
  }

  /// Computes in the loop each earlier reduction of which only the block's own elements are read.
  void add_products(std::set<int>& replaced) {
    for (const ExprPtr& read : reads_in(reductions_[0].value)) {
      const auto writer = writers_.find(read->id);
      if (writer == writers_.end() || taken_.contains(writer->second) || read->may_fault) continue;
      const Stage& stage = stages_[writer->second];
      if (!stage.reduction || !is_only_for(writer->second, replaced) || !is_read_alike(read))
        continue;
      std::vector<int> axes(builder_.swept() + 1, kNoAxis);
      for (const int axis : stage.parallel_axes()) {
        const ExprPtr& given = read->args[axis];
        if (given->op == Op::Index && stage.extents[axis] == builder_.launch.dims[given->id].extent)
          axes[given->id] = axis;
      }
      if (std::ranges::count(axes, kNoAxis) > 0 || axes.size() != stage.parallel_axes().size())
        continue;
      const Placed placed = place(writer->second, {axes.begin(), axes.end() - 1}, axes.back());
      if (!same(placed.target, read) || placed.width.empty()) continue;
      const ExprPtr local = builder_.block_local(pipeline_.buffers[read->id].name, read->type);
      builder_.step.push_back(
          {builder_.reduce(local, *stage.reduction, placed.value, placed.width)});
      values_[read->id] = {read, local};
      replaced.insert(writer->second);
    }
  }

  bool is_read_alike(const ExprPtr& read) const {
    const auto has_none = [&](const Placed& placed, bool is_in_loop) {
      return std::ranges::none_of(reads_in(placed.value), [&](const ExprPtr& other) {
        return other->id == read->id && !(is_in_loop && same(other, read));
      });
    };
    const auto is_in_product = [&](const ExprPtr& other) {
      const auto writer = writers_.find(other->id);
      return writer != writers_.end() && other->id != read->id && values_.contains(other->id) &&
             !has_none(place_anyhow(writer->second), false);
    };
    return std::ranges::all_of(reductions_, [&](const Placed& p) { return has_none(p, true); }) &&
           std::ranges::all_of(finishers_, [&](const Placed& p) { return has_none(p, false); }) &&
           std::ranges::none_of(reads_in(reductions_[0].value), is_in_product);
  }

  Placed place_anyhow(int index) const {
    return {index, nullptr, expanded(stages_[index].value, [](const ExprPtr&) { return false; })};
  }

  /// `expr` with what the sweep holds in the place of the buffers that it replaces.
  ExprPtr with_values(const ExprPtr& expr) const {
    return rewrite(expr, [&](const ExprPtr& node) {
      const auto known = values_.find(node->id);
      if (node->op != Op::Read || known == values_.end()) return node;
      const auto& [written, value] = known->second;
      std::vector<ExprPtr> indices = first_indices(std::bit_width(written->indices));
      for (size_t i = 0; i < node->args.size(); ++i) {
        if (builder_.is_wide(written->args[i])) indices[written->args[i]->id] = node->args[i];
      }
      return substitute(value, indices);
    });
  }

  ExprPtr finished(const ExprPtr& expr) const { return with_values(recurrence_->cheapened(expr)); }

  /// Makes the scale, the bias and the mask the epilogue of the one product before them.
  void fuse_score() {
    const std::vector<Operation*> all = operations_in(builder_.step);
    Stage& product = all[0]->stage;
    const Stage& score = all[1]->stage;
    const auto reads_product = [&](const Operation* each) {
      return std::ranges::any_of(each->reads(),
                                 [&](const ExprPtr& read) { return read->id == product.buffer; });
    };
    if (!product.reduction || product.rank <= builder_.swept() || score.reduction ||
        score.rank != product.rank || std::any_of(all.begin() + 2, all.end(), reads_product))
      return;
    const ExprPtr element = product.target(builder_.program.buffers);
    product.epilogue = replace(score.value, element, SweepBuilder::result_of(element));
    builder_.launch.locals.erase(std::exchange(product.buffer, score.buffer));
    builder_.step.erase(builder_.step.begin() + 1);
  }

  const Fusion& fusion_;
  const Pipeline& pipeline_;
  const std::vector<Stage>& stages_;
  const std::set<int>& taken_;
  int end_;
  SweepBuilder builder_;
  std::unique_ptr<Recurrence> recurrence_;
  std::map<int, int> writers_;  // By buffer.
  mutable std::map<int, std::vector<int>> readers_;
  mutable std::set<int> kept_;  // Buffers that could be inlined, and are read.
  std::set<int> dependent_;     // Buffers that come of the first reduction.
  std::vector<Placed> reductions_;
  std::vector<Placed> finishers_;
  std::map<int, std::pair<ExprPtr, ExprPtr>> values_;  // By buffer: its element, and the value.
};

bool may_begin_sweep(const Stage& stage) {
  return (stage.reduction == Op::Max || stage.reduction == Op::Add) &&
         is_float(stage.value->type) && stage.reduced_axes().size() == 1;
}

std::set<int> buffers_read_by(const Launch& launch) {
  std::set<int> buffers;
  for (const Operation* operation : operations_in(launch.body)) {
    for (const ExprPtr& read : operation->reads()) buffers.insert(read->id);
  }
  return buffers;
}

}  // namespace

OnlineLaunches::OnlineLaunches(const Fusion& of, Fusion::OperandTest is_operand)
    : fusion(of), base(empty_program(of.pipeline())) {
  // No stage of one launch stands before a stage of an earlier one.
  std::set<int> taken;
  int schedules = fusion.stage_count();
  for (int first = 0; first < fusion.stage_count(); ++first) {
    if (!may_begin_sweep(fusion.pipeline().stages[first])) continue;
    std::optional<SweepFinder> finder;
    for (std::optional<int> end = fusion.stage_count(); end; end = finder->gather())
      finder.emplace(fusion, base, first, *end, taken);
    if (!finder->has_sums()) continue;
    OnlineLaunch& found = all.emplace_back(finder->build());
    found.launch.sweep->number = count_of(all) - 1;
    found.read = buffers_read_by(found.launch);
    for (first = 0; first < found.stages.back(); ++first) taken.insert(first);
    taken.insert(first);

    const Pipeline buffers{base.buffers};
    for (Operation* operation : operations_in(found.launch.body)) {
      Stage& stage = operation->stage;
      const bool is_wide = std::ranges::count(operation->dims, kNoDim) > 0;
      if (!stage.reduction || !is_wide) continue;
      found.has_products = true;
      operation->schedule = schedules++;
      stage.operands = operands_of(buffers, stage, is_operand);
    }
  }
}

std::vector<const Operation*> OnlineLaunches::products() const {
  std::vector<const Operation*> found;
  for (const OnlineLaunch& each : all) {
    for (const Operation* operation : operations_in(each.launch.body)) {
      if (operation->schedule != kNoSchedule) found.push_back(operation);
    }
  }
  return found;
}

Placement OnlineLaunches::placement_beside(int number, int stage, Placement wanted) const {
  const OnlineLaunch& online = all[number];
  const auto is_swept = [&](int index) { return std::ranges::binary_search(online.stages, index); };
  const auto is_read = [&](int index) {
    return online.read.contains(fusion.pipeline().stages[index].buffer);
  };
  if (is_swept(stage)) return Placement::Swept;
  const bool loses_a_buffer =
      (wanted == Placement::Inline && is_read(stage)) ||
      (wanted == Placement::Epilogue && (is_read(stage - 1) || is_swept(stage - 1)));
  return loses_a_buffer ? Placement::Separate : wanted;
}

int OnlineLaunch::matrix_rows(const std::vector<TensorInfo>& buffers) const {
  for (const Operation* operation : operations_in(launch.body)) {
    const auto product = contraction_of(operation->stage, buffers);
    if (product && operation->dims[product->sides[0]] != kNoDim)
      return operation->dims[product->sides[0]];
  }
  return kNoDim;
}

void OnlineLaunches::insert(int number, const Shape& blocks, Program& program) const {
  const auto is_later = [&](const Launch& other) {
    return other.sweep ? other.sweep->number > number
                       : other.first().schedule > all[number].stages.back();
  };
  Launch& launch = *program.launches.insert(std::ranges::find_if(program.launches, is_later),
                                            all[number].launch);
  for (int dim = 0; dim < count_of(blocks); ++dim) {
    launch.dims[dim].block = blocks[dim];
    if (dim != launch.sweep->dim) launch.dims[dim].span = blocks[dim];
  }
}

}  // namespace tuneyard::tile
