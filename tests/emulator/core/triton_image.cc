#include "tests/emulator/core/triton_image.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "support/error.h"

namespace tuneyard::emulator {
namespace {

constexpr const char* kSourceMark = "\nemulated source\n";
constexpr const char* kUncompiledMark = "uncompiled ";

template <typename T>
T value_at(const char* place) {
  T value{};
  std::memcpy(&value, place, sizeof value);
  return value;
}

/// An attribute is a format, a kind and 16 bits, which in one format are the length of what
/// follows.
void read_cubin_attributes(std::string_view info, TritonImage& image) {
  constexpr char kSized = 4;
  constexpr char kRequiredThreads = 0x10;
  constexpr char kParameter = 0x17;
  constexpr char kWideParameter = 0x45;
  for (size_t at = 0; at + 4 <= info.size();) {
    const char kind = info[at + 1];
    const char* body = info.data() + at + 4;
    at += 4 + (info[at] == kSized ? value_at<uint16_t>(body - 2) : 0);
    if (kind == kRequiredThreads) image.threads = value_at<int>(body);
    if (kind != kParameter && kind != kWideParameter) continue;
    const size_t ordinal = value_at<uint16_t>(body + 4);
    image.parameter_bytes.resize(std::max(image.parameter_bytes.size(), ordinal + 1));
    image.parameter_bytes[ordinal] =
        kind == kParameter ? value_at<uint16_t>(body + 10) >> 2 : value_at<uint16_t>(body + 8);
  }
}

/// The note is MessagePack, in which a short string follows a byte of 0xa0 plus its length.
void read_hsaco_note(std::string_view note, TritonImage& image) {
  const auto after = [&](std::string_view key, size_t from = 0) {
    const size_t at = note.find(static_cast<char>(0xa0 + key.size()) + std::string(key), from);
    return at == std::string_view::npos ? at : at + 1 + key.size();
  };
  const auto byte = [&](size_t at) -> int { return static_cast<uint8_t>(note.at(at)); };
  const auto number = [&](size_t at) {
    if (byte(at) == 0xcd) return byte(at + 1) * 256 + byte(at + 2);
    return byte(at) == 0xcc ? byte(at + 1) : byte(at);
  };
  const auto text = [&](size_t at) { return note.substr(at + 1, byte(at) - 0xa0); };
  for (size_t at = after(".size"); at != std::string_view::npos; at = after(".size", at)) {
    // The runtime itself supplies those that it calls hidden.
    if (!text(after(".value_kind", at)).starts_with("hidden_"))
      image.parameter_bytes.push_back(number(at));
  }
  image.threads = number(after(".max_flat_workgroup_size"));
  const std::string_view symbol = text(after(".symbol"));
  image.name = symbol.substr(0, symbol.rfind(".kd"));
}

/// "uncompiled BACKEND NAME THREADS BYTES...", from python.py's quick mode.
TritonImage read_uncompiled(const char* text) {
  const char* end = std::strstr(text, kSourceMark);
  std::istringstream words(std::string(text + std::strlen(kUncompiledMark), end));
  TritonImage image{.source = end + std::strlen(kSourceMark)};
  std::string backend;
  words >> backend >> image.name >> image.threads;
  image.maker = backend == "cuda" ? Maker::Nvidia : Maker::Amd;
  for (int bytes = 0; words >> bytes;) image.parameter_bytes.push_back(bytes);
  return image;
}

bool begins_with(const char* text, const char* mark) {
  return std::strncmp(text, mark, std::strlen(mark)) == 0;
}

}  // namespace

std::optional<TritonImage> TritonImage::read(const char* image) {
  if (begins_with(image, kUncompiledMark)) return read_uncompiled(image);
  if (!begins_with(image, ELFMAG)) return std::nullopt;
  const auto file = value_at<Elf64_Ehdr>(image);
  if (file.e_machine != EM_CUDA && file.e_machine != EM_AMDGPU) return std::nullopt;
  TritonImage result{file.e_machine == EM_CUDA ? Maker::Nvidia : Maker::Amd};
  const auto section = [&](size_t number) {
    return value_at<Elf64_Shdr>(image + file.e_shoff + number * file.e_shentsize);
  };
  constexpr std::string_view kInfo = ".nv.info.";
  for (size_t i = 0; i < file.e_shnum; ++i) {
    const Elf64_Shdr header = section(i);
    const std::string_view name = image + section(file.e_shstrndx).sh_offset + header.sh_name;
    const std::string_view bytes(image + header.sh_offset, header.sh_size);
    if (name == ".note" && result.maker == Maker::Amd) read_hsaco_note(bytes, result);
    if (name.starts_with(kInfo) && name.substr(kInfo.size()).starts_with("tuneyard_")) {
      result.name = name.substr(kInfo.size());
      read_cubin_attributes(bytes, result);
    }
  }
  const char* end = image + std::max(file.e_shoff + size_t{file.e_shnum} * file.e_shentsize,
                                     file.e_phoff + size_t{file.e_phnum} * file.e_phentsize);
  if (begins_with(end, kSourceMark)) result.source = end + std::strlen(kSourceMark);
  return result;
}

std::string in_hexadecimal(const std::vector<std::string>& values) {
  std::string text;
  for (const std::string& value : values) {
    if (!text.empty()) text += ' ';
    for (const char byte : value) text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  }
  return text;
}

}  // namespace tuneyard::emulator
