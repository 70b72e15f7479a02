#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "branchlist/branch_list.h"

namespace etmprof {

// Gives each binary a different name directly in the folder.
std::vector<std::filesystem::path> NamesInFolder(const std::filesystem::path& folder,
                                                 const std::vector<SectionLabel>& labels,
                                                 std::string_view extension);

// The build id or, for a binary with none, a stand-in made from its path.
std::string BuildKey(const SectionLabel& label);

// Names the branch lists in a folder as NAME-KEY.blist. A build that has a list
// there keeps its name, so that no old list is left beside the new one.
class ListNames {
 public:
  explicit ListNames(std::filesystem::path folder);

  std::filesystem::path For(const SectionLabel& label);
  // The lists that were there and have not been asked for, by key.
  const auto& unused() const { return earlier_; }

 private:
  const std::filesystem::path folder_;
  std::multimap<std::string, std::filesystem::path> earlier_;  // By key.
};

}  // namespace etmprof
