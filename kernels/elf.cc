#include "kernels/elf.h"

#include <elf.h>

#include <cstring>

#include "support/hash.h"

namespace tuneyard {
namespace {

struct Section {
  Elf64_Shdr header;
  std::string_view bytes;
};

/// Nothing if `binary` is not a whole ELF file.
std::vector<Section> sections_of(std::string_view binary) {
  const auto holds = [&](uint64_t offset, uint64_t size) {
    return offset <= binary.size() && size <= binary.size() - offset;
  };
  Elf64_Ehdr file{};
  if (!binary.starts_with(ELFMAG) || !holds(0, sizeof file)) return {};
  std::memcpy(&file, binary.data(), sizeof file);
  if (file.e_ident[EI_CLASS] != ELFCLASS64 ||
      !holds(file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr)))
    return {};
  std::vector<Section> sections(file.e_shnum);
  for (size_t i = 0; i < sections.size(); ++i) {
    auto& [header, bytes] = sections[i];
    std::memcpy(&header, binary.data() + file.e_shoff + i * sizeof header, sizeof header);
    if (holds(header.sh_offset, header.sh_size)) {
      bytes = binary.substr(header.sh_offset, header.sh_size);
    } else if (header.sh_type == SHT_PROGBITS) {
      return {};
    }
  }
  return sections;
}

}  // namespace

std::vector<ElfSection> loaded_sections(std::string_view binary) {
  std::vector<ElfSection> loaded;
  for (const auto& [header, bytes] : sections_of(binary)) {
    if (header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_ALLOC) != 0)
      loaded.push_back({header.sh_addr, (header.sh_flags & SHF_EXECINSTR) != 0, bytes});
  }
  return loaded;
}

std::set<std::string> function_symbols(std::string_view binary) {
  const std::vector<Section> sections = sections_of(binary);
  std::set<std::string> symbols;
  for (const auto& [header, bytes] : sections) {
    if ((header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) ||
        header.sh_link >= sections.size())
      continue;
    const std::string_view names = sections[header.sh_link].bytes;
    Elf64_Sym symbol{};
    for (size_t at = 0; at + sizeof symbol <= bytes.size(); at += sizeof symbol) {
      std::memcpy(&symbol, bytes.data() + at, sizeof symbol);
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size()) continue;
      const std::string_view name = names.substr(symbol.st_name);
      symbols.emplace(name.substr(0, name.find('\0')));
    }
  }
  return symbols;
}

std::string fingerprint_of(std::string_view binary) {
  std::string digests;
  for (const ElfSection& section : loaded_sections(binary)) digests += digest(section.bytes);
  return digest(digests.empty() ? binary : digests);
}

}  // namespace tuneyard
