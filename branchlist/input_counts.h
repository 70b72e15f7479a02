#pragma once

#include <string>
#include <utility>
#include <vector>

namespace etmprof {

// What became of the inputs of one sum.
struct InputCounts {
  size_t read = 0;
  size_t duplicates = 0;
  std::vector<std::string> passed_over;  // Files and folders whose names start with a dot.
  size_t emptied_by_weight = 0;
  std::vector<std::pair<std::string, std::string>> skipped;  // Each one's name and cause.
};

}  // namespace etmprof
