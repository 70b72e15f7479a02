#include "pipeline/write_profiles.h"

#include <fmt/format.h>

#include "io/error.h"
#include "io/output_file.h"
#include "io/shell_word.h"
#include "pipeline/checks.h"
#include "pipeline/output_names.h"
#include "profile/subjects.h"

namespace etmprof {
namespace {

// Addresses mean nothing in another build.
void RequireOneBinary(const ProfileRequest& request, std::span<const Subject> subjects) {
  const Format& format = *request.format;
  if (format.is_by_function() || format.order == Format::Order::kStacks ||
      request.allows_several_builds)
    return;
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

WrittenProfile Compose(const ProfileRequest& request, std::span<Subject> subjects,
                       const std::string& path) {
  ProfileOptions options = request.options;
  options.file = ShellWord(path);
  return {path,
          subjects.size() == 1 ? subjects[0].section->label.path
                               : fmt::format("{} binaries", subjects.size()),
          request.format->write(subjects, options)};
}

std::vector<WrittenProfile> ComposeEach(const ProfileRequest& request, std::span<Subject> subjects,
                                        const std::string& folder) {
  std::vector<SectionLabel> labels;
  for (const Subject& subject : subjects) labels.push_back(subject.section->label);
  const auto paths = NamesInFolder(folder, labels, request.format->extension);
  std::vector<WrittenProfile> profiles;
  profiles.reserve(subjects.size());
  for (size_t i = 0; i < subjects.size(); ++i)
    profiles.push_back(Compose(request, subjects.subspan(i, 1), paths[i]));
  return profiles;
}

}  // namespace

Request WithNeedsOf(const Format& format, Request request) {
  request.keeps_stacks |= format.order == Format::Order::kStacks;
  request.keeps_first_runs = format.order == Format::Order::kFirstRuns;
  return request;
}

std::string WrittenProfile::order_path() const {
  return file.symbol_order.empty() || IsStream(path) ? "" : path + std::string(kOrderSuffix);
}

std::vector<WrittenProfile> WriteProfiles(const BranchList& sum, const ProfileRequest& request,
                                          Pipeline& pipeline) {
  ProfileOptions options = request.options;
  options.threads = pipeline.request().threads;
  options.by_context = pipeline.request().keeps_stacks;
  Selection selection = SelectSubjects(sum, *request.format, options, pipeline.finder());
  std::ranges::for_each(selection.warnings, pipeline.observer().on_warning);
  ReportRefusals(selection.refusals, selection.subjects.size(), pipeline.request(),
                 pipeline.observer());

  std::vector<WrittenProfile> profiles;
  if (const std::string& output = pipeline.request().output; IsFolderOutput(output)) {
    profiles = ComposeEach(request, selection.subjects, output);
  } else {
    RequireOneBinary(request, selection.subjects);
    profiles.push_back(Compose(request, selection.subjects, output));
  }
  Destinations& destinations = pipeline.destinations();
  for (const WrittenProfile& profile : profiles) {
    destinations.Add(profile.path, profile.file.content);
    if (!profile.order_path().empty())
      destinations.Add(profile.order_path(), profile.file.symbol_order);
  }
  destinations.Commit();
  return profiles;
}

}  // namespace etmprof
