#include "resolve/identify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "branchlist/tables.h"
#include "io/archive.h"

namespace etmprof {
namespace {

// Samples give counts without the code, so an APK's section can have some.
void MoveInstructions(Section& apk, uint64_t all_sampled, Section& library) {
  for (const auto& [range, count] : library.ranges)
    AddTo(library.instructions, Times((range.last - range.first) / 4 + 1, count));
  library.instructions = std::min(library.instructions, apk.instructions);
  apk.instructions -= library.instructions;
  if (!library.sampled.empty()) {
    library.samples = __uint128_t{apk.samples} * Sum(library.sampled) / all_sampled;
  }
  if (!library.ranges.empty() || !library.sampled.empty()) library.origin = apk.origin;
}

// What is in no library stays in the APK's section.
void SplitApk(Section whole, const Apk& apk, std::vector<Section>& sections) {
  std::map<const PackedLibrary*, Section> parts;
  const uint64_t all_sampled = Sum(whole.sampled);
  MoveCounts(whole, [&](uint64_t offset) {
    const PackedLibrary* library = apk.LibraryAt(offset);
    return library ? Place{&parts[library], offset - library->offset} : Place{&whole, offset};
  });
  for (auto& [library, part] : parts) {
    if (part.IsEmpty()) continue;
    part.label = {MemberPath(whole.label.path, library->member), library->build_id};
    part.recordings = whole.recordings;
    MoveInstructions(whole, all_sampled, part);
    sections.push_back(std::move(part));
  }
  if (all_sampled) whole.samples = __uint128_t{whole.samples} * Sum(whole.sampled) / all_sampled;
  if (!whole.IsEmpty()) sections.push_back(std::move(whole));
}

}  // namespace

std::optional<std::string> Identifier::RivalFor(const std::string& file, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string>& names = taken_for_[file];
  if (constexpr size_t kMostNamed = 8; names.size() == kMostNamed) return std::nullopt;
  const auto rival = names.empty() ? std::nullopt : std::optional(*names.begin());
  return names.insert(name).second ? rival : std::nullopt;
}

// Every app has a base.apk. One that is known by that name alone is taken if only one app wants it.
std::vector<Section> Identifier::SplitApks(std::vector<Section> sections) {
  std::map<const Apk*, std::set<std::string>> claimants;
  for (const Section& section : sections) {
    if (!IsWholeApk(section.label)) continue;
    const ApkMatch& match = finder_.FindApk(section.label.path);
    if (match.apk && !match.is_certain) claimants[match.apk].insert(AppOf(section.label.path));
  }
  for (const auto& [apk, apps] : claimants) {
    if (const auto rival = apps.size() == 1 ? RivalFor(apk->path, *apps.begin()) : std::nullopt) {
      warn_(
          fmt::format("{} is ambiguous: it was taken for the APK of both {} and {}. Put it in a "
                      "folder named after its package",
                      apk->path.string(), *rival, *apps.begin()));
    }
    if (apps.size() == 1) continue;
    warn_(fmt::format(
        "{} is ambiguous: it could be the APK of {}. Put it in a folder named after its package",
        apk->path.string(), fmt::join(apps, " or ")));
  }

  std::vector<Section> split;
  for (Section& section : sections) {
    const ApkMatch match =
        IsWholeApk(section.label) ? finder_.FindApk(section.label.path) : ApkMatch();
    if (match.apk && (match.is_certain || claimants[match.apk].size() == 1)) {
      SplitApk(std::move(section), *match.apk, split);
    } else {
      split.push_back(std::move(section));
    }
  }
  return split;
}

void Identifier::AdoptBuildIds(std::vector<Section>& sections) {
  for (Section& section : sections) {
    SectionLabel& label = section.label;
    if (!label.build_id.empty() || label.kind == AddressKind::kRaw) continue;
    const ElfFile* file = finder_.Find(label.name()).code.get();
    if (!file) continue;
    label.build_id = file->build_id();
    if (!section.HasTrace()) continue;
    if (const auto rival = RivalFor(file->path(), label.path)) {
      warn_(fmt::format(
          "{} and {} have no build id, and both are taken by name for {}, which is ambiguous. "
          "If they differ, give each its recorded folders under --symdir",
          *rival, label.path, file->path()));
    }
  }
}

std::vector<Section> Identifier::Identify(std::vector<Section> sections) {
  sections = SplitApks(std::move(sections));
  AdoptBuildIds(sections);
  return sections;
}

}  // namespace etmprof
