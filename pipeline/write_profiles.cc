#include "pipeline/write_profiles.h"

#include <fmt/format.h>

#include "binary/named_binaries.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/shell_word.h"
#include "pipeline/checks.h"
#include "pipeline/input_list.h"
#include "pipeline/output_names.h"
#include "profile/fit_builds.h"
#include "profile/subjects.h"

namespace etmprof {
namespace {

// Addresses mean nothing in another build.
void RequireOneBinary(const ProfileRequest& request, std::span<const Subject> subjects) {
  const Format& format = *request.format;
  if (format.is_by_function() || format.order == Format::Order::kStacks ||
      format.order == Format::Order::kCalls || request.allows_several_builds)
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
      "the {} format fits one build, and these {} cannot share a file: {}. Choose with --for, "
      "--binary "
      "or --build-id, or write a file for each with -o DIR/",
      format.name, names.size(), fmt::join(names, ", "));
}

WrittenProfile Compose(const ProfileRequest& request, std::span<Subject> subjects,
                       const std::string& path, Pipeline& pipeline) {
  ProfileOptions options = request.options;
  options.calls = &pipeline.stages().calls();
  options.file = ShellWord(path);
  return {path,
          subjects.size() == 1 ? subjects[0].section->label.path
                               : fmt::format("{} binaries", subjects.size()),
          request.format->write(subjects, options)};
}

using Files = std::vector<std::vector<Subject>>;  // The subjects of each.

std::vector<std::string> TargetPaths(const ProfileRequest& request) {
  std::vector<std::string> paths;
  for (const std::string& target : request.targets)
    std::ranges::copy(ExpandListFile(target), std::back_inserter(paths));
  return paths;
}

[[noreturn]] void RefuseTargets(const ProfileRequest& request, std::string_view what_is_needed) {
  throw Error("--for {}: the inputs have no counts of {}. Name a binary that the summary lists",
              fmt::join(request.targets, ", "), what_is_needed);
}

Files OneFileEach(std::vector<Subject> subjects) {
  Files files(subjects.size());
  for (size_t i = 0; i < subjects.size(); ++i) files[i].push_back(std::move(subjects[i]));
  return files;
}

// Addresses fit only the build that ran.
Files FilesOfAddresses(std::vector<Subject> subjects, std::span<const Binary> targets,
                       const ProfileRequest& request, bool is_folder) {
  std::erase_if(subjects, [&](const Subject& subject) {
    return !targets.empty() && std::ranges::none_of(targets, [&](const Binary& target) {
      return IsOfBuild(subject, target);
    });
  });
  if (subjects.empty()) RefuseTargets(request, "that very build, which this format needs");
  if (is_folder) return OneFileEach(std::move(subjects));
  RequireOneBinary(request, subjects);
  Files files;
  files.push_back(std::move(subjects));
  return files;
}

Files FilesOfFunctions(std::vector<Subject> subjects, std::span<const Binary> targets,
                       const ProfileRequest& request, bool is_folder, Pipeline& pipeline) {
  if (is_folder && targets.empty()) return OneFileEach(std::move(subjects));
  const auto& say = pipeline.observer().on_note;
  std::vector<BuildFamily> families = GroupBuilds(std::move(subjects), targets, pipeline.finder());
  if (!targets.empty() && std::ranges::none_of(families, &BuildFamily::target))
    RefuseTargets(request, "any build of it");
  if (is_folder) {
    std::erase_if(families, [](const BuildFamily& family) { return !family.target; });
  } else {
    std::ranges::for_each(KeepOneProgram(families), say);
  }
  std::ranges::for_each(FitBuilds(families, pipeline.finder()), say);

  Files files;
  for (BuildFamily& family : families) {
    std::erase_if(family.builds, [](const Subject& build) { return build.source.Total() == 0; });
    if (family.builds.empty()) continue;
    if (is_folder || files.empty()) files.emplace_back();
    std::ranges::move(family.builds, std::back_inserter(files.back()));
  }
  if (files.empty())
    throw Error("every function that ran has changed since. Record the build that --for names");
  return files;
}

std::vector<std::filesystem::path> PathsInFolder(const Files& files, const std::string& folder,
                                                 const Format& format) {
  std::vector<SectionLabel> labels;
  for (const auto& subjects : files) labels.push_back(subjects[0].section->label);
  return NamesInFolder(folder, labels, format.extension);
}

}  // namespace

Request WithNeedsOf(const ProfileRequest& profile, Request request) {
  request.does_without_stacks = profile.format->may_be_flat && !request.keeps_stacks;
  request.keeps_stacks |= profile.format->order == Format::Order::kStacks;
  request.keeps_first_runs = profile.format->order == Format::Order::kFirstRuns;
  request.keeps_calls = profile.format->order == Format::Order::kCalls;
  Naming("--for", [&] { RequireBinaryPaths(TargetPaths(profile)); });
  std::ranges::copy(profile.targets, std::back_inserter(request.search.symdirs));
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
  const std::vector<Binary> targets = request.targets.empty()
                                          ? std::vector<Binary>()
                                          : NamedBinaries(TargetPaths(request), pipeline.finder());
  Selection selection = SelectSubjects(sum, *request.format, options, targets, pipeline.finder());
  std::ranges::for_each(selection.warnings, pipeline.observer().on_warning);
  std::ranges::for_each(selection.notes, pipeline.observer().on_note);
  if (selection.subjects.empty() && selection.refusals.empty() && !targets.empty())
    RefuseTargets(request, "any build of it");
  ReportRefusals(selection.refusals, selection.subjects.size(), pipeline.request(),
                 pipeline.observer());

  const std::string& output = pipeline.request().output;
  const bool is_folder = IsFolderOutput(output);
  Files files =
      request.format->is_by_function()
          ? FilesOfFunctions(std::move(selection.subjects), targets, request, is_folder, pipeline)
          : FilesOfAddresses(std::move(selection.subjects), targets, request, is_folder);
  const auto paths = is_folder ? PathsInFolder(files, output, *request.format)
                               : std::vector<std::filesystem::path>{output};
  std::vector<WrittenProfile> profiles;
  profiles.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i)
    profiles.push_back(Compose(request, files[i], paths[i], pipeline));

  Outputs& outputs = pipeline.outputs();
  for (const WrittenProfile& profile : profiles) {
    outputs.Add(profile.path, profile.file.content);
    if (!profile.order_path().empty()) outputs.Add(profile.order_path(), profile.file.symbol_order);
  }
  outputs.Commit();
  return profiles;
}

}  // namespace etmprof
