#include "cli/library_file.h"

#include <elf.h>

#include <cstring>
#include <vector>

#include "common/deepstore/deep_store.h"

namespace tamp::cli {
namespace {

Status DamagedLibrary() { return Invalid("the library is damaged or cut short"); }

template <typename Entry>
Result<std::vector<Entry>> ReadEntries(const FileReader& file, uint64_t offset, uint64_t count) {
  const auto size = static_cast<uint64_t>(file.size());
  if (offset > size || count > (size - offset) / sizeof(Entry)) return DamagedLibrary();
  std::vector<Entry> entries(count);
  TAMP_TRY(file.ReadAt(static_cast<int64_t>(offset), {reinterpret_cast<char*>(entries.data()), count * sizeof(Entry)}));
  return entries;
}

Result<std::vector<Elf64_Shdr>> ReadSectionHeaders(const FileReader& file) {
  const Status other_file = Invalid("it is not a 64-bit Linux shared library");
  if (file.size() < static_cast<int64_t>(sizeof(Elf64_Ehdr))) return other_file;
  TAMP_ASSIGN(const auto headers, ReadEntries<Elf64_Ehdr>(file, 0, 1));
  const Elf64_Ehdr& header = headers.front();
  const bool is_elf = std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  if (!is_elf || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN) return other_file;
  return ReadEntries<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
}

Result<std::optional<Elf64_Sym>> FindExport(const FileReader& file, const std::vector<Elf64_Shdr>& sections,
                                            std::string_view name) {
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_DYNSYM) continue;
    if (table.sh_link >= sections.size()) return DamagedLibrary();
    TAMP_ASSIGN(const auto symbols, ReadEntries<Elf64_Sym>(file, table.sh_offset, table.sh_size / sizeof(Elf64_Sym)));
    TAMP_ASSIGN(auto names,
                ReadEntries<char>(file, sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size));
    names.push_back('\0');
    for (const Elf64_Sym& symbol : symbols) {
      if (symbol.st_name >= names.size()) return DamagedLibrary();
      if (symbol.st_shndx != SHN_UNDEF && name == &names[symbol.st_name]) return std::optional(symbol);
    }
  }
  return std::optional<Elf64_Sym>();
}

}  // namespace

Result<std::optional<uint32_t>> ReadExportedNumber(const std::string& path, std::string_view symbol) {
  TAMP_ASSIGN(const auto file, OpenLocalFile(path));
  TAMP_ASSIGN(const auto sections, ReadSectionHeaders(*file));
  TAMP_ASSIGN(const std::optional<Elf64_Sym> found, FindExport(*file, sections, symbol));
  if (!found || found->st_size != sizeof(uint32_t)) return std::optional<uint32_t>();
  if (found->st_shndx >= sections.size()) return DamagedLibrary();
  const Elf64_Shdr& home = sections[found->st_shndx];
  TAMP_ASSIGN(const auto value, ReadEntries<uint32_t>(*file, home.sh_offset + (found->st_value - home.sh_addr), 1));
  return std::optional(value.front());
}

}  // namespace tamp::cli
