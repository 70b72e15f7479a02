#include <fmt/format.h>

#include "binary/named_binaries.h"
#include "cli/commands.h"
#include "cli/read_flags.h"
#include "io/error.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "profile/build_family.h"
#include "profile/gcov_file.h"
#include "profile/llvm_file.h"
#include "report/wording.h"
#include "symbolize/counts/staleness.h"

namespace etmprof {
namespace {

struct CheckFlags {
  std::string profile;
  std::vector<std::string> binaries;
  double least_share = 0.9;
};

struct Cause {
  Verdict verdict;
  std::string_view label, what, next_step;
};

constexpr auto kCauses = std::to_array<Cause>({
    {Verdict::kEdited, "changed", "in functions that were edited",
     "Record this build, and write the profile again"},
    {Verdict::kOtherPath, "changed", "in static functions whose source file has another path now",
     "Run `etmprof flags` in the same place of each checkout, or write the profile with --for this "
     "build"},
    {Verdict::kNoProbes, "changed", "in functions that are built without pseudo-probes",
     "Build them with `etmprof flags PROFILE`"},
    {Verdict::kGone, "gone", "in functions that no binary has",
     "Name every library too. If they were removed or renamed, record this build"},
});

SourceProfile ReadProfile(const std::string& path) {
  const SharedBytes file = InputFile::Open(path).ReadToEnd();
  return GcovVersionOf(file.view) ? ReadGcovProfile(file.view) : ReadLlvmProfile(file.view);
}

// Every program has a main(), also those with which CMake tries the compiler.
bool HasProfiledFunctions(const FunctionShapes& build, const SourceProfile& profile) {
  return std::ranges::any_of(profile.functions, [&](const auto& entry) {
    return entry.first != "main" && build.contains(entry.first);
  });
}

std::vector<FunctionShapes> ShapesOfBinaries(const std::vector<std::string>& paths,
                                             const SourceProfile& profile) {
  std::map<std::string, std::string> paths_by_name;
  BinaryFinder finder({.symdirs = RequireBinaryPaths(paths)});
  std::vector<FunctionShapes> builds;
  for (const Binary& binary : NamedBinaries(paths, finder)) {
    const std::string& path = binary.code->path();
    if (profile.is_probe_based && binary.fullest().has_symbols()) {
      builds.push_back(ShapesOfProbes(binary));
    } else if (binary.debug) {
      builds.push_back(ShapesOfLines(
          binary, Naming(path, [&] { return DebugFiles::Of(binary, "Give that file too"); })));
    } else if (std::ranges::find(paths, path) != paths.end()) {  // A folder holds all sorts.
      throw Error(
          "{} has no debug info, so its inlined functions would look gone. Build it with -g", path);
    } else {
      continue;
    }
    if (!HasProfiledFunctions(builds.back(), profile)) continue;
    if (const auto [other, is_new] = paths_by_name.emplace(FamilyNameOf(path), path); !is_new) {
      throw Error(
          "{} and {} are two builds of one binary, and the older could hide what is stale. Name "
          "only one",
          other->second, path);
    }
  }
  if (builds.empty())
    throw Error("{}: no binary there has debug info. Build them with -g", fmt::join(paths, ", "));
  return builds;
}

std::string StalenessText(const Staleness& staleness) {
  constexpr size_t kMostListed = 10;
  std::string text = fmt::format("{:.1f}% of the profile's weight applies.\n",
                                 100 * staleness.ShareOf(Verdict::kApplies));
  for (const Cause& cause : kCauses) {
    const double share = staleness.ShareOf(cause.verdict);
    if (share == 0) continue;
    text += fmt::format("{:.1f}% is {}: {}. {}.\n", 100 * share, cause.label, cause.what,
                        cause.next_step);
    size_t listed = 0;
    for (const Staleness::Function& function : staleness.functions) {
      if (function.verdict != cause.verdict || listed++ >= kMostListed) continue;
      text += fmt::format("  {}: {:5.1f}%  {}\n", cause.label, 100 * function.share,
                          ShortName(Demangled(function.name)));
    }
  }
  return text;
}

void RunCheck(const CheckFlags& flags) {
  SourceProfile profile = Naming(flags.profile, [&] { return ReadProfile(flags.profile); });
  const auto builds = ShapesOfBinaries(flags.binaries, profile);
  const Staleness staleness =
      Naming(flags.profile, [&] { return MeasureStaleness(std::move(profile), builds); });
  WriteOutput("-", StalenessText(staleness));
  if (staleness.ShareOf(Verdict::kApplies) < flags.least_share) {
    throw Error("{} is stale: under {:g}% of it applies. Take the next step that is given above",
                flags.profile, 100 * flags.least_share);
  }
}

}  // namespace

void AddCheck(CLI::App& app, Invocation&) {
  static CheckFlags flags;
  CLI::App& command = *app.add_subcommand("check",
                                          "etmprof check app.afdo build/app --fail-under 0.95\nSay "
                                          "how much of a profile applies to a build");
  command.add_option("PROFILE", flags.profile, "In the llvm, llvm-text or gcov format")->required();
  command.add_option("BINARY", flags.binaries, "As it is built now, or a folder of them")
      ->required();
  AddShare(command, "--fail-under", flags.least_share,
           "The least share of its weight that must apply (default: 0.9)");
  command.callback([&] { RunCheck(flags); });
}

}  // namespace etmprof
