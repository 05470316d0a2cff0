#include "tools/conformance/workloads.h"

#include <algorithm>

#include "support/numbers.h"
#include "support/random.h"
#include "support/text.h"

namespace tuneyard::conformance {
namespace {

using Words = std::vector<std::string>;

/// A tensor or an index, with the sizes that it spans, by number.
struct Named {
  std::string name;
  std::vector<int> sizes;
};

class Writer {
 public:
  explicit Writer(uint64_t seed) : random_(seed), wild_(random_.chance(0.5) ? 0.06 : 0.35) {}

  Workload write() {
    const Shape small{1, 2, 3, 4, 5, 7, 8, 9};
    const Shape large{13, 15, 16, 17, 23, 31, 32, 33, 47, 63, 64, 65};
    extents_ = {random_.pick(large), random_.pick(large), random_.pick(small), random_.pick(small)};
    Words parameters{"float(S0,S1,S2,S3) Unused", "int32(S0) Ids"};
    for (int i = 0; i < 4; ++i) workload_.sizes[size_name(i)] = extents_[i];
    for (int i = 0, count = between(1, 4); i < count; ++i) parameters.push_back(add_input(i));
    const size_t first_written = tensors_.size();
    std::string body;
    for (int i = 0, count = between(1, 5); i < count; ++i)
      body += "  " + statement(first_written) + "\n";
    Words outputs;
    for (size_t i = first_written; i < tensors_.size(); ++i) {
      if (i + 1 == tensors_.size() || random_.chance(0.15)) outputs.push_back(tensors_[i].name);
    }
    workload_.source = {"random.tc", fmt::format("def f({}) -> ({}) {{\n{}}}", join(parameters),
                                                 join(outputs), body)};
    return workload_;
  }

 private:
  static std::string size_name(int size) { return fmt::format("S{}", size); }
  int between(int least, int most) {
    return least + static_cast<int>(random_.below(most - least + 1));
  }
  bool goes_wild() { return random_.chance(wild_); }

  std::string type() {
    if (!goes_wild()) return "float";
    return random_.pick<std::string>({"bool", "int8", "int16", "int32", "int64", "uint8", "uint16",
                                      "uint32", "uint64", "half", "bfloat16", "double", "double",
                                      "half", "int32"});
  }

