// CPU libraries, cubins and AMD's code objects are all 64-bit ELF files.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tuneyard {

struct ElfSection {
  uint64_t address = 0;
  bool is_code = false;
  std::string_view bytes;
};

/// The code and data that get loaded; nothing if `binary` is not such a file.
std::vector<ElfSection> loaded_sections(std::string_view binary);

std::set<std::string> function_symbols(std::string_view binary);

/// The same for binaries that run alike, whatever names, notes and build ids they carry. Any other
/// file counts whole, as Triton's must, whose launches are beside its code.
std::string fingerprint_of(std::string_view binary);

}  // namespace tuneyard
