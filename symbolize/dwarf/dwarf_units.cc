#include "symbolize/dwarf/dwarf_units.h"

#include <fmt/core.h>

#include "binary/debug_sections.h"
#include "io/byte_reader.h"

namespace etmprof {
namespace {

namespace dwarf = llvm::dwarf;
namespace fs = std::filesystem;
using llvm::DWARFDie;

constexpr int kMostOrigins = 16;  // Damaged entries may form a ring.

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

DWARFDie DwarfUnits::FullUnit(llvm::DWARFUnit& unit) {
  const std::string_view name =
      Text(unit.getUnitDIE().find({dwarf::DW_AT_dwo_name, dwarf::DW_AT_GNU_dwo_name}));
  if (name.empty()) return unit.getUnitDIE(false);
  llvm::DWARFUnit* split = FindSplitUnit(unit, name);
  if (!split) {
    on_problem_(
        fmt::format("{} is missing, or from another build. Put it, or a .dwp file, beside {}", name,
                    file().path()));
    return {};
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
  return split->getUnitDIE(false);
}

void DwarfUnits::CloseSplitUnits() {
  split_contexts_.clear();
  for (llvm::DWARFUnit* unit : std::exchange(packaged_units_, {})) unit->clear();
}

DWARFDie DwarfUnits::Referenced(const DWARFDie& die, dwarf::Attribute attribute) const {
  const auto value = die.find(attribute);
  if (!value) return {};
  switch (value->getForm()) {
    case dwarf::DW_FORM_GNU_ref_alt:
    case dwarf::DW_FORM_ref_sup4:
    case dwarf::DW_FORM_ref_sup8:
      return supplement_ ? supplement_->getDIEForOffset(value->getRawUValue()) : DWARFDie();
    default: return die.getAttributeValueAsReferencedDie(*value);
  }
}

std::string_view DwarfUnits::Text(const std::optional<llvm::DWARFFormValue>& value) const {
  if (!value || (value->getForm() != dwarf::DW_FORM_GNU_strp_alt &&
                 value->getForm() != dwarf::DW_FORM_strp_sup))
    return dwarf::toStringRef(value);
  return ByteReader(supplement_strings_, "")
      .Skip(std::min<uint64_t>(value->getRawUValue(), supplement_strings_.size()))
      .CString();
}

DWARFDie DwarfUnits::OriginOf(const DWARFDie& die) const {
  const DWARFDie origin = Referenced(die, dwarf::DW_AT_abstract_origin);
  return origin ? origin : Referenced(die, dwarf::DW_AT_specification);
}

DwarfUnits::Declaration DwarfUnits::DeclarationOf(DWARFDie die) const {
  Declaration found;
  const llvm::DWARFUnit* const unit = die.getDwarfUnit();
  for (int step = 0; die && step < kMostOrigins; ++step, die = OriginOf(die)) {
    if (found.linkage_name.empty())
      found.linkage_name =
          Text(die.find({dwarf::DW_AT_MIPS_linkage_name, dwarf::DW_AT_linkage_name}));
    if (!found.line) found.line = dwarf::toUnsigned(die.find(dwarf::DW_AT_decl_line), 0);
    if (!found.file && die.getDwarfUnit() == unit)
      found.file = dwarf::toUnsigned(die.find(dwarf::DW_AT_decl_file));
    if (!found.linkage_name.empty() && found.line && found.file) break;
    if (found.plain_name.empty()) found.plain_name = Text(die.find(dwarf::DW_AT_name));
  }
  return found;
}

std::string DwarfUnits::FileOf(DWARFDie die, llvm::DWARFUnit& skeleton) const {
  for (int step = 0; die && step < kMostOrigins; ++step, die = OriginOf(die)) {
    const auto number = dwarf::toUnsigned(die.find(dwarf::DW_AT_decl_file));
    if (!number) continue;
    // Split DWARF has its table of files with the skeleton.
    llvm::DWARFUnit& unit = die.getDwarfUnit()->isDWOUnit() ? skeleton : *die.getDwarfUnit();
    std::string path;
    if (const auto* lines = unit.getContext().getLineTableForUnit(&unit)) {
      lines->getFileNameByIndex(*number, Text(unit.getUnitDIE().find(dwarf::DW_AT_comp_dir)),
                                llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                                path);
    }
    return path;
  }
  return "";
}

}  // namespace etmprof
