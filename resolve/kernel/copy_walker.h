#pragma once

#include <map>
#include <vector>

#include "binary/kernel/copied_text.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Walks paths through the copy of the running text, and counts them in the sections that they
// pass through, at those sections' own addresses.
class CopyWalker {
 public:
  CopyWalker(const CopiedText& copy, std::vector<Section>& sections);

  bool Covers(const Section& section) const { return mappings_.contains(&section); }
  // The paths are that section's.
  void Walk(Section& section, const Counts<Path>& paths);

 private:
  const CopiedText& copy_;
  std::map<Section*, const CopiedText::Mapping*, std::less<>> mappings_;
};

}  // namespace etmprof
