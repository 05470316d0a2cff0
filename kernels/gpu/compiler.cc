#include "kernels/gpu/compiler.h"

#include <algorithm>
#include <cstdio>

#include "kernels/gpu/dialect.h"
#include "kernels/template/installed_headers.h"
#include "kernels/template/shim_headers.h"
#include "kernels/template/source_tree.h"
#include "kernels/triton/compiler.h"
#include "support/text.h"

namespace tuneyard::gpu {
namespace {

constexpr std::string_view kSpillMark = "\nspilled bytes: ";

/// How NVRTC and hipRTC are asked to build source that was written for nvcc and hipcc. `own` are
/// the template's flags. `library` is the compiler's file, beside which are its headers.
std::vector<std::string> template_flags(const Target& target, const Path& library,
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
                  templates::kImplicitHeader);
  return flags;
}

}  // namespace

Compiler::Compiler(Target target, std::string program)
    : target_(std::move(target)),
      program_(std::move(program)),
      library_(vendor_of(target_.backend()).find_compiler(target_)),
      flags_(dialect_of(target_).flags(target_)) {
  // A version leaves out the patch level, so the file has to tell such libraries apart.
  std::error_code ignored;
  stamp_ = fmt::format("{} {} {}", library_.identity, library_.path.string(),
                       std::filesystem::file_size(library_.path, ignored));
}

std::string Compiler::recipe() const {
  return fmt::format("{} {}{}", stamp_, join(flags_), template_recipe());
}

bool Compiler::is_for_triton(const std::string& source) const {
  return !source_tree_ && triton::is_source(source);
}

std::string Compiler::recipe_for(const std::string& source) const {
  return is_for_triton(source) ? triton::recipe(target_) : recipe();
}

std::unique_ptr<Toolchain> Compiler::for_template(const templates::Template& bound,
                                                  const Confinement* confinement) const {
  auto compiler = std::make_unique<Compiler>(*this);
  compiler->source_tree_ =
      std::make_shared<templates::SourceTree>(bound, target_.backend(), templates::shim_headers());
  compiler->flags_ = template_flags(target_, library_.path, compiler->source_tree_->flags());
  compiler->confinement_ = confinement;
  // Being Clang, hipRTC also looks where the system's compiler does.
  std::vector<Path> folders;
  if (!target_.is_nvidia()) folders = {"/usr/local/include", "/usr/include"};
  compiler->headers_ = templates::digest_of_installed_headers(
      bound, {compiler->flags_, folders, templates::shim_headers(), confinement});
  return compiler;
}

void Compiler::add_own_files(Confinement& confinement) const {
  const Path folder = library_.path.parent_path();
  confinement.readable.push_back(folder);
  confinement.add_software(folder.parent_path());
  // pip spreads a toolkit over several wheels.
  if (const Path wheels = folder.parent_path().parent_path(); wheels.filename() == "nvidia")
    confinement.readable.push_back(wheels);
  // Looking for it again could take a Python, which is out of reach.
  confinement.variables.push_back(fmt::format(
      "TUNEYARD_{}={}", target_.is_nvidia() ? "NVRTC" : "HIPRTC", library_.path.string()));
}

Command Compiler::native_command(Output output, const Path& input, const Path& product) const {
  // The library opens others that lie beside it, and may need a newer C++ library than ours.
  std::string folders = library_.path.parent_path();
  if (const auto more = environment("LD_LIBRARY_PATH")) folders += ":" + *more;
  std::vector<std::string> flags;
  if (source_tree_) flags = source_tree_->lay_out(input.parent_path());
  std::ranges::copy(flags_, std::back_inserter(flags));
  const Path flags_file = input.parent_path() / "flags.txt";
  replace_file(flags_file, {join(flags, "\n")});
  return {{program_, kCompileCommand, library_.path, target_.architecture,
           output == Output::Binary ? "binary" : "asm", input, product, flags_file},
          {"LD_LIBRARY_PATH=" + folders}};
}

Compiled Compiler::compile(const std::string& source, Output output, double seconds,
                           const std::stop_token& stop) const {
  const bool is_triton = is_for_triton(source);
  try {
    if (is_triton) triton::find_version();
  } catch (const Error& error) {
    return {Compiled::Outcome::Refused, fmt::format("this kernel needs Triton: {}", error.what())};
  }
  const auto command_for = [&](const Path& input, const Path& product) {
    return is_triton ? triton::compile_command(target_, output == Output::Binary, input, product)
                     : native_command(output, input, product);
  };
  std::string said;
  Compiled compiled =
      run(source, is_triton ? "kernel.py" : "kernel.txt", command_for, seconds, stop, &said);
  if (const size_t mark = said.rfind(kSpillMark); mark != std::string::npos)
    compiled.spilled_bytes = std::strtoll(said.c_str() + mark + kSpillMark.size(), nullptr, 10);
  return compiled;
}

void serve_compile(const std::vector<std::string>& words) {
  const auto target = words.size() == 6 ? Target::typical(words[1]) : std::nullopt;
  if (!target) throw InputError("{} is for Tuneyard's own use", kCompileCommand);
  const Compiled compiled =
      vendor_of(target->backend())
          .compile(words[0], *target, read_file(words[3], INT32_MAX),
                   split(read_file(words[5], INT32_MAX), '\n'),
                   words[2] == "binary" ? Toolchain::Output::Binary : Toolchain::Output::Assembly);
  replace_file(words[4], {compiled.bytes});
  fmt::print("{}{}\n", kSpillMark, compiled.spilled_bytes);
}

}  // namespace tuneyard::gpu
