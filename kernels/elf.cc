#include "kernels/elf.h"

#include <elf.h>

#include <cstring>

#include "support/hash.h"

namespace tuneyard {

std::vector<ElfSection> loaded_sections(std::string_view binary) {
  const auto holds = [&](uint64_t offset, uint64_t size) {
    return offset <= binary.size() && size <= binary.size() - offset;
  };
  Elf64_Ehdr file{};
  if (!binary.starts_with(ELFMAG) || !holds(0, sizeof file)) return {};
  std::memcpy(&file, binary.data(), sizeof file);
  if (file.e_ident[EI_CLASS] != ELFCLASS64 ||
      !holds(file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr)))
    return {};
  std::vector<ElfSection> sections;
  for (size_t i = 0; i < file.e_shnum; ++i) {
    Elf64_Shdr section{};
    std::memcpy(&section, binary.data() + file.e_shoff + i * sizeof section, sizeof section);
    if (section.sh_type != SHT_PROGBITS || (section.sh_flags & SHF_ALLOC) == 0) continue;
    if (!holds(section.sh_offset, section.sh_size)) return {};
    sections.push_back({section.sh_addr, (section.sh_flags & SHF_EXECINSTR) != 0,
                        binary.substr(section.sh_offset, section.sh_size)});
  }
  return sections;
}

std::string fingerprint_of(std::string_view binary) {
  std::string digests;
  for (const ElfSection& section : loaded_sections(binary)) digests += digest(section.bytes);
  return digest(digests.empty() ? binary : digests);
}

}  // namespace tuneyard
