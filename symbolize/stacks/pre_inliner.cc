#include "symbolize/stacks/pre_inliner.h"

#include <algorithm>
#include <queue>

#include "symbolize/stacks/function_runs.h"

namespace etmprof {
namespace {

// A call is inlined if it is made at least once in so many instructions for each byte that it adds.
constexpr double kInstructionsACallAndByte = 20'000'000;
constexpr uint64_t kLargestCallee = 2'000, kMostGrowth = 30'000;  // In bytes.

using Runs = std::vector<uint32_t>;

// All the runs of one callee from one call, in a function or in a copy.
struct Candidate {
  double calls_a_byte;
  InlinedCopy::Key key;
  Runs runs;
  InlinedCopies* siblings;
  std::vector<const FunctionSymbol*> callers;

  bool operator<(const Candidate& other) const {
    return std::tie(calls_a_byte, key, runs) < std::tie(other.calls_a_byte, other.key, other.runs);
  }
};

class PreInliner {
 public:
  PreInliner(const Section& section, const Execution& execution, const CanInline& can_inline)
      : section_(section), can_inline_(can_inline), runs_(FunctionRunsOf(section, execution)) {}

  InlinedCopies Run() {
    std::map<const FunctionSymbol*, Runs> functions;
    for (uint32_t run = 0; run < runs_.size(); ++run) functions[runs_[run].function].push_back(run);
    InlinedCopies copies;
    for (const auto& [function, runs] : functions) {
      Offer(runs, copies, {function});
      TakeBest(*function);
    }
    return copies;
  }

 private:
  void Offer(const Runs& runs, InlinedCopies& siblings,
             const std::vector<const FunctionSymbol*>& callers) {
    std::map<InlinedCopy::Key, Runs> calls;
    for (const uint32_t run : runs) {
      for (const uint32_t callee : runs_[run].callees)
        calls[{runs_[callee].site, runs_[callee].function->address}].push_back(callee);
    }
    for (auto& [key, callees] : calls) {
      const FunctionSymbol* callee = runs_[callees[0]].function;
      double entries = 0;
      for (const uint32_t run : callees) entries += runs_[run].entries;
      const double calls_a_byte = entries / std::max<uint64_t>(callee->size, 1);
      if (calls_a_byte * kInstructionsACallAndByte >= section_.instructions &&
          callee->size <= kLargestCallee && !std::ranges::count(callers, callee))
        candidates_.push({calls_a_byte, key, std::move(callees), &siblings, callers});
    }
  }

  void TakeBest(const FunctionSymbol& function) {
    for (uint64_t growth = 0; !candidates_.empty();) {
      Candidate best = candidates_.top();
      candidates_.pop();
      const FunctionSymbol* callee = runs_[best.runs[0]].function;
      if (growth + callee->size > kMostGrowth || !can_inline_(function.address, best.key)) continue;
      growth += callee->size;
      InlinedCopy& copy = (*best.siblings)[best.key];
      for (const uint32_t run : best.runs) {
        copy.counts.ranges.Add(runs_[run].ranges);
        copy.counts.branches.Add(runs_[run].calls);
      }
      best.callers.push_back(callee);
      Offer(best.runs, copy.inlined, best.callers);
    }
  }

  const Section& section_;
  const CanInline& can_inline_;
  const std::vector<FunctionRun> runs_;
  std::priority_queue<Candidate> candidates_;
};

}  // namespace

InlinedCopies PreInline(const Section& section, const Execution& execution,
                        const CanInline& can_inline) {
  return PreInliner(section, execution, can_inline).Run();
}

}  // namespace etmprof
