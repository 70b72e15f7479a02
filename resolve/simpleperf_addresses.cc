#include "resolve/simpleperf_addresses.h"

#include "binary/symbols.h"
#include "branchlist/simpleperf_list.h"
#include "branchlist/tables.h"
#include "io/error.h"
#include "resolve/moved_code.h"
#include "resolve/waits.h"

namespace etmprof {
namespace {

void MoveBy(Section& section, uint64_t distance) {
  MoveCounts(section, [&](uint64_t offset) { return Place{&section, offset + distance}; });
}

void MeasureFromText(Section& section) {
  const Anchors& anchors = section.label.anchors;
  const auto text = anchors.find(".text");
  if (text == anchors.end())
    throw Error("is a module whose .text the recording does not place. Use `etmprof decode`");
  MoveBy(section, -text->second);
  section.label.anchors = kFromModuleText;
  section.label.kernel_id.clear();
}

}  // namespace

void ToSimpleperfAddresses(Section& section, BinaryFinder& finder) {
  SectionLabel& label = section.label;
  if (!section.ranges.empty() || section.losses[Loss::kNeedsBinary] ||
      label.kind == AddressKind::kRaw) {
    throw Error(
        "has counts that are not paths (resolved ranges, branch stacks, a snapshot or the return "
        "stack), and simpleperf's list is written only for paths. Use `etmprof merge --symdir`");
  }
  if (label.kind == AddressKind::kModuleOffset) return MeasureFromText(section);
  if (label.kind == AddressKind::kElfAddress || label.kind == AddressKind::kKernelCodeOffset)
    return;

  const Binary& binary = finder.Find(label.name());
  if (!binary.code && label.kind == AddressKind::kFileOffset) return;
  const bool is_from_text = label.kind == AddressKind::kKernelOffset;
  const auto text =
      binary.code && is_from_text ? FindSymbol(binary.fullest(), "_text") : std::nullopt;
  if (!binary.code || (is_from_text && !text)) {
    throw Error(
        "was not found, and simpleperf's list needs its ELF addresses. Add it with --symdir, or "
        "use `etmprof decode`, which needs no binary");
  }
  if (is_from_text) {
    MoveBy(section, text->value);
  } else {
    UndoMoveOfCode(section, *binary.code);
    DropAtomsOfWaits(section, *binary.code);
    MoveCounts(section, [&](uint64_t offset) {
      const auto address = binary.code->AddressOf({offset});
      return address ? Place{&section, address->value} : Place();
    });
  }
  label.kind = AddressKind::kElfAddress;
}

}  // namespace etmprof
