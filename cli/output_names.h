#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/input_list.h"

namespace etmprof {

// Refuses, before any work is done, outputs that would destroy a recording or each other.
void CheckDestinations(const ReadFlags& flags, const std::vector<NamedInput>& inputs);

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
  // How many of the lists that were there have not been asked for.
  size_t unused() const { return earlier_.size(); }

 private:
  const std::filesystem::path folder_;
  std::map<std::string, std::filesystem::path> earlier_;  // By key.
};

}  // namespace etmprof
