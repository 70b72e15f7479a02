// The flags that `report` and `diff` share.

#pragma once

#include <filesystem>
#include <optional>

#include "cli/help.h"

namespace etmprof {

struct ListingFlags {
  size_t rows;
  std::optional<size_t> given_rows;
  std::string html;
  std::vector<std::filesystem::path> source_folders;
  bool json = false;
};

void AddListing(CLI::App& command, ListingFlags& flags);

}  // namespace etmprof
