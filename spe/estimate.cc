#include "spe/estimate.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>

#include "binary/instruction.h"
#include "spe/flow_fit.h"

namespace etmprof {

// A sample is one branch and where it led. Between branches the code runs straight, so all that
// arrives in a stretch leaves by the branch at its end, and a call returns as often as it is made.
// This writes those rules down as balances of flow, for the branches that were sampled and for
// those that can be reached from them in a few steps.
namespace {

using enum Instruction::Kind;
using Balance = FlowFit::Balance;

class Estimator {
 public:
  Estimator(Section& section, const Code& code)
      : section_(section), code_(code), interval_(section.MeanInterval()) {}

  void Run() {
    for (const auto& [branch, count] : section_.sampled) AddSample(branch, count);
    // Exits are added in the order of their distance from a sample.
    for (Balance balance = 1; balance < exits_.size(); ++balance) {
      if (exits_[balance].distance <= kFarthest) AddUnsampledWays(balance);
    }
    Store(fit_.Solve());
  }

 private:
  // In branches, from one that has a sample.
  static constexpr int kFarthest = 8;
  // An indirect branch can go where no sample shows. Other leaks are rarer.
  static constexpr double kIndirectLeak = 1, kOtherLeak = 6;
  // A return is a sample of both the function that it leaves and the call that it ends.
  static constexpr double kWeightOfReturn = 0.7;

  // The branch that ends a stretch. Its balance is of the flow into and out of that stretch.
  struct Exit {
    uint64_t address = 0;
    Instruction instruction;
    bool is_return = false;
    int distance = INT32_MAX;
    Balance call = FlowFit::kNone;  // For a call: the balance of its calls and returns.
  };
  // What a flow stands for. A return's end in the caller is apart from its end in the callee.
  struct Way {
    enum Kind { kTaken, kNotTaken, kLeaves, kComesBack } kind;
    uint64_t from, to;

    bool operator==(const Way&) const = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const Way& way) {
      return Hash::combine(std::move(hash), way.kind, way.from, way.to);
    }
  };

  uint32_t OpcodeAt(uint64_t address) const {
    const Bytes bytes = Branch::IsAddress(address) ? code_.From(address) : Bytes();
    return bytes.size() >= 4 ? LoadUnaligned<uint32_t>(bytes.data()) : 0;
  }
  Instruction InstructionAt(uint64_t address) const {
    Instruction instruction = DecodeA64(OpcodeAt(address), address);
    if (instruction.kind == kDirect)
      instruction.target = code_.After(address, instruction.target - address);
    return instruction;
  }

  Balance NewBalance(double leak_cost, Exit exit) {
    exits_.push_back(exit);
    return fit_.AddBalance(leak_cost);
  }

  // Of the stretch that the address is in. None outside the code.
  Balance BalanceAt(uint64_t address, int distance) {
    if (!Branch::IsAddress(address)) return FlowFit::kNone;
    auto known = balances_.find(address);
    if (known == balances_.end()) {
      uint64_t last = address;
      for (; OpcodeAt(last) && !balances_.contains(last); last += 4) {
        if (MayMakeAtom(OpcodeAt(last)) && InstructionAt(last).kind >= kDirect) break;
      }
      const Balance balance = !OpcodeAt(last)            ? FlowFit::kNone
                              : balances_.contains(last) ? balances_[last]
                                                         : AddExit(last);
      known = balances_.insert_or_assign(address, balance).first;
    }
    Exit& exit = exits_[known->second];
    exit.distance = std::min(exit.distance, distance);
    return known->second;
  }

  Balance AddExit(uint64_t address) {
    Exit exit{address, InstructionAt(address), IsA64Return(OpcodeAt(address))};
    const bool is_open =
        exit.instruction.kind != kDirect && !exit.is_return && !exit.instruction.is_call;
    if (exit.instruction.is_call) exit.call = NewBalance(kOtherLeak, {});
    return balances_[address] = NewBalance(is_open ? kIndirectLeak : kOtherLeak, exit);
  }

  FlowFit::Flow& FlowOf(Way way, int distance) {
    const auto [entry, is_new] = numbers_.try_emplace(way, ways_.size());
    const size_t number = entry->second;
    if (!is_new) return fit_.flows[number];
    const Balance from = BalanceAt(way.from, distance), call = exits_[from].call;
    const Balance to = BalanceAt(way.to, distance ? distance + 1 : 0);
    ways_.push_back(way);
    switch (way.kind) {
      case Way::kLeaves:
        return fit_.flows.emplace_back(from, to, FlowFit::kNone, 0, kWeightOfReturn);
      case Way::kComesBack:
        return fit_.flows.emplace_back(call, to, FlowFit::kNone, 0, kWeightOfReturn);
      default: return fit_.flows.emplace_back(from, to, call);
    }
  }

  bool Fits(const SampledBranch& branch) const {
    const Instruction instruction = InstructionAt(branch.from);
    if (!branch.is_taken) return instruction.is_conditional;
    return instruction.kind == kDirect
               ? !Branch::IsAddress(branch.to) || branch.to == instruction.target
               : instruction.kind > kDirect;
  }

