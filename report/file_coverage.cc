#include "report/file_coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "io/error.h"
#include "io/printable.h"
#include "report/wording.h"
#include "symbolize/lines/unseen.h"

namespace etmprof {

namespace {

// A constructor or destructor has several forms under one name, which count as one.
struct FunctionsOfFile {
  explicit FunctionsOfFile(const Coverage::File& file) {
    std::map<std::pair<uint32_t, std::string>, bool> has_run;
    for (const auto& [name, function] : file.functions)
      has_run[{function.line, Demangled(name)}] |= function.entries > 0;
    all = has_run.size();
    for (const auto& [function, ran] : has_run) {
      if (!ran) never_run.push_back(function);
    }
  }

  size_t Run() const { return all - never_run.size(); }

  size_t all;
  std::vector<std::pair<uint32_t, std::string>> never_run;  // By line.
};

}  // namespace

FileCoverage::FileCoverage(const BranchList& list,
                           std::span<const std::unique_ptr<ExaminedBinary>> binaries,
                           const BinaryFinder& finder) {
  const auto leave_out = [&](const Section& section, const Error& error) {
    notes_.push_back(fmt::format("{} {}", section.label.path, error.what()));
  };
  std::vector<CoveredBinary> usable, covered;
  for (const auto& binary : binaries) {
    try {
      if (!binary->execution || binary->section.losses[Loss::kMissingBinary])
        throw Error("{}", binary->problem);
      RequireCoverage(binary->section, binary->execution->binary());
      usable.push_back({&binary->section, &*binary->execution});
    } catch (const Error& error) {
      leave_out(binary->section, error);
    }
  }
  std::vector<const Section*> sections(usable.size());
  std::ranges::transform(usable, sections.begin(), &CoveredBinary::section);
  RequireOneBuildEach(sections);
  for (const CoveredBinary& binary : usable) {
    try {
      coverage_.Add(*binary.execution, DebugFiles::Of(binary.execution->binary(), finder));
      covered.push_back(binary);
    } catch (const Error& error) {
      leave_out(*binary.section, error);
    }
  }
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
  std::string text = fmt::format("{} of {} ran, in {}.\n", Grouped(coverage_.LinesRun()),
                                 Quantity(coverage_.Lines(), "lines"),
                                 Quantity(coverage_.files.size(), "source files"));
  for (const std::string& note : notes_) text += Printable(note) + "\n";
  text +=
      "\n" + colours.Paint(Colour::kDim, " share        lines run    functions run  file") + "\n";
  const auto files = Files();
  for (const auto* entry : FirstOf(files, rows)) {
    const auto& [path, file] = *entry;
    const FunctionsOfFile functions(file);
    text += fmt::format("{} {:>16} {:>16}  {}\n",
                        colours.Paint(Colour::kCyan, Percent(file.LinesRun(), file.lines.size())),
                        Grouped(file.LinesRun()) + " of " + Grouped(file.lines.size()),
                        Grouped(functions.Run()) + " of " + Grouped(functions.all),
                        colours.Paint(Colour::kBold, Printable(path)));
    const auto& never_run = functions.never_run;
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
             const FunctionsOfFile functions(file);
             return {{"path", path},
                     {"lines", file.lines.size()},
                     {"lines_run", file.LinesRun()},
                     {"functions", functions.all},
                     {"functions_run", functions.Run()},
                     {"never_ran", Each(functions.never_run, [](const auto& function) -> Json {
                        return {{"name", function.second}, {"line", function.first}};
                      })}};
           })}};
}

}  // namespace etmprof
