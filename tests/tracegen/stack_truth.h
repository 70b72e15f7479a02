#pragma once

#include <map>
#include <vector>

#include "tests/tracegen/call_stack.h"

namespace tracegen {

// What really ran while a decoder could have followed it, and under which stack.
class StackTruth {
 public:
  // That much of the block ran.
  void Ran(const Block& block, uint64_t end);

  // After the line "etm-stacks 1", with ELF addresses in hexadecimal:
  //   frame NUMBER CALLER PATH ADDRESS     a call, or where a signal came
  //   range CALLER PATH FIRST LAST COUNT   in the order of their first run
  // CALLER is the number of a frame above this line, or 0 in a thread's first function.
  std::string Text() const;

 private:
  // Its first instruction as a frame, and its end.
  using Counts = std::map<std::pair<Frame, uint64_t>, uint64_t>;

  Counts counts_;
  std::vector<Counts::const_iterator> in_order_;
};

}  // namespace tracegen
