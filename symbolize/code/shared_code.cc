#include "symbolize/code/shared_code.h"

#include <algorithm>

namespace etmprof {

namespace {

using Jump = Execution::Jump;

// GCC puts a function's thunks at its end, with no symbols: `mov x16, xN`, and then `br x16`.
bool IsUnnamedThunk(ElfAddress address, const Execution& execution) {
  return (execution.OpcodeAt(address) & 0xffe0ffff) == 0xaa0003f0 &&
         execution.OpcodeAt(address + 4) == 0xd61f0200;
}

std::optional<ElfAddress> EndOfSharedCode(const Jump& jump, const Execution& execution) {
  const auto symbols = execution.symbols().At(*jump.to);
  if (symbols.empty()) {
    const bool is_thunk =
        IsUnnamedThunk(*jump.to, execution) && execution.InstructionAt(*jump.from).is_call;
    return is_thunk ? std::optional(*jump.to + 8) : std::nullopt;
  }
  if (symbols[0].Parsed().kind != FunctionName::Kind::kShared) return std::nullopt;
  return execution.symbols().EndOf(symbols[0]);
}

// The trace does not tie a shared branch's targets to its callers, but each callee returns to its
// own.
uint64_t ReturnsTo(ElfAddress site, const Jump& call, const Execution& execution) {
  const auto callee =
      call.to ? execution.symbols().At(*call.to) : std::span<const FunctionSymbol>();
  if (callee.empty()) return 0;
  uint64_t returns = 0;
  for (const Jump& jump : execution.JumpsFrom(callee[0].address, callee[0].end())) {
    if (jump.to == site + execution.InstructionSize(site)) AddTo(returns, jump.count);
  }
  return returns;
}

}  // namespace

SharedCode::SharedCode(const Execution& execution) {
  const bool has_names = std::ranges::any_of(execution.symbols().functions(), [](const auto& f) {
    return FunctionName::IsShared(f.name);
  });
  for (const Jump& jump : execution.jumps()) {
    if (!jump.from || !jump.to || !(has_names || IsUnnamedThunk(*jump.to, execution))) continue;
    const auto end = EndOfSharedCode(jump, execution);
    if (end) pieces_.try_emplace(*jump.to, Piece{*end}).first->second.arrivals.push_back(&jump);
  }
  for (const auto& [first, piece] : pieces_) AddCalls(first, piece, execution);
  std::ranges::stable_sort(calls_, {}, [](const Call& call) { return call.jump.from; });
}

void SharedCode::AddCalls(ElfAddress first, const Piece& piece, const Execution& execution) {
  for (auto rest = execution.JumpsFrom(first, piece.end); !rest.empty();) {
    const ElfAddress branch = *rest[0].from;
    const auto targets = execution.JumpsFrom(branch, branch + 1);
    rest = rest.subspan(targets.size());
    if (IsA64Return(execution.OpcodeAt(branch))) continue;
    const bool is_indirect = execution.InstructionAt(branch).kind == Instruction::Kind::kIndirect;

    // First what the returns prove. The rest is divided in proportion.
    std::vector<std::vector<uint64_t>> counts(piece.arrivals.size(),
                                              std::vector<uint64_t>(targets.size()));
    std::vector<uint64_t> callers_left, targets_left;
    for (const Jump* arrival : piece.arrivals) callers_left.push_back(arrival->count);
    for (const Jump& target : targets) targets_left.push_back(target.count);
    for (size_t caller = 0; caller < counts.size() && is_indirect; ++caller) {
      for (size_t target = 0; target < targets.size(); ++target) {
        const uint64_t count = counts[caller][target] =
            std::min({ReturnsTo(*piece.arrivals[caller]->from, targets[target], execution),
                      callers_left[caller], targets_left[target]});
        callers_left[caller] -= count;
        targets_left[target] -= count;
      }
    }
    uint64_t all_left = 0;
    for (const uint64_t left : callers_left) AddTo(all_left, left);
    for (size_t caller = 0; caller < counts.size(); ++caller) {
      for (size_t target = 0; target < targets.size(); ++target) {
        uint64_t count = counts[caller][target];
        if (all_left) count += __uint128_t{callers_left[caller]} * targets_left[target] / all_left;
        if (count)
          calls_.push_back(
              {{piece.arrivals[caller]->from, targets[target].to, count}, is_indirect});
      }
    }
  }
}

std::span<const SharedCode::Call> SharedCode::CallsFrom(ElfAddress first, ElfAddress end) const {
  const auto at = [&](ElfAddress address) {
    return std::ranges::lower_bound(calls_, address, {},
                                    [](const Call& call) { return *call.jump.from; });
  };
  return {at(first), at(end)};
}

bool SharedCode::Contains(ElfAddress address) const {
  const auto after = pieces_.upper_bound(address);
  return after != pieces_.begin() && address < std::prev(after)->second.end;
}

}  // namespace etmprof
