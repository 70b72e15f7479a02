#include <fmt/format.h>

#include "cli/destinations.h"
#include "cli/messages.h"
#include "cli/session.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/shell_word.h"
#include "pipeline/output_names.h"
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

struct Draft {
  std::string path;
  std::string about;  // Its binaries.
  ProfileFile file;

  std::string order_path() const {
    return file.symbol_order.empty() || IsStream(path) ? "" : path + std::string(kOrderSuffix);
  }
};

Draft Compose(const ProfileFlags& flags, std::span<Subject> subjects, const std::string& path) {
  ProfileOptions options = flags.options;
  options.file = ShellWord(path);
  return {path,
          subjects.size() == 1 ? subjects[0].section->label.path
                               : fmt::format("{} binaries", subjects.size()),
          flags.format->write(subjects, options)};
}

std::vector<Draft> ComposeEach(const ProfileFlags& flags, std::span<Subject> subjects,
                               const std::string& folder) {
  std::vector<SectionLabel> labels;
  for (const Subject& subject : subjects) labels.push_back(subject.section->label);
  const auto paths = NamesInFolder(folder, labels, flags.format->extension);
  std::vector<Draft> drafts;
  drafts.reserve(subjects.size());
  for (size_t i = 0; i < subjects.size(); ++i)
    drafts.push_back(Compose(flags, subjects.subspan(i, 1), paths[i]));
  return drafts;
}

// All or none, so that a full disk cannot leave new files beside old ones.
void Write(const std::vector<Draft>& drafts) {
  if (drafts.size() == 1 && IsStream(drafts[0].path))
    return WriteOutput(drafts[0].path, drafts[0].file.content);
  OutputSet files;
  for (const Draft& draft : drafts) {
    files.Add(draft.path, draft.file.content);
    if (!draft.order_path().empty()) files.Add(draft.order_path(), draft.file.symbol_order);
  }
  files.Commit();
}

void Announce(const Draft& draft) {
  const std::string order = draft.order_path();
  PrintLine(fmt::format("Wrote {}{} for {}.", draft.path, order.empty() ? "" : " and " + order,
                        draft.about));
  for (const std::string& note : draft.file.notes) PrintLine("  " + note);
  if (!draft.file.symbol_order.empty() && order.empty())
    PrintLine("  The symbol order is written only beside a file: use -o FILE.");
  if (IsStream(draft.path)) return;
  const char* lead = "  Use it with: ";
  for (const std::string& line : draft.file.usage)
    PrintLine(std::exchange(lead, "         then: ") + line);
}

}  // namespace

void RunProfile(const ReadFlags& read, const ProfileFlags& flags) {
  Session session(read);
  const BranchList list = session.Read(Session::Unresolved::kLose);
  Selection selection = SelectSubjects(list, *flags.format, flags.options, session.finder());
  std::ranges::for_each(selection.warnings, PrintWarning);
  session.ReportRefusals(selection.refusals, selection.subjects.size());
  std::vector<Draft> drafts;
  if (IsFolderOutput(read.output)) {
    drafts = ComposeEach(flags, selection.subjects, read.output);
  } else {
    RequireOneBinary(flags, selection.subjects);
    drafts.push_back(Compose(flags, selection.subjects, read.output));
  }
  Write(drafts);
  std::ranges::for_each(drafts, Announce);
  session.WriteStats(list);
}

}  // namespace etmprof
