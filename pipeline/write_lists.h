#pragma once

#include "pipeline/pipeline.h"

namespace etmprof {

// Each commits what it writes together with what the pipeline's outputs already hold.

struct WrittenLists {
  size_t lists = 1;
  size_t bytes = 0;
  std::vector<std::filesystem::path> removed;  // Their counts have aged away or moved.
};

// One .blist file, or in a folder one for each build.
WrittenLists WriteLists(StoredList sum, Pipeline& pipeline);

void WriteSimpleperfList(BranchList sum, bool compress, Pipeline& pipeline);

}  // namespace etmprof
