#include "profile/fit_builds.h"

#include <fmt/format.h>

#include <algorithm>

#include "binary/demangle.h"
#include "binary/symbols.h"
#include "io/error.h"
#include "symbolize/counts/function_shapes.h"

namespace etmprof {
namespace {

constexpr double kWarmShare = 0.001;  // Of one build's counts.

using Weights = std::map<std::string, double>;  // By function.

std::string PlainName(const std::string& name) { return Demangled(WithoutUniqueSuffix(name)); }

FunctionShapes ShapesOf(const Binary& binary, bool by_probes, const BinaryFinder& finder) {
  const std::string& path = binary.code->path();
  if (by_probes && !binary.fullest().FindSection(".pseudo_probe_desc")) {
    throw Error(
        "--for {}: it has no pseudo-probes, and the builds that ran do. Build it with "
        "`etmprof flags`, and name the unstripped file",
        path);
  }
  if (by_probes) return ShapesOfProbes(binary);
  if (!binary.debug)
    throw Error("--for {}: it has no debug info. Name the unstripped file, built with -g", path);
  return ShapesOfLines(binary, Naming(path, [&] { return DebugFiles::Of(binary, finder); }));
}

FunctionShapes ShapesOf(const Subject& build, const BinaryFinder& finder) {
  return ShapesOf(build.execution->binary(), build.source.is_probe_based, finder);
}

// Keeps count of what one family's builds had, and of what they lose.
class LeftOut {
 public:
  explicit LeftOut(const BuildFamily& family) {
    for (const Subject& build : family.builds) {
      for (const auto& entry : build.source.Weights()) total_ += entry.second;
    }
  }

  void Drop(SourceProfile& profile, const std::function<bool(const std::string&)>& is_dropped) {
    for (const auto& [name, weight] : profile.Weights()) {
      if (is_dropped(name)) dropped_[name] += weight;
    }
    profile.Erase(is_dropped);
  }

  std::string Note(const std::string& family, const std::string& where) const {
    double share = 0;
    for (const auto& entry : dropped_) share += entry.second / total_;
    if (!(share > 0)) return "";
    const auto most = std::ranges::max_element(dropped_, {}, &Weights::value_type::second);
    return fmt::format(
        "{:.1f}% of {}'s counts are left out, since their functions differ {}. Most are in {}.",
        100 * share, family, where, PlainName(most->first));
  }

