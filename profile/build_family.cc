#include "profile/build_family.h"

#include <algorithm>
#include <filesystem>

#include "binary/kernel/module_name.h"
#include "io/error.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {
namespace {

bool IsProgram(const Binary& binary) {
  const ElfFile& code = *binary.code;
  return !code.is_module() &&
         (!code.is_position_independent() || FindSymbol(binary.fullest(), "main"));
}

std::string FamilyNameIn(const SectionLabel& label) {
  return label.role == Role::kKernel ? kKernelFile : FamilyNameOf(label.path);
}

// Two programs may share a file name, but then hardly that of the source file of main() too.
class MainFiles {
 public:
  explicit MainFiles(const BinaryFinder& finder) : finder_(finder) {}

  // Empty if there is none, or it is not known.
  const std::string& Of(const Binary& binary) {
    const auto [file, is_new] = files_.try_emplace(binary.code.get());
    const auto main = is_new && binary.debug ? FindSymbol(binary.fullest(), "main") : std::nullopt;
    if (!main) return file->second;
    const Symbols symbols(binary.fullest());
    DebugInfo debug_info(DebugFiles::Of(binary, finder_), symbols);
    if (const DebugFunction* function = debug_info.FunctionAt({main->value & ~1ULL}))
      file->second = std::filesystem::path(debug_info.FileOf(*function).path).filename();
    return file->second;
  }

  bool Differ(const Binary& one, const Binary& other) {
    return !Of(one).empty() && !Of(other).empty() && Of(one) != Of(other);
  }

 private:
  const BinaryFinder& finder_;
  std::map<const ElfFile*, std::string> files_;
};

const Binary& BinaryOf(const BuildFamily& family) { return family.builds[0].execution->binary(); }

// Null if no build of it ran.
BuildFamily* FamilyOf(const Binary& target, std::vector<BuildFamily>& families, MainFiles& mains) {
  for (BuildFamily& family : families) {
    for (const Subject& build : family.builds) {
      if (IsOfBuild(build, target)) return &family;
    }
  }
  for (BuildFamily& family : families) {
    if (family.name == FamilyNameOf(target.code->path()) && !mains.Differ(BinaryOf(family), target))
      return &family;
  }
  return nullptr;
}

// A program is often built as app, and shipped as app-2.0 or app_fast.
void MatchRenamedProgram(std::span<const Binary> targets, std::vector<BuildFamily>& families,
                         MainFiles& mains) {
  std::vector<std::pair<BuildFamily*, const Binary*>> matches;
  for (BuildFamily& family : families) {
    if (family.is_program && family.target) return;
  }
  for (BuildFamily& family : families) {
    for (const Binary& target : targets) {
      const std::string name = FamilyNameOf(target.code->path());
      if (family.is_program && (name.starts_with(family.name) || family.name.starts_with(name)) &&
          !mains.Of(target).empty() && mains.Of(target) == mains.Of(BinaryOf(family)))
        matches.emplace_back(&family, &target);
    }
  }
  if (matches.size() == 1) matches[0].first->target = matches[0].second;
}

}  // namespace

std::string FamilyNameOf(const std::string& path) {
  std::string name = std::filesystem::path(path).filename();
  if (name.ends_with(".ko") || IsCompressedModule(path)) return ModuleName(path) + ".ko";
  if (const size_t version = name.find(".so."); version != name.npos) name.resize(version + 3);
  return name;
}

bool MayBeBuildOf(const SectionLabel& label, const Binary& target) {
  return (!label.build_id.empty() && label.build_id == target.code->build_id()) ||
         FamilyNameIn(label) == FamilyNameOf(target.code->path());
}

bool IsOfBuild(const Subject& subject, const Binary& build) {
  const std::string& id = build.code->build_id();
  if (!id.empty() && id == subject.section->label.build_id) return true;
  if (!subject.execution) return false;
  const ElfFile& code = *subject.execution->binary().code;
  return id.empty() ? FileId::Of(code.path()) == FileId::Of(build.code->path())
                    : id == code.build_id();
}

std::vector<BuildFamily> GroupBuilds(std::vector<Subject> subjects, std::span<const Binary> targets,
                                     const BinaryFinder& finder) {
  MainFiles mains(finder);
  std::vector<BuildFamily> families;
  for (Subject& subject : subjects) {
    const SectionLabel& label = subject.section->label;
    const Binary& binary = subject.execution->binary();
    auto family = std::ranges::find_if(families, [&](const BuildFamily& other) {
      return other.name == FamilyNameIn(label) && !mains.Differ(BinaryOf(other), binary);
    });
    if (family == families.end()) {
      family = families.insert(
          family, {FamilyNameIn(label), label.role == Role::kKernel || IsProgram(binary)});
    }
    family->builds.push_back(std::move(subject));
  }

  for (const Binary& target : targets) {
    BuildFamily* family = FamilyOf(target, families, mains);
    if (family && family->target) {
      throw Error("--for names two builds of {}: {} and {}. Name only the one to be optimised",
                  family->name, family->target->code->path(), target.code->path());
    }
    if (family) family->target = &target;
  }
  MatchRenamedProgram(targets, families, mains);
  return families;
}

}  // namespace etmprof
