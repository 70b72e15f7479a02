#include "report/uneven_files.h"

#include <fmt/core.h>

#include <set>

namespace etmprof {

namespace {

using Knowledge = UnevenFile::Knowledge;

Knowledge KnowledgeOf(const ExaminedBinary& binary) {
  if (!binary.execution) return binary.instructions ? Knowledge::kNoNames : Knowledge::kNoCounts;
  return binary.execution->symbols().is_complete() ? Knowledge::kAllNames
                                                   : Knowledge::kExportedNames;
}

// A side has counts for a file if it has them for any of its builds.
Knowledge LeastOf(const std::set<Knowledge>& builds) {
  return builds.size() == 1 ? *builds.begin() : std::max(*builds.begin(), Knowledge::kNoNames);
}

}  // namespace

std::string UnevenFile::Problem(std::string_view name) const {
  return fmt::format("The {} side's {} {}", Comparison::kSideNames[poorer_side], name,
                     knowledge == Knowledge::kExportedNames ? "is stripped" : "was not found");
}

const char* UnevenFile::Consequence() const {
  return knowledge == Knowledge::kNoCounts
             ? ", so it is left out of both sides' shares"
             : ", so functions that have no name there are not compared";
}

UnevenFiles UnevenFilesOf(const std::array<Comparison::Side, 2>& sides) {
  Paired<std::string, std::set<Knowledge>> files;
  for (const int side : {0, 1}) {
    for (const auto& binary : sides[side])
      files[binary->FileName()][side].insert(KnowledgeOf(*binary));
  }
  UnevenFiles uneven;
  for (const auto& [name, builds] : files) {
    if (builds[0].empty() || builds[1].empty()) continue;
    const Knowledge before = LeastOf(builds[0]), after = LeastOf(builds[1]);
    if (before != after) uneven[name] = {after < before ? 1 : 0, std::min(before, after)};
  }
  return uneven;
}

bool IsLeftOut(const ExaminedBinary& binary, const UnevenFiles& uneven) {
  const auto file = uneven.find(binary.FileName());
  return file != uneven.end() && file->second.knowledge == Knowledge::kNoCounts;
}

}  // namespace etmprof
