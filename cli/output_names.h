#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/input_list.h"

namespace etmprof {

// Refuses, before any work is done, outputs that would destroy a recording or each other.
void CheckDestinations(const ReadFlags& flags, const std::vector<NamedInput>& inputs);

// Whether the input is the file that -o names, or a branch list in its folder.
bool IsReplacedByOutput(const std::filesystem::path& input, const std::string& output);

// Whether -o asks for a file for each binary.
bool IsFolderOutput(const std::string& output);

// Makes the folder, and gives each binary a different name directly in it.
std::vector<std::filesystem::path> NamesInFolder(const std::filesystem::path& folder,
                                                 const std::vector<SectionLabel>& labels,
                                                 std::string_view extension);

// The build id or, for a binary with none, a stand-in made from its path.
std::string BuildKey(const SectionLabel& label);

// Names the branch lists in a folder, which it makes, as NAME-KEY.blist. A build that has a list
// there keeps its name, so that no old list is left beside the new one.
class ListNames {
 public:
  explicit ListNames(std::filesystem::path folder);

  std::filesystem::path For(const SectionLabel& label);
  // The lists that were there and have not been asked for, by key.
  const auto& unused() const { return earlier_; }

 private:
  const std::filesystem::path folder_;
  std::map<std::string, std::filesystem::path> earlier_;  // By key.
};

}  // namespace etmprof
