#include "tools/conformance/small_suite.h"

#include "support/numbers.h"

namespace tuneyard::conformance {
namespace {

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
