#pragma once

#include "report/overview.h"
#include "report/stack_totals.h"

namespace etmprof {

// Whose code goes into a page. Functions are indexes in an overview.
struct CodeChoice {
  std::vector<size_t> named;   // These do, however large.
  std::vector<size_t> wanted;  // Then these, in this order.
  // Of `wanted`. Without it, they go in until the page's bound is reached.
  std::optional<size_t> most_functions;
};

// Annotated functions, as a line of JSON each, so that the page parses only what it shows.
class PageCode {
 public:
  explicit PageCode(Annotator& annotator) : annotator_(annotator) {}

  // Gives each function's line, or none. `share` is of the page's bound.
  std::vector<std::optional<size_t>> Add(const Overview& overview, const CodeChoice& choice,
                                         double share);

  // The source of the functions that are only frames, the busiest first. Gives the line of each of
  // the tree's functions, or none.
  std::vector<std::optional<size_t>> AddInlined(const Overview& overview, const StackTotals& stacks,
                                                std::optional<size_t> most_functions);

  const std::string& text() const { return text_; }

 private:
  Annotator& annotator_;
  std::string text_;
  size_t lines_ = 0;
};

}  // namespace etmprof
