// Reads the entries of .debug_info that a profile needs: functions, and the calls that were
// inlined. DWARF 5, sections 7.5.3 to 7.5.6.
//
// LLVM builds an object for every entry of a unit, most of which are types and variables, and reads
// an entry from its start for each attribute. This passes over the others by their abbreviations'
// sizes, and reads an entry once. LLVM still reads the units' headers, abbreviations, ranges and
// lines.

#pragma once

#include <llvm/DebugInfo/DWARF/DWARFUnit.h>

#include <array>
#include <functional>
#include <string_view>
#include <vector>

namespace etmprof {

class EntryReader;

struct DwarfEntry {
  // The attributes that are kept.
  enum Attribute : uint8_t {
    kName,
    kLinkageName,
    kIsDeclaration,
    kDeclarationFile,
    kDeclarationLine,
    kOrigin,
    kSpecification,
    kLowPc,
    kHighPc,
    kRanges,
    kEntryPc,
    kCallFile,
    kCallLine,
    kCallColumn,
    kDiscriminator,
    kOther,
  };
  // It stays the same for as long as the unit is open.
  using Id = std::pair<EntryReader*, uint64_t>;

  EntryReader* reader = nullptr;  // Null if there is no entry.
  uint64_t offset = 0, end = 0;
  llvm::dwarf::Tag tag = llvm::dwarf::DW_TAG_null;
  bool has_children = false;
  std::array<uint16_t, kOther + 1> forms{};  // 0 where it lacks the attribute.
  std::array<uint64_t, kOther + 1> values{};

  explicit operator bool() const { return reader != nullptr; }
  Id id() const { return {reader, offset}; }
  bool Has(Attribute attribute) const { return forms[attribute] != 0; }
};

class EntryReader {
 public:
  EntryReader(llvm::DWARFUnit& unit, bool is_relocatable);

  llvm::DWARFUnit& unit() const { return unit_; }
  // Whether it has met an entry that cannot be read. What follows that one is passed over.
  bool is_damaged() const { return is_damaged_; }

  DwarfEntry At(uint64_t offset);
  void ForEachFunction(bool needs_code, const std::function<void(const DwarfEntry&)>& take);
  // The calls inlined into a function, parents first. `depth` is 0 for those of its own body.
  void ForEachInlined(const DwarfEntry& function,
                      const std::function<void(const DwarfEntry&, size_t depth)>& take);

  // Empty if the attribute is absent, or is in another file.
  std::string_view Text(const DwarfEntry& entry, DwarfEntry::Attribute attribute) const;
  std::optional<uint64_t> Address(const DwarfEntry& entry, DwarfEntry::Attribute attribute) const;
  llvm::Expected<llvm::DWARFAddressRangesVector> Ranges(const DwarfEntry& entry) const;

 private:
  static constexpr uint8_t kVaries = UINT8_MAX;

  struct Field {
    DwarfEntry::Attribute attribute;
    uint8_t size;
    llvm::dwarf::Form form;
    int64_t implicit_value;
  };
  struct Abbreviation {
    llvm::dwarf::Tag tag = llvm::dwarf::DW_TAG_null;
    bool has_children = false, has_code = false;
    std::optional<uint32_t> size;  // Of its attributes, unless that varies.
    std::vector<Field> fields;
  };

  // These move `at`. Null at the end of a list of children, and of the unit.
  const Abbreviation* TakeCode(uint64_t& at);
  Field TakeForm(Field field, uint64_t& at);
  uint64_t TakeValue(const Field& field, uint64_t& at);
  uint64_t TakeFixed(size_t size, uint64_t& at);
  uint64_t TakeLeb128(uint64_t& at);
  void Skip(const Abbreviation& abbreviation, uint64_t& at);
  void GiveUp(uint64_t& at);

  llvm::DWARFUnit& unit_;
  const llvm::DWARFDataExtractor section_;
  const uint8_t* const bytes_;
  const uint64_t first_, end_;
  const bool is_relocatable_;
  std::vector<Abbreviation> abbreviations_;  // By code.
  bool is_damaged_ = false;
};

}  // namespace etmprof
