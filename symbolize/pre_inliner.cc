#include "symbolize/pre_inliner.h"

#include <algorithm>
#include <cstdlib>
#include <queue>
#include <set>

#include "symbolize/function_runs.h"

namespace etmprof {
namespace {

double Knob(const char* name, double otherwise) {
  return std::getenv(name) ? std::atof(std::getenv(name)) : otherwise;
}
// A call is inlined if it is made at least once in so many instructions for each byte that it adds.
const double kInstructionsACallAndByte = Knob("K_WORTH", 20'000'000);
const uint64_t kLargestCallee = Knob("K_CALLEE", 2'000), kMostGrowth = Knob("K_GROWTH", 30'000);

template <class Key>
Counts<Key> Without(const Counts<Key>& all, const Counts<Key>& part) {
  Counts<Key> rest;
  auto taken = part.begin();
  for (const auto& [key, count] : all) {
    while (taken != part.end() && taken->first < key) ++taken;
    const uint64_t less = taken != part.end() && taken->first == key ? taken->second : 0;
    if (count > less) rest.Add(key, count - less);
  }
  return rest;
}

class PreInliner {
 public:
  PreInliner(const Section& section, const Execution& execution, const CanInline& can_inline)
      : section_(section), can_inline_(can_inline), runs_(FunctionRunsOf(section, execution)) {
    for (uint32_t run = 0; run < runs_.size(); ++run) {
      if (runs_[run].caller == FunctionRun::kNoCaller)
        outlined_[runs_[run].function].push_back(run);
    }
  }

  PreInlined Run() {
    for (const FunctionSymbol* function : CallersFirst()) InlineInto(*function);
    result_.rest.ranges = Without(section_.ranges, moved_.ranges);
    result_.rest.branches = Without(section_.branches, moved_.branches);
    return std::move(result_);
  }

 private:
  using Runs = std::vector<uint32_t>;
  // All the runs of one callee from one call of a function, or of a copy.
  struct Candidate {
    double calls_a_byte;
    InlinedCopy::Key key;
    Runs runs;
    InlinedCopy* caller;  // Null for the outermost function.
    std::vector<const FunctionSymbol*> callers;

    bool operator<(const Candidate& other) const {
      return std::tie(calls_a_byte, key, runs) <
             std::tie(other.calls_a_byte, other.key, other.runs);
    }
  };

  // A function's own counts are known only once its callers have taken their copies. In a cycle,
  // what comes too late is left where it is.
  std::vector<const FunctionSymbol*> CallersFirst() const {
    std::map<const FunctionSymbol*, std::set<const FunctionSymbol*>> callees;
    for (const FunctionRun& run : runs_) {
      if (run.caller != FunctionRun::kNoCaller)
        callees[runs_[run.caller].function].insert(run.function);
    }
    std::vector<const FunctionSymbol*> order, path;
    std::set<const FunctionSymbol*> seen;
    for (const auto& [root, runs] : outlined_) {
      if (seen.insert(root).second) path.push_back(root);
      while (!path.empty()) {
        auto& left = callees[path.back()];
        if (left.empty()) {
          order.push_back(path.back());
          path.pop_back();
        } else if (const FunctionSymbol* next = left.extract(left.begin()).value();
                   seen.insert(next).second) {
          path.push_back(next);
        }
      }
    }
    std::ranges::reverse(order);
    return order;
  }

  void Offer(const Runs& runs, InlinedCopy* caller,
             const std::vector<const FunctionSymbol*>& callers) {
    std::map<InlinedCopy::Key, Runs> calls;
    for (const uint32_t run : runs) {
      for (const uint32_t callee : runs_[run].callees)
        calls[{runs_[callee].site, runs_[callee].function->address}].push_back(callee);
    }
    for (auto& [key, callees] : calls) {
      double entries = 0;
      for (const uint32_t callee : callees) entries += Sum(runs_[callee].entries);
      const double size = std::max<uint64_t>(runs_[callees[0]].function->size, 1);
      candidates_.push({entries / size, key, std::move(callees), caller, callers});
    }
  }

  void InlineInto(const FunctionSymbol& function) {
    done_.insert(&function);
    Offer(std::exchange(outlined_[&function], {}), nullptr, {&function});
    for (uint64_t growth = 0; !candidates_.empty();) {
      Candidate candidate = candidates_.top();
      candidates_.pop();
      const FunctionSymbol* callee = runs_[candidate.runs[0]].function;
      if (candidate.calls_a_byte * kInstructionsACallAndByte < section_.instructions ||
          callee->size > kLargestCallee || growth + callee->size > kMostGrowth ||
          std::ranges::count(candidate.callers, callee) ||
          !can_inline_(function.address, candidate.key)) {
        for (const uint32_t run : candidate.runs) Outline(run);
        continue;
      }
      growth += callee->size;
      InlinedCopy& copy =
          (candidate.caller ? candidate.caller->inlined : result_.inlined)[candidate.key];
      for (const uint32_t run : candidate.runs) Move(runs_[run], candidate.caller, copy);
      candidate.callers.push_back(callee);
      Offer(candidate.runs, &copy, candidate.callers);
    }
  }

  // If its function has been dealt with, it joins the copies that this has already.
  void Outline(uint32_t first) {
    for (std::vector<std::pair<uint32_t, InlinedCopy*>> late = {{first, nullptr}}; !late.empty();) {
      const auto [run, own] = late.back();
      late.pop_back();
      if (!own && !done_.contains(runs_[run].function)) {
        outlined_[runs_[run].function].push_back(run);
        continue;
      }
      auto& copies = own ? own->inlined : result_.inlined;
      for (const uint32_t callee : runs_[run].callees) {
        const auto copy = copies.find({runs_[callee].site, runs_[callee].function->address});
        if (copy != copies.end()) Move(runs_[callee], own, copy->second);
        late.emplace_back(callee, copy != copies.end() ? &copy->second : nullptr);
      }
    }
  }

  void Move(const FunctionRun& run, InlinedCopy* caller, InlinedCopy& copy) {
    copy.counts.ranges.Add(run.ranges);
    copy.counts.branches.Add(run.calls);
    AddTo(copy.entries, Sum(run.entries));
    moved_.ranges.Add(run.ranges);
    moved_.branches.Add(run.calls);
    if (caller) {
      caller->counts.branches = Without(caller->counts.branches, run.entries);
    } else {
      moved_.branches.Add(run.entries);
    }
  }

  const Section& section_;
  const CanInline& can_inline_;
  const std::vector<FunctionRun> runs_;
  std::map<const FunctionSymbol*, Runs> outlined_;
  std::set<const FunctionSymbol*> done_;
  std::priority_queue<Candidate> candidates_;
  Section moved_;
  PreInlined result_;
};

}  // namespace

PreInlined PreInline(const Section& section, const Execution& execution,
                     const CanInline& can_inline) {
  return PreInliner(section, execution, can_inline).Run();
}

}  // namespace etmprof
