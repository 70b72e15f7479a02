#include <fmt/format.h>

#include "cli/messages.h"
#include "cli/output_names.h"
#include "cli/session.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/shell_word.h"
#include "profile/subjects.h"

namespace etmprof {
namespace {

void RequireOneBinary(const Format& format, std::span<const Subject> subjects) {
  if (format.holds_several_binaries || subjects.size() == 1) return;
  std::vector<std::string> names;
  for (const Subject& subject : subjects) names.push_back(Describe(subject.section->label));
  throw Error(
      "a {} file is for one build of one binary, and there are {}: {}. Choose with --binary or "
      "--build-id, or write a file for each with -o DIR/",
      format.name, names.size(), fmt::join(names, ", "));
}

void Write(const ProfileFlags& flags, std::span<Subject> subjects, const std::string& path) {
  const ProfileFile file = flags.format->write(subjects, flags.options);
  const bool has_order = !file.symbol_order.empty() && !IsStream(path);
  const std::string order_path = path + std::string(kOrderSuffix);
  if (has_order) WriteOutput(order_path, file.symbol_order);
  WriteOutput(path, file.content);
  PrintLine(fmt::format("Wrote {}{} for {}.", path, has_order ? " and " + order_path : "",
                        subjects.size() == 1 ? subjects[0].section->label.path
                                             : fmt::format("{} binaries", subjects.size())));
  for (const std::string& note : file.notes) PrintLine("  " + note);
  if (IsStream(path)) return;
  const char* lead = "  Use it with: ";
  for (const std::string& line : file.usage)
    PrintLine(std::exchange(lead, "         then: ") +
              fmt::format(fmt::runtime(line), ShellWord(path)));
}

void WriteEach(const ProfileFlags& flags, std::span<Subject> subjects, const std::string& folder) {
  std::vector<SectionLabel> labels;
  for (const Subject& subject : subjects) labels.push_back(subject.section->label);
  const auto paths = NamesInFolder(folder, labels, flags.format->extension);
  for (size_t i = 0; i < subjects.size(); ++i) Write(flags, subjects.subspan(i, 1), paths[i]);
}

}  // namespace

void RunProfile(const ReadFlags& read, const ProfileFlags& flags) {
  Session session(read);
  const BranchList list = session.Read(Session::Unresolved::kLose);
  Selection selection = SelectSubjects(list, *flags.format, flags.options, session.finder());
  std::ranges::for_each(selection.warnings, PrintWarning);
  session.ReportRefusals(selection.refusals, selection.subjects.size());
  if (IsFolderOutput(read.output)) {
    WriteEach(flags, selection.subjects, read.output);
  } else {
    RequireOneBinary(*flags.format, selection.subjects);
    Write(flags, selection.subjects, read.output);
  }
  session.WriteStats(list);
}

}  // namespace etmprof