  /// Up to `most` sizes, whose product with `already` stays small enough to interpret in full.
  std::vector<int> some_sizes(int least, int most, int64_t already = 1) {
    std::vector<int> sizes;
    for (int i = between(least, most); i > 0; --i) {
      const int size = between(0, 3);
      if (already * extents_[size] > 40'000) continue;
      already *= extents_[size];
      sizes.push_back(size);
    }
    return sizes;
  }

  std::string add_input(int number) {
    const Named& input = tensors_.emplace_back(
        Named{fmt::format("I{}", number), some_sizes(goes_wild() ? 0 : 1, 3)});
    Words dimensions;
    Shape shape;
    for (const int size : input.sizes) {
      dimensions.push_back(size_name(size));
      shape.insert(shape.begin(), extents_[size] + between(0, 1));
    }
    if (random_.chance(0.15)) {
      Shape strides = dense_strides(shape);
      std::ranges::reverse(strides);
      if (!strides.empty() && goes_wild()) strides.back() = 0;
      workload_.strides[input.name] = strides;
    }
    return fmt::format("{}({}) {}", type(), join(dimensions), input.name);
  }

  std::string statement(size_t first_written) {
    const bool updates = tensors_.size() > first_written && random_.chance(0.3);
    Named target =
        updates ? tensors_[first_written + random_.below(tensors_.size() - first_written)]
                : Named{fmt::format("T{}", tensors_.size()), some_sizes(goes_wild() ? 0 : 1, 3)};
    // Following the shape of the last tensor makes chains that can be fused.
    if (!updates && random_.chance(0.6)) {
      target.sizes = tensors_.back().sizes;
      if (!target.sizes.empty() && random_.chance(0.3)) target.sizes.pop_back();
    }
    indices_.clear();
    Words left;
    Words ranges;
    int64_t iterations = 1;
    const auto add_index = [&](int size, bool may_stop_short) {
      const std::string& name =
          indices_.emplace_back(Named{fmt::format("i{}", indices_.size()), {size}}).name;
      const bool is_partial = extents_[size] > 2 && random_.chance(wild_ / 3);
      ranges.push_back(fmt::format("{} in {}:{}{}", name, is_partial ? 1 : 0, size_name(size),
                                   is_partial && may_stop_short ? "-1" : ""));
      iterations *= extents_[size];
      return name;
    };
    left.reserve(target.sizes.size());
    for (const int size : target.sizes) left.push_back(add_index(size, updates));
    std::string assign = "=";
    if (random_.chance(0.55)) {
      assign = random_.pick<std::string>(
          {"+=", "+=", "+=", "+=", "max=", "min=", goes_wild() ? "*=" : "+="});
      if (!updates || random_.chance(0.5)) assign += "!";
      for (const int size : some_sizes(goes_wild() ? 0 : 1, 2, iterations)) add_index(size, true);
    }
    const bool contracts = assign[0] == '+' && random_.chance(0.6);
    const std::string value = contracts ? binary("{} * {}", 0) : expression(between(0, 3));
    if (!updates) tensors_.push_back(target);
    return fmt::format("{}({}) {} {}{}{}", target.name, join(left), assign, value,
                       ranges.empty() ? "" : " where ", join(ranges));
  }

  std::string any_index() { return indices_.empty() ? "0" : random_.pick(indices_).name; }

  std::string subscript(int size, Words& taken, Words& guards) {
    const std::string extent = size_name(size);
    for (const Named& index : indices_) {
      if (index.sizes[0] != size || std::ranges::count(taken, index.name) > 0 || goes_wild() ||
          random_.chance(0.1))
        continue;
      taken.push_back(index.name);
      return random_.chance(wild_ / 2) ? fmt::format("{}-1-{}", extent, index.name) : index.name;
    }
    const std::string a = any_index();
    const std::string b = any_index();
    std::string gathered = fmt::format("Ids({} % S0)", a);
    std::string moved = random_.pick<std::string>({a + "+1", a + "-2", a + "+" + b + "-1", "2*" + a,
                                                   "3*" + a + "-" + b, "5*" + a, gathered + "-1"});
    switch (random_.below(9)) {
      case 0: return fmt::format("({}) % {}", moved, extent);
      case 1: return fmt::format("min(max({}, 0), {}-1)", moved, extent);
      case 2: return fmt::format("({} / 2) % {}", a, extent);
      case 3: return gathered;
      case 4:
      case 5: return extent + "/2";
      default: guards.push_back(fmt::format("{0} >= 0 && {0} < {1}", moved, extent)); return moved;
    }
  }

  std::string read() {
    const Named source = random_.chance(0.45) ? tensors_.back() : random_.pick(tensors_);
    Words subscripts;
    Words taken;
    Words guards;
    subscripts.reserve(source.sizes.size());
    for (const int size : source.sizes) subscripts.push_back(subscript(size, taken, guards));
    std::string text = fmt::format("{}({})", source.name, join(subscripts));
    if (guards.empty()) return text;
    const std::string guard = join(guards, " && ");
    switch (random_.below(5)) {
      case 0: return fmt::format("(!({}) ? 1 : {})", guard, text);
      case 1: return fmt::format("({} && {} > 0)", guard, text);
      case 2: return fmt::format("({} ? {} * 3 : 0)", guard, text);
      default: return fmt::format("({} ? {} : 0)", guard, text);
    }
  }

  /// The operands are drawn in a fixed order, which the arguments of a call would not be.
  std::string binary(const std::string& form, int depth) {
    const std::string a = expression(depth);
    const std::string b = expression(depth);
    return fmt::format(fmt::runtime(form), a, b);
  }

  std::string expression(int depth) {
    if (depth == 0) {
      if (random_.chance(0.85)) return read();
      return random_.pick<std::string>({"2", "0.5", "-3", "1.25", any_index(), "S2"});
    }
    if (!goes_wild()) {
      return binary(
          random_.pick<std::string>({"({} + {})", "({} - {})", "({} * {})", "fmax({}, {})",
                                     "tanh({} - {})", "({} + exp(-fabs({})))"}),
          depth - 1);
    }
    return binary(
        random_.pick<std::string>(
            {"({} / {})", "({} % {})", "min({}, {})", "max({}, {})", "({} < {})", "({} == {})",
             "(-{} + {})", "({0} >= 1 ? {1} : {0})", "({} > 0 || {} <= 1)", "(erf({}) * {})",
             "(log({}) + {})", "(sqrt(fabs({})) - {})", "(floor({}) + {})",
             "(" + type() + "({}) * {})", "(" + any_index() + " % 3 == 1 ? {} : {})"}),
        depth - 1);
  }

  Random random_;
  double wild_;  // How often it leaves the beaten track.
  Shape extents_;
  std::vector<Named> tensors_;
  std::vector<Named> indices_;
  Workload workload_;
};

using Sizes = std::map<std::string, int64_t>;

const std::map<std::string, Sizes> kAwkwardSizes{
    {"matmul", {{"M", 37}, {"K", 67}, {"N", 65}}},
    {"matmul_transposed", {{"M", 17}, {"K", 47}, {"N", 33}}},
    {"batch_matmul", {{"B", 5}, {"M", 13}, {"K", 19}, {"N", 15}}},
    {"tensordot", {{"N", 3}, {"P", 5}, {"Q", 4}, {"R", 7}, {"H", 3}, {"W", 11}}},
    {"grouped_conv",
     {{"N", 2}, {"G", 3}, {"C", 3}, {"F", 17}, {"H", 7}, {"W", 19}, {"R", 3}, {"S", 2}}},
    {"padded_conv_relu", {{"N", 1}, {"C", 5}, {"F", 9}, {"H", 7}, {"W", 37}}},
    {"max_pool", {{"N", 2}, {"C", 3}, {"H", 9}, {"W", 67}}},
    {"embedding_bag", {{"E", 101}, {"D", 33}, {"B", 7}, {"L", 9}}},
    {"mlp3", {{"B", 19}, {"I", 17}, {"J", 31}, {"K", 9}, {"L", 2}}},
    {"feed_forward", {{"B", 7}, {"D", 17}, {"H", 49}}},
    {"kronecker", {{"M", 3}, {"N", 7}, {"D", 9}}},
    {"moments", {{"N", 11}, {"K", 257}}},
    {"group_norm", {{"N", 2}, {"G", 3}, {"C", 5}, {"H", 3}, {"W", 7}}},
    {"add_rms_norm", {{"T", 13}, {"D", 127}}},
    {"softmax", {{"N", 23}, {"D", 97}}},
    {"attention", {{"H", 2}, {"T", 21}, {"D", 17}}},
    {"matmul_float16", {{"M", 37}, {"K", 67}, {"N", 65}}},
    {"matmul_bfloat16", {{"M", 66}, {"K", 35}, {"N", 18}}},
    {"attention_float16", {{"H", 2}, {"T", 37}, {"D", 17}}},
    {"attention_bfloat16", {{"H", 1}, {"T", 19}, {"D", 33}}},
};

}  // namespace

Workload random_program(uint64_t seed) { return Writer(seed).write(); }

Workload random_contraction(uint64_t seed) {
  Random random(seed);
  const auto pick = [&](const std::vector<std::string>& words) { return random.pick(words); };
  const std::string type =
      pick({"float16", "float16", "bfloat16", "bfloat16", "float", "float", "double", "int8"});
  // Each operand's dimensions, and then its subscripts.
  const std::vector<std::string> left =
      split(pick({"M,K; m,k", "K,M; k,m", "B,M,K; b,m,k", "M,B,K; m,b,k", "B,M,K; b,m+r,k",
                  "M,K; M-1-m,k"}),
            ';');
  const std::vector<std::string> right =
      split(pick({"K,N; k,n", "N,K; n,k", "B,K,N; b,k,n", "B,N,K; r,n,k", "K,N; k,n+r"}), ';');
  const std::string both = left[1] + right[1];
  const std::string place =
      (both.find('b') != std::string::npos ? "b," : "") + pick({"m,n", "m,n", "n,m"});
  const std::string x = fmt::format("X({})", left[1]);
  const std::string padded = fmt::format("(k >= 1 ? X({}) : 0)", replace_all(left[1], "k", "k-1"));
  std::string body;
  std::string factor =
      pick({x, x, x, fmt::format("{}({} + 1)", type, x), fmt::format("{}({})", type, padded)});
  if (random.chance(0.2) && both.find('r') == std::string::npos &&
      left[1].find('-') == std::string::npos) {
    body = fmt::format("  T({}) = {}({} * 2)\n", left[1], type, x);
    factor = fmt::format("T({})", left[1]);
  }
  std::string term = fmt::format("{} * Y({})", factor, right[1]);
  if (type == "float" && random.chance(0.6))
    term = fmt::format("tf32({}) * tf32(Y({}))", factor, right[1]);
  if (factor == x && random.chance(0.15))
    term = fmt::format("k >= 1 ? X({}) * Y({}) : 0", replace_all(left[1], "k", "k-1"), right[1]);
  body += fmt::format("  C({}) +=! {} where k in 0:K{}\n", place, term,
                      both.find('r') != std::string::npos ? ", r in 0:B" : "");
  const std::string ending =
      pick({"O({0}) = C({0})", "O({0}) = max(C({0}) + Bias(n), 0)",
            "S({1}) max=! C({0})  O({0}) = C({0}) - S({1})", "O({1},j) +=! C({0}) * Y2(n,j)"});
  const std::string rows = place.starts_with('b') ? "b,m" : "m";
  body += "  " + fmt::format(fmt::runtime(ending), place, rows) + "\n";

  const Shape sizes =
      random.chance(0.5) ? Shape{8, 16, 24, 32, 48, 64, 72} : Shape{4, 7, 16, 17, 20, 33, 40, 50};
  Workload workload{
      .source = {"random.tc", fmt::format("def f({0}({1}) X, {0}({2}) Y, {0}(N) Bias, {0}(N,M) Y2, "
                                          "float(B) Unused) -> (O) {{\n{3}}}",
                                          type, left[0], right[0], body)}};
  for (const char* name : {"M", "N", "K"}) workload.sizes[name] = random.pick(sizes);
  workload.sizes["B"] = 1 + static_cast<int64_t>(random.below(3));
  return workload;
}

std::vector<std::string> suite_entries() {
  std::vector<std::string> entries;
  entries.reserve(kAwkwardSizes.size());
  for (const auto& each : kAwkwardSizes) entries.push_back(each.first);
  return entries;
}

Workload small_workload(const std::string& suite, const std::string& entry, bool is_awkward) {
  Workload workload{{"kernels.tc", suite}, entry, kAwkwardSizes.at(entry)};
  for (auto& [name, size] : workload.sizes) {
    if (!is_awkward && size > 5) size = round_up(size, 8);
  }
  return workload;
}

}  // namespace tuneyard::conformance
