#include "report/dump.h"

#include <fmt/format.h>

#include "io/printable.h"

namespace etmprof {
namespace {

std::string EndText(uint64_t end) {
  if (Branch::IsAddress(end)) return fmt::format("{:x}", end);
  return end == Branch::kOutside ? "outside" : "unknown";
}

std::string PathText(const Path& path) {
  constexpr std::array kSets = {"", " a32", " t32", " a64/a32"};
  std::string atoms = path.atoms.empty() ? "-" : "";
  for (uint32_t i = 0; i < path.atoms.size(); ++i) atoms += path.atoms[i] ? 'E' : 'N';
  const std::array<std::string, 4> endings = {"unknown", EndText(path.next), "outside",
                                              "exception@" + EndText(path.next)};
  return fmt::format("{:x} {} {}{}{}", path.start, atoms, endings[static_cast<size_t>(path.ending)],
                     kSets[static_cast<size_t>(path.settings.instruction_set)],
                     path.settings.waits_make_atoms ? " waits" : "");
}

void AppendLosses(const Losses& losses, std::string_view indent, std::string& text) {
  for (const auto& [cause, count] : losses.Rows()) {
    text += fmt::format("{}lost {}: {}\n", indent, cause.name, count);
  }
}

void AppendSection(const Section& section, std::string& text) {
  constexpr std::array kKinds = {"file offset",   "ELF address", "kernel offset",
                                 "module offset", "raw",         "kernel code offset"};
  const SectionLabel& label = section.label;
  text += fmt::format(
      "\nbinary {}\n  build id: {}\n  addresses: {}\n  recordings: {}\n  instructions: {}\n",
      Printable(label.path), label.build_id.empty() ? "none" : label.build_id,
      kKinds[static_cast<size_t>(label.kind)], section.recordings, section.instructions);
  AppendLosses(section.losses, "  ", text);
  for (const auto& [range, count] : section.ranges) {
    text += fmt::format("  range {:x}-{:x}: {}\n", range.first, range.last, count);
  }
  for (const auto& [branch, count] : section.branches) {
    text += fmt::format("  branch {}->{}: {}\n", EndText(branch.from), EndText(branch.to), count);
  }
  for (const auto& [start, count] : section.misfits)
    text += fmt::format("  misfit {:x}: {}\n", start, count);
  for (const auto& [path, count] : section.paths) {
    text += fmt::format("  path {}: {}\n", PathText(path), count);
  }
}

}  // namespace

std::string Dump(const BranchList& list) {
  std::string text = fmt::format("recordings: {}\ntrace bytes: {}\n", list.ledger.recordings,
                                 list.ledger.trace_bytes);
  AppendLosses(list.ledger.losses, "", text);
  for (const Section& section : list.sections()) AppendSection(section, text);
  return text;
}

}  // namespace etmprof
