// Python workloads, as the package describes them.
#pragma once

#include <nlohmann/json.hpp>

#include <numeric>

#include "support/json.h"
#include "tunable/workload.h"

namespace tuneyard::test {

/// Of a Triton kernel whose BLOCK goes from 1 to `blocks`.
inline Json launch_description(int blocks) {
  std::vector<int> values(blocks);
  std::iota(values.begin(), values.end(), 1);
  return {{"format", 1},
          {"name", "add"},
          {"runner", "triton"},
          {"signature",
           {{"shapes", "n=100"}, {"types", "x=float32"}, {"strides", ""}, {"scalars", ""}}},
          {"backends", {"cuda", "hip"}},
          {"needs", {{"torch", ""}, {"triton", "3.9.0"}}},
          {"timeout", 30},
          {"edition", std::to_string(blocks)},
          {"parameters", {{"BLOCK", values}}},
          {"default", {0}}};
}

inline Workload launch_of(const Json& description) {
  Workload workload{.kind = "python"};
  workload.source = {"add.launch", description.dump()};
  for (const char* name : {"code.json", "call.json", "values.zlib"}) workload.files[name] = {"{}"};
  return workload;
}

}  // namespace tuneyard::test
