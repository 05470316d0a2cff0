#include "tuneyard/streaming.h"

#include <nlohmann/json.hpp>

#include "executor/argument.h"
#include "runtime/api/errors.h"
#include "runtime/api/model/tensors.h"

namespace tuneyard::tt {
namespace {

/// With `only_dense`, nothing for a tensor with gaps or repeats, which a plan has to copy.
std::vector<std::optional<FileRange>> ranges_in_files(Tensors tensors, bool only_dense) {
  std::vector<std::span<std::byte>> all(tensors.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const plan::Strided view = strided(tensors[i]);
    const Shape shape(tensors[i].shape, tensors[i].shape + tensors[i].ndim);
    const int64_t element_bytes = (tensors[i].dtype.bits + 7) / 8;
    const auto [begin, end] = ByteRange::of(view.data, shape, view.strides.data(), element_bytes);
    if (view.device == "cpu" && (!only_dense || end - begin == product(shape) * element_bytes))
      all[i] = {const_cast<std::byte*>(begin), const_cast<std::byte*>(end)};
  }
  return FileRange::find(all);
}

}  // namespace

std::string with_mapped_weights(const std::string& config, Tensors weights) {
  return tc::publicly([&] {
    Json fields = parse_json(config.empty() ? "{}" : config, "the config");
    if (!fields.is_object() || fields.value("ram_budget_bytes", Json()).is_null()) return config;
    fields.erase("mapped_weights");
    for (int position = 0; const auto& range : ranges_in_files(weights, true)) {
      if (range) fields["mapped_weights"].push_back(position);
      ++position;
    }
    return fields.dump();
  });
}

void page_out(Tensors tensors) {
  tc::publicly([&] {
    for (const auto& range : ranges_in_files(tensors, false)) {
      if (range) range->page_out();
    }
  });
}

}  // namespace tuneyard::tt
