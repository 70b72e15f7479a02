#include "cli/messages.h"
#include "cli/output_names.h"
#include "cli/session.h"
#include "io/error.h"
#include "io/output_file.h"
#include "profile/subjects.h"

namespace etmprof {
namespace {

void ReportRefusals(const Selection& selection, bool strict) {
  const auto& refusals = selection.refusals;
  if (selection.subjects.empty() && refusals.size() == 1) throw Error("{}", refusals.front());
  std::ranges::for_each(refusals, PrintWarning);
  std::ranges::for_each(selection.warnings, PrintWarning);
  if (selection.subjects.empty())
    throw Error("no binary is left to profile. Each warning above gives the next step");
  if (strict && !refusals.empty()) {
    throw Error(
        "--strict allows no binary to be left out. Follow the warnings above, or choose with "
        "--binary");
  }
}

void Write(const Format& format, std::span<Subject> subjects, const std::string& path) {
  const ProfileFile file = format.write(subjects);
  WriteOutput(path, file.content);
  PrintLine(fmt::format("Wrote {} for {}.", path,
                        subjects.size() == 1 ? subjects[0].section->label.path
                                             : fmt::format("{} binaries", subjects.size())));
  for (const std::string& note : file.notes) PrintLine("  " + note);
  if (path == "-") return;
  const bool is_for_kernel =
      subjects[0].section->label.IsKernelCode() && !format.kernel_usage.empty();
  PrintLine("  Use it with: " +
            fmt::format(fmt::runtime(is_for_kernel ? format.kernel_usage : format.usage),
                        ShellWord(path)));
}

void WriteEach(const Format& format, std::span<Subject> subjects, const std::string& folder) {
  std::vector<SectionLabel> labels;
  for (const Subject& subject : subjects) labels.push_back(subject.section->label);
  const auto paths = NamesInFolder(folder, labels, format.extension);
  for (size_t i = 0; i < subjects.size(); ++i) Write(format, subjects.subspan(i, 1), paths[i]);
}

}  // namespace

void RunProfile(const ReadFlags& flags, const std::string& format_name) {
  const Format& format = *std::ranges::find(Formats(), format_name, &Format::name);
  Session session(flags);
  const BranchList list = session.Read(Session::Unresolved::kLose);
  Selection selection = SelectSubjects(list, format, session.finder());
  ReportRefusals(selection, flags.strict);
  (IsFolderOutput(flags.output) ? WriteEach : Write)(format, selection.subjects, flags.output);
  session.WriteStats(list);
}

}  // namespace etmprof
