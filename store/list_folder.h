// A folder with a list for each build, which together are one list.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "store/stored_list.h"

namespace etmprof {

struct ListOfBuild {
  SectionLabel label;
  StoredList list;
};

// By BuildKey(). The first gets the totals, unless they are to be apart, under Builds::kTotals.
std::map<std::string, ListOfBuild> SplitByBuild(StoredList whole, bool has_totals_apart);

// A binary's file name, with only harmless characters: recorded paths come from devices.
std::string SafeFileNameOf(const SectionLabel& label);

// Names the lists NAME-KEY.blist. A build that has a list in the folder keeps its name, so that no
// old list is left beside the new one.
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
