#include "resolve/file_offsets.h"

#include "binary/kernel/kernel_module.h"
#include "binary/symbols.h"
#include "branchlist/tables.h"

namespace etmprof {

namespace {

bool AllStarts(const Section& section, const std::function<bool(uint64_t)>& holds) {
  return std::ranges::all_of(section.paths.Unsettled(),
                             [&](const auto& row) { return holds(row.first.start); }) &&
         std::ranges::all_of(section.ranges,
                             [&](const auto& row) { return holds(row.first.first); }) &&
         std::ranges::all_of(section.sampled, [&](const auto& row) {
           return !Branch::IsAddress(row.first.from) || holds(row.first.from);
         });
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

// A linked module's addresses are its file offsets.
Placement PlacementOf(const ModuleLayout& layout) {
  return [layout](uint64_t offset) {
    const auto address = layout.AddressAt(offset);
    return address ? std::optional(address->value) : std::nullopt;
  };
}

// With kcore, the walk goes through code that the loader made, such as a module's PLT.
void DropGeneratedCode(Section& section, const Placement& placement) {
  for (const auto& [range, count] : std::exchange(section.ranges, {})) {
    if (placement(range.first)) section.ranges.Add(range, count);
  }
}

}  // namespace

std::optional<ElfAddress> KernelBase(const SectionLabel& label, const Binary& binary) {
  const char* name = label.kind == AddressKind::kKernelOffset ? "_text" : "_stext";
  const auto base = FindSymbol(*binary.code, name);
  return base || !binary.debug ? base : FindSymbol(*binary.debug, name);
}

Placement ModulePlacement(const ElfFile& module, const Anchors& anchors) {
  return PlacementOf(ModuleLayout(module, anchors));
}

Placement StatedPlacement(const Section& section, const Binary& binary) {
  const ElfFile& file = *binary.code;
  if (section.label.kind == AddressKind::kFileOffset) {
    return [&file](uint64_t offset) {
      return file.AddressOf({offset}) ? std::optional(offset) : std::nullopt;
    };
  }
  if (section.label.kind == AddressKind::kModuleOffset) {
    const ModuleLayout layout(file, section.label.anchors);
    const auto is_placed = [&](uint64_t start) { return layout.AddressAt(start).has_value(); };
    return layout.is_complete() || AllStarts(section, is_placed) ? PlacementOf(layout) : nullptr;
  }
  const auto base = section.label.kind == AddressKind::kElfAddress
                        ? ElfAddress{MissingBase(section, file)}
                        : KernelBase(section.label, binary);
  if (!base) return nullptr;
  return [&file, base](uint64_t address) {
    const auto offset = file.OffsetOf(*base + address);
    return offset ? std::optional(offset->value) : std::nullopt;
  };
}

void MoveToFileOffsets(Section& section, const Placement& placement) {
  if (section.origin == Origin::kTrace) DropGeneratedCode(section, placement);
  MoveCounts(section, [&](uint64_t address) {
    const auto offset = placement(address);
    return offset ? Place{&section, *offset} : Place();
  });
  section.label.kind = AddressKind::kFileOffset;
  section.label.anchors.clear();
  section.label.kernel_id.clear();
}

bool ConvertToFileOffsets(Section& section, const Binary& binary) {
  if (section.label.kind == AddressKind::kFileOffset) return true;
  const Placement placement = StatedPlacement(section, binary);
  if (!placement) return false;
  MoveToFileOffsets(section, placement);
  return true;
}

}  // namespace etmprof
