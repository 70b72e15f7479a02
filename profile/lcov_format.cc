// Coverage as an lcov tracefile. geninfo(1) has the format.
#include <fmt/format.h>

#include "io/error.h"
#include "io/printable.h"
#include "profile/format.h"
#include "symbolize/lines/coverage.h"

namespace etmprof {
namespace {

void AddRecord(const std::string& path, const Coverage::File& file, std::string& text) {
  const auto out = std::back_inserter(text);
  // The format has no escapes, and a comma ends a name.
  const auto name_of = [](const std::string& name) {
    std::string printable = Printable(name);
    std::ranges::replace(printable, ',', ';');
    return printable;
  };
  fmt::format_to(out, "TN:\nSF:{}\n", Printable(path));
  for (const auto& [name, function] : file.functions)
    fmt::format_to(out, "FN:{},{}\n", std::max(1U, function.line), name_of(name));
  for (const auto& [name, function] : file.functions)
    fmt::format_to(out, "FNDA:{},{}\n", function.entries, name_of(name));
  fmt::format_to(out, "FNF:{}\nFNH:{}\n", file.functions.size(), file.FunctionsRun());

  size_t ways = 0, ways_gone = 0;
  for (const auto& [line, branches] : file.branches) {
    for (size_t number = 0; number < branches.size(); ++number) {
      const auto [taken, not_taken] = branches[number];
      for (const uint64_t count : {taken, not_taken}) {
        fmt::format_to(out, "BRDA:{},{},{},{}\n", line, number, ways++ % 2,
                       taken || not_taken ? std::to_string(count) : "-");
        ways_gone += count > 0;
      }
    }
  }
  fmt::format_to(out, "BRF:{}\nBRH:{}\n", ways, ways_gone);

  for (const auto& [line, count] : file.lines) fmt::format_to(out, "DA:{},{}\n", line, count);
  fmt::format_to(out, "LF:{}\nLH:{}\nend_of_record\n", file.lines.size(), file.LinesRun());
}

}  // namespace

void CheckForLcov(const Subject& subject) {
  RequireCoverage(*subject.section, subject.execution->binary());
}

ProfileFile WriteLcov(std::span<Subject> subjects, const ProfileOptions& options) {
  std::vector<const Section*> sections(subjects.size());
  std::ranges::transform(subjects, sections.begin(), &Subject::section);
  RequireOneBuildEach(sections);
  Coverage coverage;
  for (const Subject& subject : subjects) {
    const Execution& execution = *subject.execution;
    Naming(Describe(subject.section->label), [&] {
      coverage.Add(execution, DebugFiles::Of(execution.binary(), "Add that file with --symdir",
                                             options.threads));
    });
  }
  if (coverage.files.empty())
    throw Error(
        "the debug info has no source lines. Build with -g, and keep any .dwo files beside the "
        "binary");
  ProfileFile file{
      .notes = {coverage.problems.begin(), coverage.problems.end()},
      .usage = {fmt::format("genhtml --branch-coverage {} -o coverage/", options.file)}};
  for (const auto& [path, source] : coverage.files) AddRecord(path, source, file.content);
  file.notes.push_back(fmt::format("{} of {} lines ran.", fmt::group_digits(coverage.LinesRun()),
                                   fmt::group_digits(coverage.Lines())));
  return file;
}

}  // namespace etmprof
