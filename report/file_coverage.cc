#include "report/file_coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/error.h"
#include "io/printable.h"
#include "report/wording.h"
#include "symbolize/lines/unseen.h"

namespace etmprof {

namespace {

// By line.
std::vector<std::pair<uint32_t, std::string>> NeverRun(const Coverage::File& file) {
  std::set<std::pair<uint32_t, std::string>> functions;
  for (const auto& [name, function] : file.functions) {
    if (!function.entries) functions.emplace(function.line, Demangled(name));
  }
  // A constructor or destructor has several forms under one name.
  for (const auto& [name, function] : file.functions) {
    if (function.entries && !functions.empty()) functions.erase({function.line, Demangled(name)});
  }
  return {functions.begin(), functions.end()};
}

}  // namespace

FileCoverage::FileCoverage(const BranchList& list,
                           std::span<const std::unique_ptr<ExaminedBinary>> binaries,
                           const BinaryFinder& finder) {
  std::vector<CoveredBinary> covered;
  for (const auto& binary : binaries) {
    const SectionLabel& label = binary->section.label;
    try {
      if (!binary->execution || binary->section.losses[Loss::kMissingBinary])
        throw Error("{}", binary->problem);
      RequireCoverage(binary->section, binary->execution->binary());
      coverage_.Add(*binary->execution, DebugFiles::Of(binary->execution->binary(), finder));
      covered.push_back({&binary->section, &*binary->execution});
    } catch (const Error& error) {
      notes_.push_back(fmt::format("{} {}", label.path, error.what()));
    }
  }
  std::vector<const Section*> sections(covered.size());
  std::ranges::transform(covered, sections.begin(), &CoveredBinary::section);
  RequireOneBuildEach(sections);
  std::ranges::copy(coverage_.problems, std::back_inserter(notes_));
  if (coverage_.files.empty())
    throw Error("--coverage: {}",
                notes_.empty() ? "the debug info has no source lines. Build with -g" : notes_[0]);
  for (std::string& note : notes_) note = fmt::format("Left out: {}.", note);
  if (std::string note = NoteOnUnseen(list, covered); !note.empty())
    notes_.insert(notes_.begin(), std::move(note));
}

std::vector<const std::pair<const std::string, Coverage::File>*> FileCoverage::Files() const {
  std::multimap<size_t, const std::pair<const std::string, Coverage::File>*, std::greater<>> by_gap;
  for (const auto& entry : coverage_.files)
    by_gap.emplace(entry.second.lines.size() - entry.second.LinesRun(), &entry);
  std::vector<const std::pair<const std::string, Coverage::File>*> files;
  files.reserve(by_gap.size());
  for (const auto& entry : by_gap) files.push_back(entry.second);
  return files;
}

std::string FileCoverage::Text(size_t rows, const Colours& colours) const {
  size_t lines = 0, lines_run = 0;
  for (const auto& [path, file] : coverage_.files) {
    lines += file.lines.size();
    lines_run += file.LinesRun();
  }
  std::string text =
      fmt::format("{} of {} ran, in {}.\n", Grouped(lines_run), Quantity(lines, "lines"),
                  Quantity(coverage_.files.size(), "source files"));
  for (const std::string& note : notes_) text += Printable(note) + "\n";
  text +=
      "\n" + colours.Paint(Colour::kDim, " share        lines run    functions run  file") + "\n";
  const auto files = Files();
  for (const auto* entry : FirstOf(files, rows)) {
    const auto& [path, file] = *entry;
    text += fmt::format("{} {:>16} {:>16}  {}\n",
                        colours.Paint(Colour::kCyan, Percent(file.LinesRun(), file.lines.size())),
                        Grouped(file.LinesRun()) + " of " + Grouped(file.lines.size()),
                        Grouped(file.FunctionsRun()) + " of " + Grouped(file.functions.size()),
                        colours.Paint(Colour::kBold, Printable(path)));
    const auto never_run = NeverRun(file);
    const auto listed = FirstOf(never_run, (rows + 3) / 4);
    for (const auto& [line, name] : listed)
      text += fmt::format("{:>28} {:>11}  {}\n", "never ran:", fmt::format("line {}", line),
                          ShortName(name));
    if (never_run.size() > listed.size())
      text += fmt::format("{:40}{}\n", "",
                          colours.Paint(Colour::kDim, AndMore(never_run.size() - listed.size())));
  }
  return files.size() > rows ? text + AndMore(files.size() - rows) + "\n" : text;
}

Json FileCoverage::ToJson() const {
  return {{"notes", notes_},
          {"files", Each(Files(), [](const auto* entry) -> Json {
             const auto& [path, file] = *entry;
             return {{"path", path},
                     {"lines", file.lines.size()},
                     {"lines_run", file.LinesRun()},
                     {"functions", file.functions.size()},
                     {"functions_run", file.FunctionsRun()},
                     {"never_ran", Each(NeverRun(file), [](const auto& function) -> Json {
                        return {{"name", function.second}, {"line", function.first}};
                      })}};
           })}};
}

}  // namespace etmprof
