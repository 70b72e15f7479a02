#pragma once

#include <span>
#include <string>

#include "report/colours.h"
#include "report/examined_binary.h"
#include "report/json.h"
#include "symbolize/lines/coverage.h"

namespace etmprof {

// The report's view by source file.
class FileCoverage {
 public:
  // Throws if none of the binaries can show its coverage.
  FileCoverage(const BranchList& list, std::span<const std::unique_ptr<ExaminedBinary>> binaries,
               const BinaryFinder& finder);

  std::string Text(size_t rows, const Colours& colours) const;
  Json ToJson() const;

 private:
  // Those with the most lines that never ran come first.
  std::vector<const std::pair<const std::string, Coverage::File>*> Files() const;

  Coverage coverage_;
  std::vector<std::string> notes_;
};

}  // namespace etmprof