 private:
  double total_ = 0;
  Weights dropped_;
};

// A profile holds probes or lines, and the target's own kind decides which.
bool TakesProbes(const BuildFamily& family) {
  for (const Subject& build : family.builds) {
    if (IsOfBuild(build, *family.target)) return build.source.is_probe_based;
  }
  const auto has_probes = [](const Subject& build) { return build.source.is_probe_based; };
  return std::ranges::all_of(family.builds, has_probes) ||
         (std::ranges::any_of(family.builds, has_probes) &&
          family.target->fullest().FindSection(".pseudo_probe_desc"));
}

std::string FitToTarget(BuildFamily& family, const BinaryFinder& finder) {
  const auto is_target = [&](const Subject& build) { return IsOfBuild(build, *family.target); };
  if (std::ranges::all_of(family.builds, is_target)) return "";
  const bool by_probes = TakesProbes(family);
  const FunctionShapes wanted = ShapesOf(*family.target, by_probes, finder);

  LeftOut left_out(family);
  for (Subject& build : family.builds) {
    if (is_target(build)) continue;
    std::set<std::string> unchanged;
    if (std::exchange(build.source.is_probe_based, by_probes) == by_probes) {
      const FunctionShapes own = ShapesOf(build, finder);
      const auto renamed = MatchUniqueNames(own, wanted);
      for (const auto& [name, shape] : own) {
        const auto found = wanted.find(renamed.contains(name) ? renamed.at(name) : name);
        if (found != wanted.end() && shape.IsSameAs(found->second)) unchanged.insert(found->first);
      }
      build.source.Rename(renamed);
    }
    left_out.Drop(build.source, [&](const std::string& name) { return !unchanged.contains(name); });
  }
  return left_out.Note(family.name, "in " + family.target->code->path());
}

std::string FitToEachOther(BuildFamily& family, const BinaryFinder& finder) {
  if (family.builds.size() == 1) return "";
  FunctionShapes earlier;  // Of the functions that ran.
  std::set<std::string> disputed, warm;
  for (const Subject& build : family.builds) {
    if (build.source.is_probe_based != family.builds[0].source.is_probe_based) {
      throw Error(
          "only some builds of {} have pseudo-probes, and a profile cannot hold both kinds. "
          "Name the build to be optimised, with --for BINARY",
          family.name);
    }
    const FunctionShapes all = ShapesOf(build, finder);
    const Weights weights = build.source.Weights();
    double total = 0;
    for (const auto& entry : weights) total += entry.second;
    for (const auto& [name, other] : MatchUniqueNames(earlier, all)) disputed.insert({name, other});
    for (const auto& [name, weight] : weights) {
      if (weight >= kWarmShare * total) warm.insert(name);
      if (!all.contains(name)) continue;
      if (!earlier.try_emplace(name, all.at(name)).first->second.IsSameAs(all.at(name)))
        disputed.insert(name);
    }
  }

  for (const std::string& name : disputed) {
    if (!warm.contains(name)) continue;
    throw Error(
        "{} builds of {} ran, and they differ in {}, or in its source file's path. Name the "
        "build to be optimised, with --for BINARY",
        family.builds.size(), family.name, PlainName(name));
  }
  LeftOut left_out(family);
  for (Subject& build : family.builds)
    left_out.Drop(build.source, [&](const std::string& name) { return disputed.contains(name); });
  return left_out.Note(family.name, "between its builds");
}

// A library that --for does not name need not be the program's, so the targets' functions take
// nothing from it.
void DropNamesakesOf(const Binary& target, std::span<BuildFamily> families) {
  if (std::ranges::all_of(families, &BuildFamily::target)) return;
  const FunctionShapes names = ShapesOfProbes(target);
  for (BuildFamily& library : families) {
    if (library.target) continue;
    for (Subject& build : library.builds)
      build.source.Erase([&](const std::string& name) { return names.contains(name); });
  }
}

// Empty if a binary that --for does not name can share the targets' file.
std::string_view WhyLeftOut(const BuildFamily& family, bool by_probes, bool has_other_programs) {
  if (family.is_program) return "it is another program";
  if (has_other_programs) return "it may be another program's. If not, name it with --for too";
  const auto is_alike = [&](const Subject& build) {
    return build.source.is_probe_based == by_probes;
  };
  if (std::ranges::any_of(family.builds, is_alike)) return "";
  return by_probes ? "it has no pseudo-probes" : "it has pseudo-probes";
}

void RequireOneProgram(std::span<const BuildFamily> families) {
  std::vector<std::string> programs;
  for (const BuildFamily& family : families) {
    if (family.is_program) programs.push_back(family.builds[0].section->label.path);
  }
  if (programs.size() <= 1) return;
  throw Error(
      "{} are different programs, and in one profile each would get the others' counts. "
      "Name one with --for BINARY, or write a file for each with -o DIR/",
      fmt::join(programs, " and "));
}

}  // namespace

std::vector<std::string> FitBuilds(std::span<BuildFamily> families, const BinaryFinder& finder) {
  std::vector<std::string> notes;
  for (BuildFamily& family : families)
    notes.push_back(family.target ? FitToTarget(family, finder) : FitToEachOther(family, finder));
  std::erase(notes, "");
  return notes;
}

std::vector<std::string> KeepOneProgram(std::vector<BuildFamily>& families) {
  std::vector<std::string> notes;
  if (const auto named = std::ranges::find_if(families, &BuildFamily::target);
      named != families.end()) {
    const bool by_probes = TakesProbes(*named);
    const bool has_other_programs = std::ranges::any_of(
        families, [](const BuildFamily& family) { return family.is_program && !family.target; });
    std::erase_if(families, [&](const BuildFamily& family) {
      const std::string_view why =
          family.target ? "" : WhyLeftOut(family, by_probes, has_other_programs);
      if (!why.empty())
        notes.push_back(
            fmt::format("{} is left out: {}.", family.builds[0].section->label.path, why));
      return !why.empty();
    });
  }
  for (const BuildFamily& family : families) {
    if (family.target) DropNamesakesOf(*family.target, families);
  }
  RequireOneProgram(families);
  return notes;
}

}  // namespace etmprof
