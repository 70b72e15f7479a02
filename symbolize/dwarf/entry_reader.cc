#include "symbolize/dwarf/entry_reader.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugAbbrev.h>

#include <cstring>

#include "io/bytes.h"

namespace etmprof {

namespace {

namespace dwarf = llvm::dwarf;

DwarfEntry::Attribute KeptAs(dwarf::Attribute attribute) {
  switch (attribute) {
    case dwarf::DW_AT_name: return DwarfEntry::kName;
    case dwarf::DW_AT_linkage_name:
    case dwarf::DW_AT_MIPS_linkage_name: return DwarfEntry::kLinkageName;
    case dwarf::DW_AT_declaration: return DwarfEntry::kIsDeclaration;
    case dwarf::DW_AT_decl_file: return DwarfEntry::kDeclarationFile;
    case dwarf::DW_AT_decl_line: return DwarfEntry::kDeclarationLine;
    case dwarf::DW_AT_abstract_origin: return DwarfEntry::kOrigin;
    case dwarf::DW_AT_specification: return DwarfEntry::kSpecification;
    case dwarf::DW_AT_low_pc: return DwarfEntry::kLowPc;
    case dwarf::DW_AT_high_pc: return DwarfEntry::kHighPc;
    case dwarf::DW_AT_ranges: return DwarfEntry::kRanges;
    case dwarf::DW_AT_entry_pc: return DwarfEntry::kEntryPc;
    case dwarf::DW_AT_call_file: return DwarfEntry::kCallFile;
    case dwarf::DW_AT_call_line: return DwarfEntry::kCallLine;
    case dwarf::DW_AT_call_column: return DwarfEntry::kCallColumn;
    case dwarf::DW_AT_GNU_discriminator: return DwarfEntry::kDiscriminator;
    default: return DwarfEntry::kOther;
  }
}

std::string_view TextAt(llvm::StringRef section, uint64_t offset) {
  const llvm::StringRef rest = section.substr(offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

EntryReader::EntryReader(llvm::DWARFUnit& unit, bool is_relocatable)
    : unit_(unit),
      section_(unit.getDebugInfoExtractor()),
      bytes_(section_.getData().bytes_begin()),
      first_(unit.getOffset() + unit.getHeaderSize()),
      end_(std::min<uint64_t>(unit.getNextUnitOffset(), section_.size())),
      is_relocatable_(is_relocatable) {
  constexpr uint32_t kMostCodes = 1 << 20;
  if (!unit.getUnitDIE()) return;  // Reading it finds the unit's tables of strings and addresses.
  for (const llvm::DWARFAbbreviationDeclaration& declared : *unit.getAbbreviations()) {
    if (declared.getCode() >= kMostCodes) continue;
    abbreviations_.resize(std::max<size_t>(abbreviations_.size(), declared.getCode() + 1));
    Abbreviation& abbreviation =
        abbreviations_[declared.getCode()] = {declared.getTag(), declared.hasChildren(), false,
                                              declared.getFixedAttributesByteSize(unit)};
    abbreviation.fields.reserve(declared.getNumAttributes());
    for (const auto& spec : declared.attributes()) {
      const Field& field = abbreviation.fields.emplace_back(
          KeptAs(spec.Attr), spec.getByteSize(unit).value_or(kVaries), spec.Form,
          spec.isImplicitConst() ? spec.getImplicitConstValue() : 0);
      abbreviation.has_code |=
          field.attribute == DwarfEntry::kLowPc || field.attribute == DwarfEntry::kRanges;
    }
  }
}

void EntryReader::GiveUp(uint64_t& at) {
  is_damaged_ = true;
  at = end_;
}

inline uint64_t EntryReader::TakeFixed(size_t size, uint64_t& at) {
  if (size > end_ - at) return GiveUp(at), 0;
  if (is_relocatable_ && (size == 4 || size == 8)) return section_.getRelocatedValue(size, &at);
  uint64_t value = 0;
  if (size < sizeof value && sizeof value <= end_ - at) [[likely]] {
    value = LoadUnaligned<uint64_t>(bytes_ + at) & ((uint64_t{1} << 8 * size) - 1);
  } else {
    std::memcpy(&value, bytes_ + at, std::min(size, sizeof value));
  }
  at += size;
  return value;
}

inline uint64_t EntryReader::TakeLeb128(uint64_t& at) {
  uint64_t value = 0;
  for (unsigned shift = 0; at < end_; shift += 7) {
    value |= uint64_t{bytes_[at] & 0x7fU} << shift % 64;
    if (bytes_[at++] < 0x80) return value;
  }
  return GiveUp(at), 0;
}

// For a field whose form is in the entry, before its value.
EntryReader::Field EntryReader::TakeForm(Field field, uint64_t& at) {
  while (field.form == dwarf::DW_FORM_indirect)
    field.form = static_cast<dwarf::Form>(TakeLeb128(at));
  const auto size = dwarf::getFixedFormByteSize(field.form, unit_.getFormParams());
  field.size = size ? *size : kVaries;
  return field;
}

inline uint64_t EntryReader::TakeValue(const Field& field, uint64_t& at) {
  if (field.size != kVaries) [[likely]]
    return TakeFixed(field.size, at) + field.implicit_value;
  const uint64_t first = at;
  switch (field.form) {
    case dwarf::DW_FORM_udata:
    case dwarf::DW_FORM_sdata:
    case dwarf::DW_FORM_ref_udata:
    case dwarf::DW_FORM_strx:
    case dwarf::DW_FORM_addrx:
    case dwarf::DW_FORM_loclistx:
    case dwarf::DW_FORM_rnglistx:
    case dwarf::DW_FORM_GNU_addr_index:
    case dwarf::DW_FORM_GNU_str_index: return TakeLeb128(at);
    case dwarf::DW_FORM_LLVM_addrx_offset: {
      const uint64_t index = TakeLeb128(at);
      return index | TakeFixed(4, at) << 32;
    }
    case dwarf::DW_FORM_indirect: {
      const Field real = TakeForm(field, at);
      return TakeValue(real, at);
    }
    case dwarf::DW_FORM_exprloc: TakeFixed(TakeLeb128(at), at); return 0;
    default:
      if (!llvm::DWARFFormValue::skipValue(field.form, section_, &at, unit_.getFormParams()) ||
          at > end_ || at < first)
        GiveUp(at);
      return field.form == dwarf::DW_FORM_string ? first : 0;
  }
}

inline const EntryReader::Abbreviation* EntryReader::TakeCode(uint64_t& at) {
  const uint64_t code = at < end_ ? TakeLeb128(at) : 0;
  if (code < abbreviations_.size() && abbreviations_[code].tag) return &abbreviations_[code];
  if (code) GiveUp(at);
  return nullptr;
}

inline void EntryReader::Skip(const Abbreviation& abbreviation, uint64_t& at) {
  if (abbreviation.size) {
    at += *abbreviation.size;
    if (at > end_) GiveUp(at);
    return;
  }
  for (const Field& field : abbreviation.fields) {
    if (field.size == kVaries) {
      TakeValue(field, at);
    } else {
      at += field.size;
      if (at > end_) GiveUp(at);
    }
  }
}

DwarfEntry EntryReader::At(uint64_t offset) {
  DwarfEntry entry{.offset = offset, .end = offset};
  const Abbreviation* const abbreviation = offset >= first_ ? TakeCode(entry.end) : nullptr;
  if (!abbreviation) return entry;
  entry.reader = this;
  entry.tag = abbreviation->tag;
  entry.has_children = abbreviation->has_children;
  for (Field field : abbreviation->fields) {
    if (field.form == dwarf::DW_FORM_indirect) [[unlikely]]
      field = TakeForm(field, entry.end);
    entry.forms[field.attribute] = field.form;
    entry.values[field.attribute] = TakeValue(field, entry.end);
  }
  return entry;
}

void EntryReader::ForEachFunction(bool needs_code,
                                  const std::function<void(const DwarfEntry&)>& take) {
  for (uint64_t at = first_; at < end_;) {
    const uint64_t offset = at;
    const Abbreviation* const abbreviation = TakeCode(at);
    if (!abbreviation) continue;
    if (abbreviation->tag == dwarf::DW_TAG_subprogram && (abbreviation->has_code || !needs_code))
      take(At(offset));
    Skip(*abbreviation, at);
  }
}

void EntryReader::ForEachInlined(const DwarfEntry& function,
                                 const std::function<void(const DwarfEntry&, size_t)>& take) {
  // For each open entry, the depth of the calls among its children. A local class has none.
  constexpr size_t kNoCalls = SIZE_MAX;
  llvm::SmallVector<size_t, 32> depths(function.has_children, 0);
  for (uint64_t at = function.end; !depths.empty() && at < end_;) {
    const uint64_t offset = at;
    const Abbreviation* const abbreviation = TakeCode(at);
    if (!abbreviation) {
      depths.pop_back();
      continue;
    }
    size_t depth = depths.back();
    if (depth != kNoCalls && abbreviation->tag == dwarf::DW_TAG_inlined_subroutine) {
      const DwarfEntry call = At(offset);
      take(call, depth++);
      at = call.end;
    } else {
      if (abbreviation->tag != dwarf::DW_TAG_lexical_block) depth = kNoCalls;
      Skip(*abbreviation, at);
    }
    if (abbreviation->has_children) depths.push_back(depth);
  }
}

std::string_view EntryReader::Text(const DwarfEntry& entry, DwarfEntry::Attribute attribute) const {
  const uint64_t value = entry.values[attribute];
  switch (entry.forms[attribute]) {
    case dwarf::DW_FORM_string: return TextAt(section_.getData(), value);
    case dwarf::DW_FORM_strp: return TextAt(unit_.getStringExtractor().getData(), value);
    case dwarf::DW_FORM_line_strp:
      return TextAt(unit_.getContext().getLineStringExtractor().getData(), value);
    case dwarf::DW_FORM_strx:
    case dwarf::DW_FORM_strx1:
    case dwarf::DW_FORM_strx2:
    case dwarf::DW_FORM_strx3:
    case dwarf::DW_FORM_strx4:
    case dwarf::DW_FORM_GNU_str_index:
      return TextAt(
          unit_.getStringExtractor().getData(),
          llvm::expectedToOptional(unit_.getStringOffsetSectionItem(value)).value_or(UINT64_MAX));
    default: return {};
  }
}

std::optional<uint64_t> EntryReader::Address(const DwarfEntry& entry,
                                             DwarfEntry::Attribute attribute) const {
  const uint64_t value = entry.values[attribute];
  switch (entry.forms[attribute]) {
    case dwarf::DW_FORM_addr: return value;
    case dwarf::DW_FORM_addrx:
    case dwarf::DW_FORM_addrx1:
    case dwarf::DW_FORM_addrx2:
    case dwarf::DW_FORM_addrx3:
    case dwarf::DW_FORM_addrx4:
    case dwarf::DW_FORM_GNU_addr_index:
    case dwarf::DW_FORM_LLVM_addrx_offset: {
      const auto base = unit_.getAddrOffsetSectionItem(static_cast<uint32_t>(value));
      return base ? std::optional(base->Address + (value >> 32)) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

llvm::Expected<llvm::DWARFAddressRangesVector> EntryReader::Ranges(const DwarfEntry& entry) const {
  using enum DwarfEntry::Attribute;
  if (const auto first = Address(entry, kLowPc); first && entry.Has(kHighPc)) {
    return llvm::DWARFAddressRangesVector{
        {*first, Address(entry, kHighPc).value_or(*first + entry.values[kHighPc])}};
  }
  if (!entry.Has(kRanges)) return llvm::DWARFAddressRangesVector();
  return entry.forms[kRanges] == dwarf::DW_FORM_rnglistx
             ? unit_.findRnglistFromIndex(entry.values[kRanges])
             : unit_.findRnglistFromOffset(entry.values[kRanges]);
}

}  // namespace etmprof