  void AddSample(const SampledBranch& branch, uint64_t count) {
    const double samples = static_cast<double>(count) / interval_;
    const bool is_own = Branch::IsAddress(branch.from);
    if (is_own && !Fits(branch)) {
      constexpr uint32_t kNop = 0xd503201f;
      constexpr uint32_t kExceptionMask = 0xff000000, kException = 0xd4000000;  // Such as SVC.
      if ((OpcodeAt(branch.from) & kExceptionMask) == kException) return;
      if (section_.label.role != Role::kUser &&
          (OpcodeAt(branch.from) == kNop || InstructionAt(branch.from).kind == kDirect)) {
        // Linux has patched it, as for a static key. Only where it led is of use.
        FlowOf({Way::kTaken, Branch::kOutside, branch.to}, 0).samples += samples;
        return;
      }
      section_.losses.Add(Loss::kMismatch, count);
      section_.mismatches.Add(branch.from, count);
      section_.fitting_paths -= std::min(section_.fitting_paths, count);
      return;
    }
    const bool may_return = !is_own || IsA64Return(OpcodeAt(branch.from));
    if (may_return && Branch::IsAddress(branch.to) && InstructionAt(branch.to - 4).is_call) {
      FlowOf({Way::kComesBack, branch.to - 4, branch.to}, 0).samples += samples;
      if (is_own) FlowOf({Way::kLeaves, branch.from, Branch::kOutside}, 0).samples += samples;
      returns_[branch.to].emplace_back(branch.from, samples);
    } else if (is_own && may_return && !Branch::IsAddress(branch.to)) {
      FlowOf({Way::kLeaves, branch.from, Branch::kOutside}, 0).samples += samples;
    } else {
      FlowFit::Flow& flow =
          FlowOf({branch.is_taken ? Way::kTaken : Way::kNotTaken, branch.from, branch.to}, 0);
      flow.samples += samples;
      if (!is_own || InstructionAt(branch.from).kind != kDirect)
        fit_.leak_costs[flow.to] = kIndirectLeak;
    }
  }

  void AddUnsampledWays(Balance balance) {
    const auto [address, instruction, is_return, own_distance, call] = exits_[balance];
    const int distance = std::max(own_distance, 1);
    const bool leaves = numbers_.contains({Way::kTaken, address, Branch::kOutside});
    if (instruction.kind == kDirect && !leaves) {
      FlowOf({Way::kTaken, address,
              OpcodeAt(instruction.target) ? instruction.target : Branch::kOutside},
             distance);
    }
    if (instruction.is_conditional) FlowOf({Way::kNotTaken, address, address + 4}, distance);
    if (is_return) FlowOf({Way::kLeaves, address, Branch::kOutside}, distance);
    if (!instruction.is_call) return;
    FlowOf({Way::kComesBack, address, address + 4}, distance);
    if (instruction.kind != kDirect) FlowOf({Way::kTaken, address, Branch::kUnknown}, distance);
  }

  uint64_t Executions(double samples) const {
    constexpr double kMost = 0x1p63;
    return static_cast<uint64_t>(std::round(std::min(samples * interval_, kMost)));
  }

  void Store(const std::vector<double>& fitted) {
    constexpr double kNegligible = 0.01;  // Samples.
    std::map<uint64_t, double> returned;  // By each return instruction, to calls that are known.
    for (size_t i = 0; i < ways_.size(); ++i) {
      const auto [kind, from, to] = ways_[i];
      const uint64_t count = Executions(fitted[i]);
      if (!count || (fitted[i] < kNegligible && !fit_.flows[i].samples)) continue;
      if (const Balance balance = fit_.flows[i].to) {
        const Range range{to, exits_[balance].address};
        section_.ranges.Add(range, count);
        AddTo(section_.instructions, Times(SizeOf(range), count));
      }
      if (kind == Way::kTaken) section_.branches.Add({from, to}, count);
      if (kind != Way::kComesBack) continue;
      // The returns to a call are shared out as its samples were.
      for (const auto& [source, samples] : returns_[to]) {
        const double share = fitted[i] * samples / fit_.flows[i].samples;
        if (Executions(share)) section_.branches.Add({source, to}, Executions(share));
        returned[source] += share;
      }
    }
    for (size_t i = 0; i < ways_.size(); ++i) {
      if (ways_[i].kind != Way::kLeaves) continue;
      if (const double rest = fitted[i] - returned[ways_[i].from];
          rest > kNegligible && Executions(rest))
        section_.branches.Add({ways_[i].from, Branch::kUnknown}, Executions(rest));
    }
  }

  Section& section_;
  const Code& code_;
  const double interval_;
  FlowFit fit_;
  std::vector<Exit> exits_ = {{}};                   // By balance.
  absl::flat_hash_map<uint64_t, Balance> balances_;  // By any address that was asked for.
  std::vector<Way> ways_;                            // By flow.
  absl::flat_hash_map<Way, size_t> numbers_;
  // By target: the sources, with their samples.
  absl::flat_hash_map<uint64_t, std::vector<std::pair<uint64_t, double>>> returns_;
};

}  // namespace

void EstimateCounts(Section& section, const Code& code) { Estimator(section, code).Run(); }

}  // namespace etmprof
