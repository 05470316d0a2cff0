#include "kernels/template/gpu_flags.h"

#include <fmt/core.h>

#include <algorithm>

namespace tuneyard::templates {
namespace {

constexpr const char* kIntegers = R"(#pragma once
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef {0} int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned {0} uint64_t;
typedef long intptr_t;
typedef unsigned long uintptr_t;
)";

}  // namespace

std::map<std::string, std::string> stand_in_headers(const gpu::Target& target) {
  std::map<std::string, std::string> headers;
  for (const char* name : {"cuda.h", "cuda_runtime.h", "device_launch_parameters.h",
                           "hip/hip_runtime.h", "math.h", "cmath", "stdio.h", "cstdio"})
    headers[name] = "";
  // hipRTC has some of these built in, and not as the system's header has them.
  headers["stdint.h"] = headers["cstdint"] =
      fmt::format(kIntegers, target.is_nvidia() ? "long" : "long long");
  return headers;
}

std::vector<std::string> gpu_flags(const gpu::Target& target, const Path& library,
                                   const std::vector<std::string>& own) {
  std::vector<std::string> flags{"--gpu-architecture=" + target.architecture};
  const auto names_standard = [](const std::string& flag) {
    return flag.starts_with("-std") || flag.starts_with("--std");
  };
  if (std::ranges::none_of(own, names_standard)) flags.emplace_back("-std=c++17");
  if (!target.is_nvidia()) flags.emplace_back("-O3");
  // NVRTC always optimises, and refuses to be told so.
  std::ranges::copy_if(own, std::back_inserter(flags), [&](const std::string& flag) {
    return !target.is_nvidia() || (flag != "-O2" && flag != "-O3");
  });
  std::error_code ignored;
  const Path headers = library.parent_path().parent_path() / "include";
  if (std::filesystem::exists(headers / (target.is_nvidia() ? "cuda_fp16.h" : "hip"), ignored))
    flags.push_back("-I" + headers.string());
  return flags;
}

}  // namespace tuneyard::templates
