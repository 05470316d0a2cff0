// Vector loads at odd sizes. The whole vectors of a row are read through a view of their tensor as
// rows of one vector each, in which their alignment is plain to any back end.
#include <algorithm>

#include "kernels/tile/passes.h"

namespace tuneyard::tile {
namespace {

constexpr int64_t kShortestAlignedRow = 256;

std::vector<ExprPtr> accesses_of(const Stage& stage, const std::vector<TensorInfo>& buffers) {
  std::vector<ExprPtr> accesses = reads_in(stage.value);
  accesses.push_back(stage.target(buffers));
  return accesses;
}

/// The offset of the row along `axis` that `access` is in, if that row is contiguous.
std::optional<Affine> row_start(const ExprPtr& access, int axis, const Stage& stage,
                                const std::vector<TensorInfo>& buffers) {
  const TensorInfo& buffer = buffers[access->id];
  if (access->may_fault || buffer.bytes() / bytes_of(buffer.type) > INT32_MAX / 2)
    return std::nullopt;
  Affine start;
  for (size_t i = 0; i < access->args.size(); ++i) {
    const std::optional<Affine> form = as_affine(access->args[i]);
    if (!form) return std::nullopt;
    start += *form * buffer.strides[i];
  }
  if (start.coefficient(axis) != 1) return std::nullopt;
  std::erase_if(start.terms, [&](const auto& term) {
    return term.first == axis || stage.extents[term.first] == 1;
  });
  return start;
}

/// The rows of the largest access, and the elements in a vector of the narrowest like it.
struct Rows {
  int axis = kNoAxis;
  Affine start;
  int64_t vector = 1;
};

Rows misaligned_rows(const Stage& stage, const std::vector<TensorInfo>& buffers, int64_t bytes) {
  const std::vector<ExprPtr> accesses = accesses_of(stage, buffers);
  const std::vector<int> axes = stage.long_axes();
  if (axes.empty() || !stage.operands.empty()) return {};
  const ExprPtr main = std::ranges::max(
      accesses, {}, [](const ExprPtr& each) { return std::popcount(each->indices); });
  for (const int axis : axes) {
    const std::optional<Affine> start = row_start(main, axis, stage, buffers);
    if (!start || stage.extents[axis] < kShortestAlignedRow ||
        (axis < stage.rank) == stage.reduction.has_value())
      continue;
    Rows rows{axis, *start};
    for (const ExprPtr& each : accesses) {
      if (row_start(each, axis, stage, buffers) == start)
        rows.vector = std::max(rows.vector, bytes / bytes_of(buffers[each->id].type));
    }
    const auto is_odd = [&](int64_t number) { return number % rows.vector != 0; };
    if (is_odd(stage.extents[axis]) || is_odd(start->constant) ||
        std::ranges::any_of(start->terms, [&](const auto& term) { return is_odd(term.second); }))
      return rows;
  }
  return {};
}

Stage with_index(Stage stage, const std::vector<TensorInfo>& buffers, int axis, int64_t extent,
                 const ExprPtr& index) {
  std::vector<ExprPtr> indices = first_indices(stage.axis_count());
  indices[axis] = index;
  stage.subscripts = substitute(stage.target(buffers), indices)->args;
  if (axis >= stage.rank) stage.subscripts.clear();
  stage.value = substitute(stage.value, indices);
  stage.extents[axis] = extent;
  return stage;
}

/// Changes `body` to its whole vectors, and returns the stage for the rest.
Stage split_ends(Program& program, Stage& body, const Rows& rows) {
  using enum Op;
  const auto& [axis, start, vector] = rows;
  const auto is_odd = [&](const auto& term) { return term.second % rows.vector != 0; };
  const bool varies = std::ranges::any_of(start.terms, is_odd);
  const ExprPtr size = make_int32(vector);
  const ExprPtr first = make_operation(Divide, {expr_of(start + (vector - 1)), size});
  const ExprPtr head =
      varies ? make_operation(Modulo, {make_operation(Negate, {expr_of(start)}), size})
             : make_int32(floor_div(start.constant + vector - 1, vector) * vector - start.constant);
  const int64_t extent = body.extents[axis];
  const int64_t length = (extent - (varies ? vector - 1 : head->value.integer)) / vector * vector;
  const ExprPtr index = make_index(axis);

  Stage ends =
      with_index(body, program.buffers, axis, extent - length,
                 make_operation(Select, {make_operation(Less, {index, head}), index,
                                         make_operation(Add, {index, make_int32(length)})}));
  const Stage original = body;
  body = with_index(body, program.buffers, axis, length, make_operation(Add, {index, head}));
  std::vector<ExprPtr> indices = first_indices(body.axis_count());
  indices[axis] = make_operation(Add, {index, head});
  for (const ExprPtr& access : accesses_of(original, program.buffers)) {
    if (row_start(access, axis, original, program.buffers) != start) continue;
    const TensorInfo whole = program.buffers[access->id];
    const int64_t count = whole.bytes() / bytes_of(whole.type) / vector;
    const int view = program.add_buffer(whole.name, whole.type, {count, vector});
    program.views[view] = access->id;
    if (access->id == original.buffer) {
      body.buffer = view;
      body.subscripts = {first, index};
    } else {
      body.value = replace(body.value, substitute(access, indices),
                           make_read(view, whole.type, {first, index}));
    }
  }
  if (!body.reduction) return ends;

  ends.buffer = program.add_buffer("ends", body.value->type, body.output_shape());
  ends.epilogue = nullptr;
  const ExprPtr partial = ends.target(program.buffers);
  const ExprPtr result = make_read(kReductionResult, partial->type, partial->args);
  const ExprPtr total = make_operation(*body.reduction, {result, partial});
  body.epilogue = !body.epilogue ? total : rewrite(body.epilogue, [&](const ExprPtr& node) {
    return node->op == Read && node->id == kReductionResult ? total : node;
  });
  return ends;
}

}  // namespace

int misaligned_axis(const Stage& stage, const std::vector<TensorInfo>& buffers,
                    int64_t vector_bytes) {
  return misaligned_rows(stage, buffers, vector_bytes).axis;
}

void align_rows(Program& program, int schedule, int64_t vector_bytes) {
  // A view needs to know where its rows start and where its tensor ends.
  if (!program.varying.empty()) return;
  for (auto launch = program.launches.begin(); launch != program.launches.end(); ++launch) {
    const auto place = std::ranges::find_if(launch->body, [&](const Statement& statement) {
      const auto* operation = std::get_if<Operation>(&statement.what);
      return operation != nullptr && operation->schedule == schedule;
    });
    if (place == launch->body.end()) continue;
    Operation& body = std::get<Operation>(place->what);
    const Rows rows = misaligned_rows(body.stage, program.buffers, vector_bytes);
    // Other operations see a shared dim's blocks where they were.
    if (rows.axis == kNoAxis || (!launch->is_lone() && body.dims[rows.axis] != kNoDim)) return;
    Stage ends = split_ends(program, body.stage, rows);
    if (launch->is_lone()) {
      *launch = lone_launch(body.stage, schedule);
      program.launches.insert(launch, lone_launch(std::move(ends)));
    } else {
      launch->body.insert(place, {Operation{std::move(ends), body.dims}});
    }
    return;
  }
}

}  // namespace tuneyard::tile
