#include "ir/bounded.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "ir/specialise.h"
#include "ir/typing.h"

namespace tuneyard {
namespace {

/// Every number of a kernel that a size can change, in an order that does not depend on the sizes.
Shape extents_in(const Kernel& kernel) {
  Shape all;
  for (const TensorInfo& tensor : kernel.tensors)
    all.insert(all.end(), tensor.shape.begin(), tensor.shape.end());
  for (const Statement& statement : kernel.statements) {
    for (const Range& range : statement.ranges) all.push_back(range.extent());
    // Only a range on the left is compared with its tensor's end.
    for (size_t axis = 0; axis < kernel.tensors[statement.tensor].shape.size(); ++axis)
      all.push_back(statement.ranges[axis].end);
  }
  return all;
}

bool have_same_beginnings(const Kernel& a, const Kernel& b) {
  return std::ranges::equal(a.statements, b.statements, [](const auto& x, const auto& y) {
    return std::ranges::equal(x.ranges, y.ranges, {}, &Range::begin, &Range::begin);
  });
}

/// What each number of the first probe is in the others. Nothing if two that are equal there differ
/// in another.
std::optional<std::map<int64_t, Shape>> histories_of(const std::vector<Kernel>& probes) {
  std::vector<Shape> all(probes.size());
  std::ranges::transform(probes, all.begin(), extents_in);
  std::map<int64_t, Shape> histories;
  for (size_t i = 0; i < all[0].size(); ++i) {
    Shape history(all.size());
    std::ranges::transform(all, history.begin(), [&](const Shape& each) { return each[i]; });
    if (histories.emplace(history[0], history).first->second != history) return std::nullopt;
  }
  return histories;
}

struct ReadMarks {
  uint32_t checked = 0;
  bool guarded = false;
};

/// By the place of each read in the source.
using Marks = std::map<int, ReadMarks>;

void add_marks(const Kernel& kernel, Marks& marks) {
  for (const Statement& statement : kernel.statements) {
    for_each_node(statement.value, [&](const ExprPtr& node) {
      if (node->op != Op::Read || (node->checked == 0 && !node->guarded)) return;
      marks[node->span.begin].checked |= node->checked;
      marks[node->span.begin].guarded |= node->guarded;
    });
  }
}

bool has_marks_of(const Kernel& general, const Kernel& kernel) {
  Marks present;
  Marks needed;
  add_marks(general, present);
  add_marks(kernel, needed);
  return std::ranges::all_of(needed, [&](const auto& each) {
    return present.contains(each.first) &&
           (each.second.checked & ~present[each.first].checked) == 0;
  });
}

/// Those with a stride, innermost first.
std::vector<int> axes_by_stride(const TensorInfo& tensor) {
  std::vector<int> axes(tensor.shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::erase_if(axes, [&](int axis) { return tensor.strides[axis] == 0; });
  std::ranges::stable_sort(axes, {}, [&](int axis) { return tensor.strides[axis]; });
  return axes;
}

/// Turns the def's widest probe into a kernel that reads what varies from further inputs.
class Generaliser {
 public:
  Generaliser(const ResolvedDef& def, const Source& source, const std::vector<Kernel>& probes)
      : def_(def), source_(source), widest_(probes[0]), kernel_(widest_) {
    const std::map<int64_t, Shape> histories = histories_of(probes).value();
    for (const auto& [extent, history] : histories) {
      if (std::ranges::count(history, extent) < std::ssize(history))
        kernel_.varying[extent] = add_input(ScalarType::Int32);
    }
    for (const Kernel& probe : probes) add_marks(probe, marks_);
  }

  /// `typical` has the inputs as they were given.
  Kernel run(const std::vector<TensorInfo>& typical) && {
    for (int id = 0; id < widest_.argument_count(); ++id)
      vary_strides(kernel_.tensors[id],
                   id < widest_.input_count ? typical[id] : widest_.tensors[id]);
    std::vector<TensorInfo> tensors = widest_.tensors;
    tensors.insert(tensors.end(), added_.begin(), added_.end());
    std::vector<std::string> warnings;
    for (size_t i = 0; i < def_.statements.size(); ++i) {
      ResolvedStatement written = def_.statements[i];
      written.value = with_sizes_read(written.value);
      Statement& statement = kernel_.statements[i];
      statement.tensor = renumbered(statement.tensor);
      statement.value = rewrite(type_statement(def_, written, tensors, source_, warnings).value,
                                [&](const ExprPtr& node) { return finished(node); });
    }
    kernel_.tensors.insert(kernel_.tensors.begin() + kernel_.input_count, added_.begin(),
                           added_.end());
    kernel_.input_count += count_of(added_);
    return std::move(kernel_);
  }

 private:
  int add_input(ScalarType type) {
    added_.push_back({"a size", type});
    return widest_.input_count + count_of(added_) - 1;
  }

  /// Those that lie outside an axis whose extent varies.
  void vary_strides(TensorInfo& tensor, const TensorInfo& typical) {
    int64_t unit = 0;
    for (const int axis : axes_by_stride(typical)) {
      if (unit > 0 && tensor.shape[axis] > 1) {
        tensor.varying_strides[axis] = {add_input(ScalarType::Int64),
                                        std::gcd(unit, typical.strides[axis])};
      }
      if (unit == 0 && kernel_.varying.contains(tensor.shape[axis])) unit = tensor.strides[axis];
    }
  }

  /// While it is typed, the added inputs come after all the other tensors.
  syntax::NodePtr with_sizes_read(const syntax::NodePtr& node) const {
    syntax::Node changed = *node;
    for (syntax::NodePtr& arg : changed.args) arg = with_sizes_read(arg);
    if (node->kind == syntax::Node::Kind::Size) {
      const auto found = kernel_.varying.find(widest_.tensors[node->id].shape[node->integer]);
      if (found == kernel_.varying.end()) return node;
      changed = {.op = Op::Read,
                 .id = count_of(widest_.tensors) + found->second - widest_.input_count};
    }
    return std::make_shared<const syntax::Node>(std::move(changed));
  }

  int renumbered(int tensor) const {
    if (tensor < widest_.input_count) return tensor;
    const int added = tensor - count_of(widest_.tensors);
    return added >= 0 ? widest_.input_count + added : tensor + count_of(added_);
  }

  ExprPtr finished(const ExprPtr& node) const {
    if (node->op != Op::Read) return node;
    if (node->id < widest_.input_count) {
      if (const auto fixed = widest_.tensors[node->id].fixed_value)
        return make_constant(node->type, {*fixed});
    }
    Expr read = *node;
    read.id = renumbered(read.id);
    if (const auto found = marks_.find(read.span.begin); found != marks_.end()) {
      read.checked = found->second.checked;
      read.guarded = found->second.guarded;
    }
    return make_expr(std::move(read));
  }

  const ResolvedDef& def_;
  const Source& source_;
  const Kernel& widest_;
  Kernel kernel_;
  std::vector<TensorInfo> added_;
  Marks marks_;
};

/// A size with only one value is fixed, and so are the strides outside it.
bool has_room(const BoundedSize& bound) { return bound.end - bound.begin > 1; }

uint64_t next_serial() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

}  // namespace

void check_within(const BoundedSize& bound, int64_t size) {
  if (size >= bound.begin && size < bound.end) return;
  throw InputError("the size {} is {}, but its bounds are {}:{}, so it must be from {} to {}",
                   bound.name.text, size, bound.begin, bound.end, bound.begin, bound.end - 1);
}

BoundedKernel::BoundedKernel(ResolvedDef def, Source source, const Kernel& typical)
    : def_(std::move(def)),
      source_(std::move(source)),
      inputs_(typical.tensors.begin(), typical.tensors.begin() + typical.input_count),
      serial_(next_serial()) {
  Shape most;
  for (const BoundedSize& bound : def_.bounds) {
    typical_sizes_.push_back(inputs_[bound.input].shape[bound.axis]);
    most.push_back(bound.end - 1);
  }
  // It says best what is wrong with the bounds.
  if (!have_same_beginnings(specialised(most), typical))
    throw InputError("in {}, a range's start depends on a size that has bounds", def_.name);
  std::optional<Kernel> general = generalise(most);
  if (general) general_ = std::move(*general);
  if (!general || !at(typical_sizes_)->is_served) {
    throw InputError(
        "no one kernel can do what {} does for all sizes within its bounds; narrow them",
        def_.name);
  }
}

Kernel BoundedKernel::specialised(const Shape& sizes) const {
  std::vector<TensorInfo> inputs = inputs_;
  std::map<int, Scalar> scalars;
  for (int id = 0; id < def_.input_count; ++id) {
    TensorInfo& input = inputs[id];
    if (input.fixed_value) scalars[id] = {*input.fixed_value};
    std::vector<bool> varies(input.shape.size());
    for (size_t axis = 0; axis < varies.size(); ++axis) {
      for (size_t i = 0; i < sizes.size(); ++i) {
        if (def_.tensors[id].dimensions[axis].name.text != def_.bounds[i].name.text) continue;
        input.shape[axis] = sizes[i];
        varies[axis] = has_room(def_.bounds[i]);
      }
    }
    // Outside an axis that varies, there are no gaps.
    int64_t span = 0;
    for (const int axis : axes_by_stride(inputs_[id])) {
      if (span > 0) input.strides[axis] = span;
      if (span > 0 || varies[axis]) span = product({input.strides[axis], input.shape[axis]});
    }
  }
  std::vector<std::string> warnings;
  return specialise(def_, std::move(inputs), scalars, source_, warnings);
}

// The widest comes first. The others only add to what is known, so they may be left out.
std::vector<Kernel> BoundedKernel::probes_up_to(const Shape& widest) const {
  Shape least(widest.size());
  std::ranges::transform(def_.bounds, least.begin(), &BoundedSize::begin);
  std::vector<Shape> points{typical_sizes_, least};
  for (size_t i = 0; i < widest.size(); ++i) {
    for (const int64_t size : {least[i], (least[i] + widest[i]) / 2, widest[i] - 1})
      points.emplace_back(widest)[i] = std::max(size, least[i]);
    points.emplace_back(least)[i] = widest[i];
  }
  std::vector<Kernel> probes{specialised(widest)};
  for (const Shape& sizes : points) {
    try {
      if (Kernel probe = specialised(sizes); have_same_beginnings(probe, probes[0]))
        probes.push_back(std::move(probe));
    } catch (const InputError&) {
      continue;
    }
  }
  return probes;
}

// A back end knows an extent by its value, so the widest sizes grow until no two coincide.
std::optional<Kernel> BoundedKernel::generalise(const Shape& least_widest) const {
  constexpr int kMostAttempts = 32;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    Shape widest = least_widest;
    for (int i = 0; i < count_of(widest); ++i) {
      if (has_room(def_.bounds[i])) widest[i] += int64_t{attempt} * (1 + i * i);
    }
    try {
      const std::vector<Kernel> probes = probes_up_to(widest);
      if (histories_of(probes)) return Generaliser(def_, source_, probes).run(inputs_);
    } catch (const InputError&) {
      continue;
    }
  }
  return std::nullopt;
}

std::optional<Kernel> BoundedKernel::general_at_typical() const {
  return generalise(typical_sizes_);
}

BoundedKernel::Instance BoundedKernel::instance_at(const Shape& sizes) const {
  for (size_t i = 0; i < sizes.size(); ++i) check_within(def_.bounds[i], sizes[i]);
  Instance instance{specialised(sizes)};
  const Kernel& kernel = instance.kernel;
  Kernel padded = kernel;
  const auto added = general_.tensors.begin() + def_.input_count;
  padded.tensors.insert(padded.tensors.begin() + def_.input_count, added, added + added_inputs());
  padded.input_count = general_.input_count;
  padded.statements.clear();
  instance.form = std::move(padded);

  instance.is_served = have_same_beginnings(kernel, general_) && has_marks_of(general_, kernel);
  instance.extents.resize(general_.varying.size());
  const Shape widest = extents_in(general_);
  const Shape own = extents_in(kernel);
  for (size_t i = 0; i < own.size(); ++i) {
    int64_t expected = widest[i];
    if (const auto found = general_.varying.find(widest[i]); found != general_.varying.end()) {
      int64_t& value = instance.extents[found->second - def_.input_count];
      expected = value = value == 0 ? std::min(own[i], widest[i]) : value;
    }
    instance.is_served = instance.is_served && own[i] == expected;
  }
  return instance;
}

std::shared_ptr<const BoundedKernel::Instance> BoundedKernel::at(const Shape& sizes) const {
  constexpr size_t kMostKept = 4096;
  // Each thread has its own, since a fork could leave a lock taken.
  thread_local std::map<std::pair<uint64_t, Shape>, std::shared_ptr<const Instance>> known;
  std::pair key(serial_, sizes);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() == kMostKept) known.clear();
  auto made = std::make_shared<const Instance>(instance_at(sizes));
  return known[std::move(key)] = std::move(made);
}

Shape BoundedKernel::numbers_for(const Instance& instance, const Kernel& form) const {
  Shape numbers = instance.extents;
  numbers.resize(added_inputs());
  for (int id = 0; id < general_.argument_count(); ++id) {
    for (const auto& [axis, stride] : general_.tensors[id].varying_strides)
      numbers[stride.scalar - def_.input_count] = form.tensors[id].strides[axis] / stride.unit;
  }
  return numbers;
}

}  // namespace tuneyard
