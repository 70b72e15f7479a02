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

// Addresses mean nothing in another build.
void RequireOneBinary(const ProfileFlags& flags, std::span<const Subject> subjects) {
  const Format& format = *flags.format;
  if (format.is_by_function() || flags.allows_several_builds) return;
  if (format.holds_several_binaries) {
    const auto same_path = [](const Subject& a, const Subject& b) {
      return a.section->label.path == b.section->label.path;
    };
    const auto first = std::ranges::adjacent_find(subjects, same_path);
    subjects = {first, std::find_if_not(first, subjects.end(), [&](const Subject& other) {
                  return same_path(*first, other);
                })};
  }
  if (subjects.size() <= 1) return;
  std::vector<std::string> names;
  for (const Subject& subject : subjects) names.push_back(Describe(subject.section->label));
  throw Error(
      "the {} format holds addresses, and these {} cannot share a file: {}. Choose with --binary "
      "or --build-id, or write a file for each with -o DIR/",
      format.name, names.size(), fmt::join(names, ", "));
}

void Write(const ProfileFlags& flags, std::span<Subject> subjects, const std::string& path) {
  ProfileOptions options = flags.options;
  options.file = ShellWord(path);
  const ProfileFile file = flags.format->write(subjects, options);
  const bool has_order = !file.symbol_order.empty() && !IsStream(path);
  const std::string order_path = path + std::string(kOrderSuffix);
  if (has_order) WriteOutput(order_path, file.symbol_order);
  WriteOutput(path, file.content);
  PrintLine(fmt::format("Wrote {}{} for {}.", path, has_order ? " and " + order_path : "",
                        subjects.size() == 1 ? subjects[0].section->label.path
                                             : fmt::format("{} binaries", subjects.size())));
  for (const std::string& note : file.notes) PrintLine("  " + note);
  if (!file.symbol_order.empty() && !has_order)
    PrintLine("  The symbol order is written only beside a file: use -o FILE.");
  if (IsStream(path)) return;
  const char* lead = "  Use it with: ";
  for (const std::string& line : file.usage)
    PrintLine(std::exchange(lead, "         then: ") + line);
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
    RequireOneBinary(flags, selection.subjects);
    Write(flags, selection.subjects, read.output);
  }
  session.WriteStats(list);
}

}  // namespace etmprof
