#include "symbolize/dwarf/dwarf_units.h"

#include <fmt/core.h>

#include "binary/debug_sections.h"
#include "io/byte_reader.h"

namespace etmprof {
namespace {

namespace dwarf = llvm::dwarf;
namespace fs = std::filesystem;

constexpr int kMostOrigins = 16;  // Damaged entries may form a ring.

bool IsInSupplement(uint16_t text) {
  return text == dwarf::DW_FORM_GNU_strp_alt || text == dwarf::DW_FORM_strp_sup;
}

// A build tree keeps its shape, so some end of the recorded path lies under one of the folders.
std::vector<fs::path> PlacesAfterAMove(const fs::path& recorded,
                                       std::span<const fs::path> folders) {
  std::vector paths = {recorded};
  fs::path end;
  for (fs::path rest = recorded; rest.has_filename(); rest = rest.parent_path()) {
    end = end.empty() ? rest.filename() : rest.filename() / end;
    for (const fs::path& folder : folders) paths.push_back(folder / end);
  }
  return paths;
}

}  // namespace

DwarfUnits::DwarfUnits(DebugFiles files, Problem on_problem)
    : files_(std::move(files)),
      on_problem_(std::move(on_problem)),
      context_(Open(files_.main)),
      supplement_(Open(files_.supplement)),
      package_(Open(files_.package)) {
  if (supplement_) supplement_strings_ = AsBytes(supplement_->getDWARFObj().getStrSection());
}

std::unique_ptr<llvm::DWARFContext> DwarfUnits::Open(
    const std::shared_ptr<const ElfFile>& file) const {
  if (!file) return nullptr;
  return llvm::DWARFContext::create(
      file->object(), llvm::DWARFContext::ProcessDebugRelocations::Process, nullptr, "",
      [this](llvm::Error error) { NoteDamage(std::move(error)); }, llvm::consumeError);
}

void DwarfUnits::NoteDamage(llvm::Error error) const {
  on_problem_("its debug info is damaged: " + llvm::toString(std::move(error)));
}

llvm::DWARFUnit* DwarfUnits::FindSplitUnit(llvm::DWARFUnit& skeleton, const fs::path& name) {
  const uint64_t id = skeleton.getDWOId().value_or(0);
  if (llvm::DWARFUnit* unit = package_ ? package_->getDWOCompileUnitForHash(id) : nullptr)
    return packaged_units_.emplace_back(unit);
  const fs::path recorded =
      fs::path(Text(skeleton.getUnitDIE().find(dwarf::DW_AT_comp_dir))) / name;
  for (const fs::path& path : PlacesAfterAMove(recorded.lexically_normal(), files_.folders)) {
    const auto file = WithPlainDebugSections(TryOpenElf(path));
    auto context = Open(file);
    if (llvm::DWARFUnit* unit = context ? context->getDWOCompileUnitForHash(id) : nullptr) {
      split_files_.push_back(file);
      split_contexts_.push_back(std::move(context));
      return unit;
    }
  }
  return nullptr;
}

EntryReader& DwarfUnits::ReaderOf(llvm::DWARFUnit& unit) {
  return readers_.try_emplace(&unit, unit, file().object().isRelocatableObject()).first->second;
}

EntryReader* DwarfUnits::EntriesOf(llvm::DWARFUnit& unit) {
  const std::string_view name =
      Text(unit.getUnitDIE().find({dwarf::DW_AT_dwo_name, dwarf::DW_AT_GNU_dwo_name}));
  if (name.empty()) return &ReaderOf(unit);
  llvm::DWARFUnit* split = FindSplitUnit(unit, name);
  if (!split) {
    on_problem_(
        fmt::format("{} is missing, or from another build. Put it, or a .dwp file, beside {}", name,
                    file().path()));
    return nullptr;
  }
  // Addresses need relocating, so they stay with the skeleton.
  const llvm::DWARFObject& linked = context_->getDWARFObj();
  split->setSkeletonUnit(&unit);
  split->setAddrOffsetSection(&linked.getAddrSection(),
                              unit.getAddrOffsetSectionBase().value_or(0));
  if (unit.getVersion() < 5) {
    split->setRangesSection(&linked.getRangesSection(),
                            unit.getUnitDIE().getRangesBaseAttribute().value_or(0));
  }
  return &ReaderOf(*split);
}

void DwarfUnits::CloseUnits() {
  readers_.clear();
  split_contexts_.clear();
  for (llvm::DWARFUnit* unit : std::exchange(packaged_units_, {})) unit->clear();
}

DwarfEntry DwarfUnits::Referenced(const DwarfEntry& entry, DwarfEntry::Attribute attribute) {
  const uint64_t value = entry.values[attribute];
  llvm::DWARFUnit* unit = nullptr;
  switch (entry.forms[attribute]) {
    case dwarf::DW_FORM_ref1:
    case dwarf::DW_FORM_ref2:
    case dwarf::DW_FORM_ref4:
    case dwarf::DW_FORM_ref8:
    case dwarf::DW_FORM_ref_udata:
      return entry.reader->At(entry.reader->unit().getOffset() + value);
    case dwarf::DW_FORM_ref_addr:
      unit = entry.reader->unit().getUnitVector().getUnitForOffset(value);
      break;
    case dwarf::DW_FORM_GNU_ref_alt:
    case dwarf::DW_FORM_ref_sup4:
    case dwarf::DW_FORM_ref_sup8:
      if (supplement_) unit = supplement_->getCompileUnitForOffset(value);
      break;
    default: break;
  }
  return unit ? ReaderOf(*unit).At(value) : DwarfEntry();
}

std::string_view DwarfUnits::TextInSupplement(uint64_t offset) const {
  return ByteReader(supplement_strings_, "")
      .Skip(std::min<uint64_t>(offset, supplement_strings_.size()))
      .CString();
}

std::string_view DwarfUnits::Text(const std::optional<llvm::DWARFFormValue>& value) const {
  if (value && IsInSupplement(value->getForm())) return TextInSupplement(value->getRawUValue());
  return dwarf::toStringRef(value);
}

std::string_view DwarfUnits::Text(const DwarfEntry& entry, DwarfEntry::Attribute attribute) const {
  return IsInSupplement(entry.forms[attribute]) ? TextInSupplement(entry.values[attribute])
                                                : entry.reader->Text(entry, attribute);
}

DwarfEntry DwarfUnits::OriginOf(const DwarfEntry& entry) {
  return Referenced(
      entry, entry.Has(DwarfEntry::kOrigin) ? DwarfEntry::kOrigin : DwarfEntry::kSpecification);
}

DwarfUnits::Declaration DwarfUnits::DeclarationOf(DwarfEntry entry) {
  using enum DwarfEntry::Attribute;
  Declaration found;
  const EntryReader* const own = entry.reader;
  for (int step = 0; entry && step < kMostOrigins; ++step, entry = OriginOf(entry)) {
    if (found.linkage_name.empty()) found.linkage_name = Text(entry, kLinkageName);
    if (!found.line) found.line = entry.values[kDeclarationLine];
    if (!found.file && entry.reader == own && entry.Has(kDeclarationFile))
      found.file = entry.values[kDeclarationFile];
    if (!found.linkage_name.empty() && found.line && found.file) break;
    if (found.plain_name.empty()) found.plain_name = Text(entry, kName);
  }
  return found;
}

std::optional<std::pair<llvm::DWARFUnit*, uint32_t>> DwarfUnits::FileOf(DwarfEntry entry,
                                                                        llvm::DWARFUnit& skeleton) {
  for (int step = 0; entry && step < kMostOrigins; ++step, entry = OriginOf(entry)) {
    if (!entry.Has(DwarfEntry::kDeclarationFile)) continue;
    // Split DWARF has its table of files with the skeleton.
    llvm::DWARFUnit& unit = entry.reader->unit();
    return std::pair(unit.isDWOUnit() ? &skeleton : &unit,
                     entry.values[DwarfEntry::kDeclarationFile]);
  }
  return std::nullopt;
}

}  // namespace etmprof
