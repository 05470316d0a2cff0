#include "ir/graph/winograd.h"

#include <algorithm>

namespace tuneyard::graph {
namespace {

// With fewer, the transforms take more time than the products save.
constexpr int64_t kFewestChannels = 16;
constexpr int64_t kFewestPairsOfChannels = 1024;
constexpr int64_t kFewestPixels = 16;

/// `a` plus `b` if `adds`, and else minus.
Term plus_or_minus(const Term& a, const Term& adds, const Term& b) {
  return bracketed(a + select(adds, 1.0, -1.0) * bracketed(b));
}

class Winograd {
 public:
  Winograd(NodeBuilder& node, const Shape& before)
      : node_(node),
        input_(node.tensor("input")),
        before_(before),
        images_(node.rank == 4 ? input_.shape[0] : 1),
        channels_(input_.shape.end()[-3]),
        features_(node.result.shape.end()[-3]),
        across_(ceil_div(node.result.shape.back(), 2)),
        tiles_(ceil_div(node.result.shape.end()[-2], 2) * across_) {}

  Term sum() {
    const TensorRef results = transformed_back(products_of(transformed_input()));
    const Subscripts& at = node_.domain.at;
    const Term& row = at.end()[-2];
    const Term& column = at.back();
    const Term tile = combined(across_, bracketed(row / 2), bracketed(column / 2));
    const Term fast = results.at({image_of(at), tile, row % 2, column % 2, at.end()[-3]});
    const Term is_lost = unequal(fast - fast, fast - fast);
    return select(is_lost, direct_sums(is_lost).at(at), fast);
  }

 private:
  Term image_of(const Subscripts& at) const { return node_.rank == 4 ? at[0] : 0; }

  /// Of the padded input. It reads the nearest element, so that no load needs a guard.
  Term pixel(const Term& image, const Term& channel, const Term& row, const Term& column) const {
    const Term y = shifted(row, -before_[0]);
    const Term x = shifted(column, -before_[1]);
    const int64_t height = input_.shape.end()[-2];
    const int64_t width = input_.shape.back();
    const Term nearest =
        input_.at({image, channel, min(max(y, 0), height - 1), min(max(x, 0), width - 1)});
    return select(y >= 0 && y < height && x >= 0 && x < width, nearest, 0.0);
  }

  /// Bᵀ d B for each tile d. The rows of Bᵀ give d0 - d2, d1 + d2, d2 - d1 and d1 - d3.
  TensorRef transformed_input() {
    const Domain domain = Domain::dense({4, 4, images_, tiles_, channels_});
    const Subscripts& at = domain.at;
    const auto along = [](const Term& corner, const Term& index, const auto& element) {
      const Term first = select(equal(index, 3), 1, index);
      const Term second = select(equal(index, 3), 3, select(equal(index, 2), 1, 2));
      return plus_or_minus(element(2 * corner + first), equal(index, 1),
                           element(2 * corner + second));
    };
    return node_.kernel.add(domain, along(at[3] / across_, at[0], [&](const Term& row) {
                              return along(at[3] % across_, at[1], [&](const Term& column) {
                                return pixel(at[2], at[4], row, column);
                              });
                            }));
  }

  /// Sixteen matrix products.
  TensorRef products_of(const TensorRef& inputs) {
    const TensorRef filters = node_.kernel.read_blocked(node_.id("weight"), 0, {2, 3, 0, 1}, true);
    const Domain domain = Domain::dense({4, 4, images_, tiles_, features_});
    const Domain inner = Domain::reducing({channels_});
    const Subscripts& at = domain.at;
    const Term term = inputs.at({at[0], at[1], at[2], at[3], inner.at[0]}) *
                      filters.at({at[4], inner.at[0], at[0], at[1]});
    return node_.kernel.add(domain, term, Op::Add, inner);
  }

  /// Aᵀ m A for each tile m. The rows of Aᵀ give m0 + m1 + m2 and m1 - m2 - m3.
  TensorRef transformed_back(const TensorRef& products) {
    const Domain domain = Domain::dense({images_, tiles_, 2, 2, features_});
    const Subscripts& at = domain.at;
    const auto along = [](const Term& index, const auto& element) {
      return plus_or_minus(element(index), equal(index, 0),
                           element(index + 1) + element(index + 2));
    };
    return node_.kernel.add(domain, along(at[2], [&](const Term& row) {
                              return along(at[3], [&](const Term& column) {
                                return products.at({row, column, at[0], at[1], at[4]});
                              });
                            }));
  }

  /// They are 0 unless `is_needed`, and then cost next to nothing.
  TensorRef direct_sums(const Term& is_needed) {
    const TensorRef filters = node_.kernel.read_blocked(node_.id("weight"), 0, {0, 2, 3, 1});
    const Domain inner = Domain::reducing({3, 3, channels_});
    const Subscripts& at = node_.domain.at;
    const Term term =
        pixel(image_of(at), inner.at[2], at.end()[-2] + inner.at[0], at.back() + inner.at[1]) *
        filters.at({at.end()[-3], inner.at[2], inner.at[0], inner.at[1]});
    return node_.kernel.add(node_.domain, select(is_needed, term, 0.0), Op::Add, inner);
  }

  NodeBuilder& node_;
  TensorRef input_;
  const Shape& before_;
  int64_t images_;
  int64_t channels_;
  int64_t features_;
  int64_t across_;  // Tiles in a row.
  int64_t tiles_;   // In an image.
};

}  // namespace

bool suits_winograd(NodeBuilder& node) {
  const Shape& filters = node.value("weight").shape;
  if (filters.size() != 4 || filters[2] != 3 || filters[3] != 3) return false;
  const Value& input = node.value("input");
  const auto is_fixed = [&](int back) {
    return input.formulas.empty() || input.formulas[input.shape.size() + back] == kNoFormula;
  };
  return std::min(filters[0], filters[1]) >= kFewestChannels &&
         filters[0] * filters[1] >= kFewestPairsOfChannels && input.strides.end()[-3] == 1 &&
         is_fixed(-1) && is_fixed(-2) &&
         node.result.shape.end()[-1] * node.result.shape.end()[-2] >= kFewestPixels;
}

Term winograd_sum(NodeBuilder& node, const Shape& before) { return Winograd(node, before).sum(); }

}  // namespace tuneyard::graph
