#pragma once

#include <llvm/DebugInfo/DWARF/DWARFCompileUnit.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>

#include <functional>
#include <map>

#include "symbolize/dwarf/debug_files.h"
#include "symbolize/dwarf/entry_reader.h"

namespace etmprof {

// One thread's view of a binary's DWARF, across its files. LLVM by itself follows no reference into
// a supplement, and takes the first .dwo file of the right name, whatever build it is from.
class DwarfUnits {
 public:
  using Problem = std::function<void(const std::string&)>;

  DwarfUnits(DebugFiles files, Problem on_problem);

  const ElfFile& file() const { return *files_.main; }
  llvm::DWARFContext& context() { return *context_; }
  void NoteDamage(llvm::Error error) const;

  // That of the unit that has the entries: with split DWARF, one in another file. Null if that is
  // missing.
  EntryReader* EntriesOf(llvm::DWARFUnit& unit);
  // Frees those. Names stay valid.
  void CloseUnits();

  DwarfEntry Referenced(const DwarfEntry& entry, DwarfEntry::Attribute attribute);
  std::string_view Text(const std::optional<llvm::DWARFFormValue>& value) const;

  // What an entry says of a function, or else the entries that it is an instance of.
  struct Declaration {
    std::string_view linkage_name, plain_name;
    uint32_t line = 0;
    std::optional<uint32_t> file;  // In the line table of the entry's own unit.

    std::string_view name() const { return linkage_name.empty() ? plain_name : linkage_name; }
  };
  Declaration DeclarationOf(DwarfEntry entry);
  // The file of that declaration, as a number in the line table of a unit.
  std::optional<std::pair<llvm::DWARFUnit*, uint32_t>> FileOf(DwarfEntry entry,
                                                              llvm::DWARFUnit& skeleton);

 private:
  std::unique_ptr<llvm::DWARFContext> Open(const std::shared_ptr<const ElfFile>& file) const;
  llvm::DWARFUnit* FindSplitUnit(llvm::DWARFUnit& skeleton, const std::filesystem::path& name);
  EntryReader& ReaderOf(llvm::DWARFUnit& unit);
  DwarfEntry OriginOf(const DwarfEntry& entry);
  std::string_view Text(const DwarfEntry& entry, DwarfEntry::Attribute attribute) const;
  std::string_view TextInSupplement(uint64_t offset) const;

  const DebugFiles files_;
  const Problem on_problem_;
  const std::unique_ptr<llvm::DWARFContext> context_, supplement_, package_;
  Bytes supplement_strings_;
  std::vector<std::shared_ptr<const ElfFile>> split_files_;
  std::vector<std::unique_ptr<llvm::DWARFContext>> split_contexts_;
  std::vector<llvm::DWARFUnit*> packaged_units_;
  std::map<llvm::DWARFUnit*, EntryReader> readers_;
};

}  // namespace etmprof
