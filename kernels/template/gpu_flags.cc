#include "kernels/template/gpu_flags.h"

#include <algorithm>

#include "kernels/template/stand_in_headers.h"

namespace tuneyard::templates {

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
  // CUB and cuda/std have a folder of their own since CUDA 13. Before that, pip has them in a wheel
  // of their own, as it has the rest.
  const Path wheels = library.parent_path().parent_path().parent_path();
  for (const Path& folder : {headers / "cccl", wheels / "cuda_runtime/include",
                             wheels / "cuda_cccl/include", wheels / "cuda_nvcc/include"}) {
    if (target.is_nvidia() && std::filesystem::exists(folder, ignored))
      flags.push_back("-I" + folder.string());
  }
  flags.push_back(std::string(target.is_nvidia() ? "--pre-include=" : "--include=") +
                  kImplicitHeader);
  return flags;
}

}  // namespace tuneyard::templates
