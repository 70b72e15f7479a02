#include "report/dump.h"

#include <fmt/format.h>

#include "branchlist/tables.h"
#include "io/printable.h"

namespace etmprof {
namespace {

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
  if (section.is_emulated) text += "  emulated\n";
  if (section.HasSamples()) text += "  estimated from samples\n";
  if (section.samples) text += fmt::format("  samples: {}\n", section.samples);
  AppendLosses(section.losses, "  ", text);
  text += TablesText(section);
}

}  // namespace

std::string Dump(const BranchList& list) {
  std::string text = fmt::format("recordings: {}\ntrace bytes: {}\n", list.totals.recordings,
                                 list.totals.trace_bytes);
  AppendLosses(list.totals.losses, "", text);
  for (const Section& section : list.sections()) AppendSection(section, text);
  return text;
}

}  // namespace etmprof
