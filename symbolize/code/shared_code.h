// Code that several callers share, and that makes their calls for them: what the machine outliner
// took out of them, and the thunks of -mharden-sls.

#pragma once

#include <map>
#include <vector>

#include "symbolize/code/execution.h"

namespace etmprof {

class SharedCode {
 public:
  explicit SharedCode(const Execution& execution);

  struct Call {
    Execution::Jump jump;  // From the branch that led into the shared code, to the real callee.
    bool is_indirect;
  };
  // By where they come from.
  std::span<const Call> CallsFrom(ElfAddress first, ElfAddress end) const;
  bool Contains(ElfAddress address) const;

 private:
  struct Piece {
    ElfAddress end;
    std::vector<const Execution::Jump*> arrivals;
  };
  void AddCalls(ElfAddress first, const Piece& piece, const Execution& execution);

  std::map<ElfAddress, Piece> pieces_;
  std::vector<Call> calls_;
};

}  // namespace etmprof
