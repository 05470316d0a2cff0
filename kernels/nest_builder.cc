#include "kernels/nest_builder.h"

#include <algorithm>
#include <bit>

namespace tuneyard::nest {

int NestBuilder::add_buffer(Buffer buffer) {
  nest_.buffers.push_back(buffer);
  return count_of(nest_.buffers) - 1;
}

Register NestBuilder::add_register(RegisterType type, int depth) {
  nest_.registers.push_back(type);
  depths_.push_back(depth);
  return count_of(depths_) - 1;
}

Block NestBuilder::in_scope(bool is_barrier, const Body& body) {
  scopes_.push_back({.is_barrier = is_barrier});
  if (body) body();
  Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  if (!scopes_.empty()) scopes_.back().written.merge(closed.written);
  return std::move(closed.block);
}

void NestBuilder::phase(int64_t tasks, int threads,
                        const std::function<void(const Affine&)>& body) {
  const Register task = add_register({index_type()}, 0);
  touched_.clear();
  Block block = in_scope(true, [&] { body(tasks == 1 ? Affine() : Affine::variable(task)); });
  nest_.phases.push_back({tasks,
                          static_cast<int>(std::min<int64_t>(threads, tasks)),
                          task,
                          std::move(block),
                          {touched_.begin(), touched_.end()}});
}

void NestBuilder::launch(const LaunchShape& shape,
                         const std::function<void(const Affine&, const Affine&)>& body) {
  const Register thread = add_register({index_type()}, 0);
  std::set<int> written;
  phase(shape.blocks, shape.threads, [&](const Affine& block) {
    body(block, Affine::variable(thread));
    written = scopes_.back().written;
  });
  Phase& made = nest_.phases.back();
  made.threads = shape.threads;
  made.min_blocks = shape.min_blocks;
  made.thread = thread;
  if (shape.read_only)
    std::ranges::set_difference(made.buffers, written, std::back_inserter(made.read_only));
}

void NestBuilder::loop(const LoopShape& shape, const std::function<void(const Affine&)>& body) {
  if (const Affine length = shape.end - shape.begin;
      length.is_constant() && length.constant <= shape.step) {
    if (length.constant > 0) body(shape.begin);
    return;
  }
  const Register counter = add_register({index_type()}, depth() + 1);
  if (shape.carries_memory) {
    for (Scope& scope : scopes_)
      std::erase_if(scope.known, [](const auto& known) { return is_load(known.first.code); });
  }
  const bool is_barrier = shape.may_be_empty || shape.carries_memory;
  Block block = in_scope(is_barrier, [&] { body(Affine::variable(counter)); });
  scopes_.back().block.push_back(
      {Loop{counter, shape.begin, shape.end, shape.step, shape.unroll, std::move(block)}});
}

void NestBuilder::branch(Register condition, const Body& taken, const Body& otherwise) {
  Branch result{condition};
  result.taken = in_scope(true, taken);
  result.otherwise = in_scope(true, otherwise);
  scopes_.back().block.push_back({std::move(result)});
}

void NestBuilder::branch(const std::vector<Affine>& conditions, const Body& taken,
                         const Body& otherwise) {
  const auto fails = [](const Affine& each) { return each.is_constant() && each.constant < 0; };
  if (std::ranges::any_of(conditions, fails)) {
    if (otherwise) otherwise();
    return;
  }
  if (const Register all = all_hold(conditions); all == kNone) {
    taken();
  } else {
    branch(all, taken, otherwise);
  }
}

Register NestBuilder::define(Operation operation) {
  if (is_load(operation.code)) {
    touched_.insert(operation.id);
    loaded_.insert(operation.id);
  }
  int home = 0;
  bool repeatable = true;
  const auto needs = [&](Register value) {
    repeatable = repeatable && depths_[value] != kChanges;
    home = std::max(home, depths_[value]);
  };
  for (const Register arg : operation.args) needs(arg);
  for (const auto& term : operation.address.terms) needs(term.first);
  if (!repeatable) home = depth();
  for (int level = depth(); level >= 0 && repeatable; --level) {
    const Scope& scope = scopes_[level];
    if (const auto found = scope.known.find(operation); found != scope.known.end())
      return found->second;
    if (scope.is_barrier || (is_load(operation.code) && scope.written.contains(operation.id))) {
      home = std::max(home, level);
    }
  }
  const Register result = add_register(operation.type, home);
  if (repeatable) scopes_[home].known.emplace(operation, result);
  scopes_[home].block.push_back({Define{result, std::move(operation)}});
  return result;
}

Register NestBuilder::all_hold(const std::vector<Affine>& conditions) {
  Register all = kNone;
  for (const Affine& condition : conditions) {
    if (condition.is_constant() && condition.constant >= 0) continue;
    const Register holds = operate(Op::LessEqual, {address(0), address(condition)});
    all = all == kNone ? holds : operate(Op::And, {all, holds});
  }
  return all;
}

Register NestBuilder::constant(ScalarType type, Scalar value) {
  return define({.type = {type},
                 .number = is_float(type) ? std::bit_cast<int64_t>(value.real) : value.integer});
}

Register NestBuilder::address(const Affine& value) {
  if (value.terms.size() == 1 && value == Affine::variable(value.terms.begin()->first))
    return value.terms.begin()->first;
  return define({.code = Code::Address, .type = {index_type()}, .address = value});
}

Register NestBuilder::lanewise(Operation operation, ScalarType result) {
  operation.type = {result};
  for (const Register arg : operation.args)
    operation.type.lanes = std::max(operation.type.lanes, type_of(arg).lanes);
  for (Register& arg : operation.args) arg = broadcast(arg, operation.type.lanes);
  return define(std::move(operation));
}

Register NestBuilder::operate(Op op, std::vector<Register> args) {
  const ScalarType type = is_comparison(op) ? ScalarType::Bool : type_of(args.back()).type;
  return lanewise({.code = Code::Operate, .args = std::move(args), .op = op}, type);
}

Register NestBuilder::cast(Register value, ScalarType type) {
  if (type_of(value).type == type) return value;
  return lanewise({.code = Code::Operate, .args = {value}, .op = Op::Cast}, type);
}

Register NestBuilder::broadcast(Register value, int lanes) {
  if (type_of(value).lanes == lanes) return value;
  return define({Code::Broadcast, {type_of(value).type, lanes}, {value}});
}

Register NestBuilder::lane(Register vector, int number) {
  if (type_of(vector).lanes == 1) return vector;
  return define(
      {.code = Code::Lane, .type = {type_of(vector).type}, .args = {vector}, .number = number});
}

Register NestBuilder::shuffle(Register a, Register b, std::vector<int> picks) {
  return define(
      {.code = Code::Shuffle, .type = type_of(a), .args = {a, b}, .picks = std::move(picks)});
}

Register NestBuilder::load(int buffer, const Affine& address, int lanes, int count, Register mask) {
  Operation operation{.code = Code::Load,
                      .type = {compute_type(nest_.buffers[buffer].type), lanes},
                      .id = buffer,
                      .number = count,
                      .address = address};
  if (mask != kNone) operation.args = {mask};
  return define(std::move(operation));
}

Affine NestBuilder::combine(Op op, const Affine& a, const Affine& b) {
  if (a.is_constant() && b.is_constant())
    return apply(op, ScalarType::Int64, {a.constant}, {b.constant}).integer;
  if (b == Affine(1) && op == Op::Divide) return a;
  if (b == Affine(1) && op == Op::Modulo) return 0;
  return Affine::variable(operate(op, {address(a), address(b)}));
}

Affine NestBuilder::evaluate(const ExprPtr& expr, const std::vector<Affine>& indices,
                             const std::function<Register(int)>& read) {
  if (const std::optional<Affine> form = as_affine(expr)) {
    Affine value = form->constant;
    for (const auto& [index, factor] : form->terms) value += indices[index] * factor;
    return value;
  }
  if (expr->op == Op::Read) return Affine::variable(cast(read(expr->id), index_type()));
  const Affine a = evaluate(expr->args[0], indices, read);
  return combine(expr->op, a, evaluate(expr->args[1], indices, read));
}

Affine NestBuilder::scalar(int buffer) {
  return Affine::variable(cast(load(buffer, 0, 1, 1), index_type()));
}

Affine NestBuilder::extent_in_call(int64_t extent) {
  return varies(extent) ? scalar(varying_.at(extent)) : extent;
}

Affine NestBuilder::distance(const BufferLayout& layout, int axis, const Affine& subscript) {
  const auto found = layout.varying_strides.find(axis);
  if (found == layout.varying_strides.end()) return subscript * layout.strides[axis];
  // Term by term, so that each product moves out of as many loops as it can.
  const Affine stride = scalar(found->second.scalar);
  Affine sum = stride * subscript.constant;
  for (const auto& [variable, factor] : subscript.terms)
    sum += combine(Op::Multiply, Affine::variable(variable), stride) * factor;
  return sum * found->second.unit;
}

Register NestBuilder::checked(const BufferLayout& layout, int axis, Register subscript) {
  const int64_t extent = layout.shape[axis];
  if (varies(extent)) {
    const Register end = cast(address(extent_in_call(extent)), ScalarType::Int64);
    subscript = operate(Op::Select, {operate(Op::Less, {subscript, end}), subscript,
                                     constant(ScalarType::Int64, {-1})});
  }
  return define({.code = Code::Check, .args = {subscript}, .id = layout.tensor, .number = extent});
}

Register NestBuilder::variable(Register initial) {
  const Register result = add_register(type_of(initial), kChanges);
  scopes_.back().block.push_back({Assign{result, initial, true}});
  return result;
}

void NestBuilder::assign(Register variable, Register value) {
  value = broadcast(value, type_of(variable).lanes);
  scopes_.back().block.push_back({Assign{variable, value}});
}

void NestBuilder::note_write(int buffer) {
  touched_.insert(buffer);
  scopes_.back().written.insert(buffer);
  if (loaded_.erase(buffer) > 0) {
    const auto is_stale = [&](const auto& known) {
      return is_load(known.first.code) && known.first.id == buffer;
    };
    for (Scope& scope : scopes_) std::erase_if(scope.known, is_stale);
  }
}

void NestBuilder::store(int buffer, const Affine& address, Register value, int count,
                        Register fewer) {
  note_write(buffer);
  scopes_.back().block.push_back({Store{buffer, address, value, count, fewer}});
}

void NestBuilder::copy(const Copy& copy) {
  note_write(copy.buffer);
  touched_.insert(copy.source);
  scopes_.back().block.push_back({copy});
}

void NestBuilder::prefetch(const Prefetch& prefetch) {
  touched_.insert(prefetch.buffer);
  scopes_.back().block.push_back({prefetch});
}

void NestBuilder::barrier(Barrier barrier) { scopes_.back().block.push_back({barrier}); }

}  // namespace tuneyard::nest
