// A tile of results is Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A, for a filter g and a tile of inputs d.
#include "ir/graph/winograd.h"

#include <algorithm>
#include <functional>
#include <span>

namespace tuneyard::graph {
namespace {

// With fewer, the transforms take more time than the products save.
constexpr int64_t kFewestChannels = 16;
constexpr int64_t kFewestPairsOfChannels = 1024;
constexpr int64_t kFewestPixels = 16;
/// In all images, if filters or their gradients are transformed at each call.
constexpr int64_t kFewestPixelsForLiveFilters = 192;

using Line = std::function<Term(const Term& position)>;
using Square = std::function<Term(const Term& row, const Term& column)>;
/// Element `index` of a matrix times a line.
using Transform = Term (*)(const Term& index, const Line& line);

/// The one of `numbers` at `index`.
Term picked(const Term& index, std::span<const double> numbers, int first = 0) {
  if (numbers.size() == 1) return numbers[0];
  return select(equal(index, first), numbers[0], picked(index, numbers.subspan(1), first + 1));
}

/// By the matrix that has these columns.
Term multiplied_by(std::initializer_list<std::vector<double>> columns, const Term& index,
                   const Line& line) {
  Term sum;
  for (int position = 0; const std::vector<double>& column : columns) {
    const Term term = picked(index, column) * line(position);
    sum = position++ == 0 ? term : sum + term;
  }
  return bracketed(sum);
}

Term by_g(const Term& index, const Line& line) {
  return multiplied_by({{1, 0.5, 0.5, 0}, {0, 0.5, -0.5, 0}, {0, 0.5, 0.5, 1}}, index, line);
}

Term by_g_transposed(const Term& index, const Line& line) {
  return multiplied_by({{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}, index, line);
}

Term by_a(const Term& index, const Line& line) {
  return multiplied_by({{1, 1, 1, 0}, {0, 1, -1, -1}}, index, line);
}

// These two read only what counts, so that a NaN stays within the windows that have it.

/// m0 + m1 + m2, and m1 - m2 - m3.
Term by_a_transposed(const Term& index, const Line& line) {
  return bracketed(line(index) +
                   select(equal(index, 0), 1.0, -1.0) * (line(index + 1) + line(index + 2)));
}

/// d0 - d2, d1 + d2, d2 - d1 and d1 - d3.
Term by_b_transposed(const Term& index, const Line& line) {
  const Term first = select(equal(index, 3), 1, index);
  const Term second = select(equal(index, 3), 3, select(equal(index, 2), 1, 2));
  return bracketed(line(first) + select(equal(index, 1), 1.0, -1.0) * line(second));
}

Term on_both_sides(Transform transform, const Term& row, const Term& column, const Square& square) {
  return transform(row, [&](const Term& y) {
    return transform(column, [&](const Term& x) { return square(y, x); });
  });
}

/// 0 outside the images. It reads the nearest element, so that no load needs a guard.
Term pixel_of(const TensorRef& images, const Term& image, const Term& channel, const Term& y,
              const Term& x) {
  const int64_t height = images.shape.end()[-2];
  const int64_t width = images.shape.back();
  const Term nearest =
      images.at({image, channel, min(max(y, 0), height - 1), min(max(x, 0), width - 1)});
  return select(y >= 0 && y < height && x >= 0 && x < width, nearest, 0.0);
}

/// `fast` if it is finite, and else the sum of `term`, which costs next to nothing until then.
Term or_directly(RegionBuilder& kernel, const Domain& domain, const Term& fast, const Term& term,
                 const Domain& inner) {
  const Term zero_if_finite = fast - fast;  // NOLINT(misc-redundant-expression)
  const Term is_lost = unequal(zero_if_finite, zero_if_finite);
  const TensorRef sums = kernel.add(domain, select(is_lost, term, 0.0), Op::Add, inner);
  return select(is_lost, sums.at(domain.at), fast);
}

class Winograd {
 public:
  Winograd(NodeBuilder& node, const Shape& before, const Shape& outputs)
      : node_(node),
        kernel_(node.kernel),
        input_(node.tensor("input")),
        before_(before),
        images_(outputs.size() == 4 ? outputs[0] : 1),
        channels_(input_.shape.end()[-3]),
        features_(outputs.end()[-3]),
        across_(ceil_div(outputs.back(), 2)),
        tiles_(ceil_div(outputs.end()[-2], 2) * across_) {
    kernel_.use_wanted_algorithm();
  }

  Term sum() {
    const auto [plain, transformed] =
        kernel_.can_block(node_.id("weight")) ? constant_filters() : live_filters();
    const TensorRef results = results_of(products_of(transformed_input(), transformed));
    const Subscripts& at = node_.domain.at;
    const Term image = node_.rank == 4 ? at[0] : 0;
    const Term& feature = at.end()[-3];
    const Term& row = at.end()[-2];
    const Term& column = at.back();
    const Term tile = combined(across_, bracketed(row / 2), bracketed(column / 2));
    const Domain inner = Domain::reducing({3, 3, channels_});
    const Subscripts& by = inner.at;
    return or_directly(kernel_, node_.domain,
                       results.at({image, tile, row % 2, column % 2, feature}),
                       padded_input(image, by[2], row + by[0], column + by[1]) *
                           plain({feature, by[2], by[0], by[1]}),
                       inner);
  }

  Term filter_gradient(const Domain& domain) {
    const TensorRef seeds = node_.tensor("grad_output");
    const TensorRef inputs = transformed_input();
    const TensorRef sums = sums_over_tiles(inputs, transformed_seeds(seeds));
    const Subscripts& at = domain.at;
    const TensorRef fast = kernel_.add(
        domain, on_both_sides(by_g_transposed, at[2], at[3], [&](const Term& y, const Term& x) {
          return sums.at({y, x, at[1], at[0]});
        }));
    const Domain inner = Domain::reducing({images_, seeds.shape[2], seeds.shape[3]});
    const Subscripts& by = inner.at;
    return or_directly(kernel_, domain, fast.at(at),
                       padded_input(by[0], at[1], by[1] + at[2], by[2] + at[3]) *
                           seeds.at({by[0], at[0], by[1], by[2]}),
                       inner);
  }

 private:
  /// By feature, channel, row and column.
  using Filters = std::function<Term(const Subscripts&)>;

  Term padded_input(const Term& image, const Term& channel, const Term& y, const Term& x) const {
    return pixel_of(input_, image, channel, shifted(y, -before_[0]), shifted(x, -before_[1]));
  }

  /// As they are, and transformed.
  std::pair<Filters, Filters> constant_filters() {
    const auto reader = [&](const std::vector<int>& order, bool is_winograd) {
      const TensorRef tensor = kernel_.read_blocked(node_.id("weight"), 0, order, is_winograd);
      return [tensor](const Subscripts& at) { return tensor.at(at); };
    };
    return {reader({0, 2, 3, 1}, false), reader({2, 3, 0, 1}, true)};
  }

  std::pair<Filters, Filters> live_filters() {
    constexpr int64_t kBlock = kFeaturesInBlock;
    const Domain copied = Domain::dense({features_ / kBlock, channels_, 3, 3, kBlock});
    const Subscripts& of = copied.at;
    const TensorRef copy = kernel_.add(
        copied, node_.tensor("weight").at({combined(kBlock, of[0], of[4]), of[1], of[2], of[3]}));
    const Domain domain = Domain::dense({4, 4, features_ / kBlock, channels_, kBlock});
    const Subscripts& at = domain.at;
    const TensorRef transformed =
        kernel_.add(domain, on_both_sides(by_g, at[0], at[1], [&](const Term& y, const Term& x) {
                      return copy.at({at[2], at[3], y, x, at[4]});
                    }));
    return {[copy](const Subscripts& i) {
              return copy.at({i[0] / kBlock, i[1], i[2], i[3], i[0] % kBlock});
            },
            [transformed](const Subscripts& i) {
              return transformed.at({i[2], i[3], i[0] / kBlock, i[1], i[0] % kBlock});
            }};
  }

  /// By row, column, image, tile and channel. `pixel` is by image, channel, row and column.
  template <typename Pixel>
  TensorRef transformed_tiles(Transform transform, int64_t channels, const Pixel& pixel) {
    const Domain domain = Domain::dense({4, 4, images_, tiles_, channels});
    const Subscripts& at = domain.at;
    return kernel_.add(
        domain, on_both_sides(transform, at[0], at[1], [&](const Term& y, const Term& x) {
          return pixel(at[2], at[4], 2 * (at[3] / across_) + y, 2 * (at[3] % across_) + x);
        }));
  }

  TensorRef transformed_input() {
    return transformed_tiles(by_b_transposed, channels_,
                             std::bind_front(&Winograd::padded_input, this));
  }

  TensorRef transformed_seeds(const TensorRef& seeds) {
    return transformed_tiles(by_a, features_, std::bind_front(pixel_of, seeds));
  }

  TensorRef products_of(const TensorRef& inputs, const Filters& filters) {
    const Domain domain = Domain::dense({4, 4, images_, tiles_, features_});
    const Domain inner = Domain::reducing({channels_});
    const Subscripts& at = domain.at;
    const Term term = inputs.at({at[0], at[1], at[2], at[3], inner.at[0]}) *
                      filters({at[4], inner.at[0], at[0], at[1]});
    return kernel_.add(domain, term, Op::Add, inner);
  }

  TensorRef sums_over_tiles(const TensorRef& inputs, const TensorRef& seeds) {
    const Domain domain = Domain::dense({4, 4, channels_, features_});
    const Domain inner = Domain::reducing({images_, tiles_});
    const Subscripts& at = domain.at;
    const Term term = inputs.at({at[0], at[1], inner.at[0], inner.at[1], at[2]}) *
                      seeds.at({at[0], at[1], inner.at[0], inner.at[1], at[3]});
    return kernel_.add(domain, term, Op::Add, inner);
  }

  TensorRef results_of(const TensorRef& products) {
    const Domain domain = Domain::dense({images_, tiles_, 2, 2, features_});
    const Subscripts& at = domain.at;
    return kernel_.add(
        domain, on_both_sides(by_a_transposed, at[2], at[3], [&](const Term& y, const Term& x) {
          return products.at({y, x, at[0], at[1], at[4]});
        }));
  }

  NodeBuilder& node_;
  RegionBuilder& kernel_;
  TensorRef input_;
  const Shape& before_;
  int64_t images_;
  int64_t channels_;
  int64_t features_;
  int64_t across_;  // Tiles in a row.
  int64_t tiles_;   // In an image.
};

}  // namespace

bool suits_winograd(NodeBuilder& node, const Shape& outputs) {
  const Shape& filters = node.value("weight").shape;
  if (node.type != ScalarType::Float32 || filters.size() != 4 || filters[2] != 3 || filters[3] != 3)
    return false;
  const bool is_live = node.has("grad_output") || !node.kernel.can_block(node.id("weight"));
  if (is_live && (filters[0] % kFeaturesInBlock != 0 ||
                  product(outputs) / filters[0] < kFewestPixelsForLiveFilters))
    return false;
  const Value& input = node.value("input");
  const auto is_fixed = [&](int back) {
    return input.formulas.empty() || input.formulas[input.shape.size() + back] == kNoFormula;
  };
  return std::min(filters[0], filters[1]) >= kFewestChannels &&
         filters[0] * filters[1] >= kFewestPairsOfChannels && input.strides.end()[-3] == 1 &&
         is_fixed(-1) && is_fixed(-2) && outputs.end()[-1] * outputs.end()[-2] >= kFewestPixels;
}

Term winograd_sum(NodeBuilder& node, const Shape& before) {
  return Winograd(node, before, node.result.shape).sum();
}

Term winograd_filter_gradient(NodeBuilder& node, const Shape& before, const Domain& domain) {
  return Winograd(node, before, node.value("grad_output").shape).filter_gradient(domain);
}

}  // namespace tuneyard::graph
