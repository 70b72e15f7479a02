#include "profile/execution.h"

namespace etmprof {
namespace {

uint64_t InstructionSize(const ElfFile& file, const Code& code, const Symbols& symbols,
                         ElfAddress address) {
  const FunctionSymbol* function =
      file.machine() == Machine::kArm ? symbols.AtOrBefore(address) : nullptr;
  if (!function || !function->is_thumb) return 4;
  const Bytes bytes = code.From(address.value);
  return bytes.size() >= 2 && LoadUnaligned<uint16_t>(bytes.data()) >= 0xe800 ? 4 : 2;
}

}  // namespace

Execution ExecutionOf(const Section& section, const ElfFile& code, const Symbols& symbols) {
  const Code bytes = code.CodeByAddress();
  std::vector<std::pair<ElfAddress, __int128_t>> steps;
  for (const auto& [range, count] : section.ranges) {
    const auto first = code.AddressOf({range.first}), last = code.AddressOf({range.last});
    if (!first || !last || *last < *first) continue;
    steps.emplace_back(*first, count);
    steps.emplace_back(*last + InstructionSize(code, bytes, symbols, *last), -__int128_t{count});
  }
  std::ranges::sort(steps);

  Execution execution;
  __int128_t level = 0;
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    level += steps[i].second;
    if (level <= 0 || steps[i].first == steps[i + 1].first) continue;
    execution.runs.push_back({steps[i].first, steps[i + 1].first, Saturated(level)});
  }
  for (const auto& [branch, count] : section.branches) {
    execution.jumps.push_back({code.AddressOf({branch.from}), code.AddressOf({branch.to}), count});
  }
  return execution;
}

}  // namespace etmprof
