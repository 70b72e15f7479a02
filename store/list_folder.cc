#include "store/list_folder.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace etmprof {
namespace fs = std::filesystem;

std::map<std::string, ListOfBuild> SplitByBuild(StoredList whole, bool has_totals_apart) {
  std::map<std::string, ListOfBuild> builds;
  const auto list_for = [&](const SectionLabel& label) -> StoredList& {
    return builds.try_emplace(BuildKey(label), label).first->second.list;
  };
  const auto part_of = [](const CutRecording& cut, StoredList& list) -> BranchList& {
    if (list.cuts.empty() || list.cuts.back().id != cut.id)
      list.cuts.push_back({cut.id, cut.opening, cut.size, cut.freshness});
    return list.cuts.back().counts;
  };

  for (const Section& section : whole.counts.sections()) list_for(section.label);
  for (const CutRecording& cut : whole.cuts) {
    for (const Section& section : cut.counts.sections()) list_for(section.label);
  }
  if (has_totals_apart) builds[HeldPart::Builds::kTotals];
  StoredList& first = builds.begin()->second.list;

  first.counts.totals = whole.counts.totals;
  for (Section& section : whole.counts.TakeSections()) {
    StoredList& list = list_for(section.label);
    list.counts.Add(std::move(section));
  }
  for (CutRecording& cut : whole.cuts) {
    part_of(cut, first).totals = cut.counts.totals;
    for (Section& section : cut.counts.TakeSections()) {
      BranchList& part = part_of(cut, list_for(section.label));
      part.Add(std::move(section));
    }
  }

  HeldPart::Builds rest;
  for (const auto& [key, build] : builds) {
    if (&build.list != &first) rest.keys.insert(key);
  }
  whole.holdings.folder_id = FolderIdOf(whole.holdings);
  for (auto& [key, build] : builds) {
    Holdings& holdings = build.list.holdings = whole.holdings;
    holdings.build_key = key;
    for (Holdings::Group& group : holdings.groups)
      group.part.Keep(&build.list == &first ? rest : HeldPart::Builds{false, {key}});
    holdings.leaves_recordings_out =
        &build.list != &first && holdings.recordings->size() > kMostRecordingsInEachList;
  }
  return builds;
}

std::string SafeFileNameOf(const SectionLabel& label) {
  constexpr size_t kLongest = 160;
  static const RE2 kUnsafe("^[.-]|[^A-Za-z0-9._+-]", RE2::Latin1);
  std::string name = fs::path(label.path).filename().string().substr(0, kLongest);
  RE2::GlobalReplace(&name, kUnsafe, "_");
  return name.empty() ? "_" : name;
}

ListNames::ListNames(fs::path folder) : folder_(std::move(folder)) {
  static const RE2 kList(R"(.*-(x?[0-9a-f]+)\.blist)");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (std::string key; RE2::FullMatch(entry.path().filename().string(), kList, &key))
      earlier_.emplace(key, entry.path());
  }
}

fs::path ListNames::For(const SectionLabel& label) {
  const std::string key = BuildKey(label);
  if (const auto earlier = earlier_.extract(key)) return earlier.mapped();
  // Hadoop hides names that start with an underscore.
  const std::string name = SafeFileNameOf(label);
  return folder_ / fmt::format("{}{}-{}.blist", name.starts_with('_') ? "list" : "", name, key);
}

}  // namespace etmprof
