#pragma once

#include "pipeline/request.h"

namespace etmprof {

// What a command settles before it reads anything: its request, and what its output needs.
struct Plan {
  // Only a list may take the place of a list that is read, and only one that keeps all its counts.
  enum class Writes { kNoList, kBranchList, kSimpleperfList };

  Request request;
  Writes writes = Writes::kNoList;
  bool resolves = true;
  bool keeps_unresolved_paths = false;  // Otherwise they are lost.

  // For a profile or a report.
  static Plan ForCounts(Request request) { return {std::move(request)}; }
  static Plan ForBranchList(Request request) {
    return {std::move(request), Writes::kBranchList, true, true};
  }
  static Plan ForSimpleperfList(Request request) {
    return {std::move(request), Writes::kSimpleperfList, false, true};
  }

  bool writes_list() const { return writes != Writes::kNoList && !request.output.empty(); }
};

}  // namespace etmprof
