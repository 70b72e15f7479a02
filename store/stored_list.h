// All that a .blist file has: its counts, and its memory of where they came from.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/bytes.h"
#include "store/cut_recordings.h"
#include "store/holdings.h"

namespace etmprof {

struct StoredList {
  BranchList counts;  // But for those of `cuts`.
  Holdings holdings;
  std::vector<CutRecording> cuts;

  std::vector<BranchList*> Parts();
  BranchList AllCounts() &&;
  void WithAllCounts(const std::function<void(const BranchList&)>& use) const;
};

// The same list always gives the same bytes.
std::string SerializeStoredList(const StoredList& list);

// These do not check the file: ParseBlist() does. Lists of the first releases have no memory.
size_t CountOfHeldRecordings(Bytes start);
std::optional<Holdings> ReadHoldings(Bytes file);
bool HasCutRecordings(Bytes file);
std::vector<CutRecording> ReadCutRecordings(Bytes file, const SectionFilter& wanted);

// Past this many, only one of a folder's lists names the recordings.
inline constexpr size_t kMostRecordingsInEachList = 256;

// What the lists of one folder have in common.
uint64_t FolderIdOf(const Holdings& holdings);

// A folder's list that does not name its recordings gets them from the one that does.
class FolderMemory {
 public:
  // If that one is not in the folder, the list stands for one recording that is the whole folder's.
  using Siblings = std::function<void(const std::function<void(Bytes)>& take)>;
  void Complete(Holdings& holdings, const Siblings& for_each_sibling);

 private:
  std::map<uint64_t, Holdings> by_folder_id_;
};

}  // namespace etmprof
