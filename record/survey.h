#pragma once

#include <map>
#include <optional>

#include "record/device.h"

namespace etmprof {

// What survey.sh read on a device. A key is a path under its root, or one of the script's own.
class Survey {
 public:
  // `recorders` are the programs to look at, and none for a copied tree.
  Survey(const Device& device, const Words& recorders);

  bool Has(const std::string& key) const { return facts_.contains(key); }
  // Empty if it is absent. A key with several lines has them joined.
  std::string Text(const std::string& key) const;
  // Decimal, or hexadecimal after 0x.
  std::optional<int64_t> Number(const std::string& key) const;
  // What is directly in a folder and has a match for the pattern.
  Words Entries(const std::string& folder, const char* pattern = "") const;
  // The first group of the pattern's first match in the key's text.
  std::optional<std::string> Find(const std::string& key, const std::string& pattern) const;

 private:
  std::map<std::string, std::string> facts_;
};

}  // namespace etmprof
