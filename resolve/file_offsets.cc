#include "resolve/file_offsets.h"

#include "binary/kernel/kernel_module.h"
#include "binary/symbols.h"
#include "branchlist/tables.h"

namespace etmprof {

namespace {

bool AllStarts(const Section& section, const std::function<bool(uint64_t)>& holds) {
  return std::ranges::all_of(section.paths,
                             [&](const auto& row) { return holds(row.first.start); }) &&
         std::ranges::all_of(section.ranges,
                             [&](const auto& row) { return holds(row.first.first); });
}

// For a binary that it could not open, simpleperf measures from the start of the mapping, and does
// not say so. Such paths start outside the code; the walk then checks this guess as it does any
// path.
uint64_t MissingBase(const Section& section, const ElfFile& file) {
  constexpr uint64_t kPageSize = 4096;
  const auto all_in_code = [&](uint64_t base) {
    return AllStarts(section,
                     [&](uint64_t start) { return file.OffsetOf({base + start}).has_value(); });
  };
  const uint64_t mapping = file.segments().front().address.value / kPageSize * kPageSize;
  return !all_in_code(0) && all_in_code(mapping) ? mapping : 0;
}

using ToElfAddress = std::function<std::optional<ElfAddress>(uint64_t)>;

ToElfAddress FromModuleOffsets(const Section& section, const ElfFile& module) {
  const ModuleLayout layout(module, section.label.anchors);
  const auto is_placed = [&](uint64_t start) { return layout.AddressAt(start).has_value(); };
  if (!layout.is_complete() && !AllStarts(section, is_placed)) return nullptr;
  return [layout](uint64_t offset) { return layout.AddressAt(offset); };
}

// Null if the binary does not say.
ToElfAddress FromAddressesOf(const Section& section, const Binary& binary) {
  if (section.label.kind == AddressKind::kModuleOffset)
    return FromModuleOffsets(section, *binary.code);
  const auto base = section.label.kind == AddressKind::kElfAddress
                        ? ElfAddress{MissingBase(section, *binary.code)}
                        : KernelBase(section.label, binary);
  if (!base) return nullptr;
  return [base](uint64_t offset) { return *base + offset; };
}

// With kcore, the walk goes through code that the loader made, such as a module's PLT.
void DropGeneratedCode(Section& section, const ToElfAddress& to_address) {
  for (const auto& [range, count] : std::exchange(section.ranges, {})) {
    if (to_address(range.first)) section.ranges.Add(range, count);
  }
}

}  // namespace

std::optional<ElfAddress> KernelBase(const SectionLabel& label, const Binary& binary) {
  const char* name = label.kind == AddressKind::kKernelOffset ? "_text" : "_stext";
  const auto base = FindSymbol(*binary.code, name);
  return base || !binary.debug ? base : FindSymbol(*binary.debug, name);
}

bool ConvertToFileOffsets(Section& section, const Binary& binary) {
  if (section.label.kind == AddressKind::kFileOffset) return true;
  const ToElfAddress to_address = FromAddressesOf(section, binary);
  if (!to_address) return false;
  if (section.origin == Origin::kTrace) DropGeneratedCode(section, to_address);
  MoveCounts(section, [&](uint64_t original) {
    const auto address = to_address(original);
    const auto offset = address ? binary.code->OffsetOf(*address) : std::nullopt;
    return offset ? Place{&section, offset->value} : Place();
  });
  section.label.kind = AddressKind::kFileOffset;
  section.label.anchors.clear();
  return true;
}

}  // namespace etmprof
