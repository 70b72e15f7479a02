#include "report/overview.h"

#include <fmt/core.h>

#include <cmath>

#include "binary/instruction.h"
#include "report/wording.h"

namespace etmprof {
namespace {

constexpr size_t kMostCalls = 100, kMostTargets = 5;

template <class Row>
void KeepLargest(std::vector<Row>& rows, size_t most, auto size) {
  std::ranges::stable_sort(rows, std::greater(), size);
  rows.resize(std::min(rows.size(), most));
}

std::string NameAt(const ExaminedBinary& binary, ElfAddress address) {
  const auto index = binary.graph->IndexAt(address);
  return index ? Demangled(binary.graph->functions[*index].symbol->name)
               : fmt::format("{:#x}", address.value);
}

void AddFunctions(const ExaminedBinary& binary, size_t index, Overview& overview) {
  binary.ForEachFunction([&](const CallGraph::Function* f, uint64_t instructions) {
    overview.functions.push_back(
        f ? Overview::Function{index, f->symbol, Demangled(f->symbol->name), instructions,
                               f->entries, f->bytes_covered}
          : Overview::Function{index, nullptr,
                               binary.execution ? "(no symbol)" : "(binary not read)",
                               instructions});
  });
}

// A call through a register, or a jump through one that leaves its function, as a tail call does.
bool IsIndirectCall(const Execution& execution, std::span<const Execution::Jump> jumps) {
  const ElfAddress from = *jumps[0].from;
  const uint32_t opcode = execution.OpcodeAt(from);
  const Instruction instruction = DecodeA64(opcode, from.value);
  if (instruction.kind != Instruction::Kind::kIndirect || IsA64Return(opcode) ||
      execution.stubs().Contains(from))
    return false;
  return instruction.is_call || std::ranges::any_of(jumps, [&](const Execution::Jump& jump) {
           return jump.to && !execution.symbols().At(*jump.to).empty();
         });
}

void AddIndirectCalls(const ExaminedBinary& binary, size_t index, Overview& overview) {
  const Execution& execution = *binary.execution;
  if (execution.binary().code->machine() != Machine::kAarch64) return;
  std::vector<std::pair<uint64_t, ElfAddress>> sites;
  for (auto rest = execution.JumpsFrom({0}, {UINT64_MAX}); !rest.empty();) {
    const ElfAddress from = *rest[0].from;
    const auto jumps = execution.JumpsFrom(from, from + 1);
    if (IsIndirectCall(execution, jumps)) sites.emplace_back(execution.TakenAt(from), from);
    rest = rest.subspan(jumps.size());
  }
  KeepLargest(sites, kMostCalls, [](const auto& site) { return site.first; });
  for (const auto& [count, from] : sites) {
    Counts<std::string> targets;
    for (const Execution::Jump& jump : execution.JumpsFrom(from, from + 1)) {
      const auto [address, import] = jump.to ? execution.CalleeAt(*jump.to) : Execution::Callee();
      targets.Add(address          ? NameAt(binary, *address)
                  : import.empty() ? "(another binary, or not recorded)"
                                   : Demangled(import),
                  jump.count);
    }
    overview.indirect_calls.push_back(
        {index, from, NameAt(binary, from), count, {targets.begin(), targets.end()}});
    KeepLargest(overview.indirect_calls.back().targets, kMostTargets,
                [](const auto& row) { return row.second; });
  }
}

// `runs` are counts and sizes.
std::vector<Overview::WorkingSet> WorkingSetOf(std::vector<std::pair<uint64_t, uint64_t>> runs) {
  std::ranges::sort(runs, std::greater());
  double total = 0, sum = 0;
  for (const auto& [count, bytes] : runs) total += 1.0 * count * bytes;
  std::vector<double> shares;
  for (int percent = 1; percent < 100; ++percent) shares.push_back(percent / 100.0);
  shares.insert(shares.end(), {0.995, 0.999, 0.9999});
  std::vector<Overview::WorkingSet> curve;
  uint64_t size = 0;
  for (const auto& [count, bytes] : runs) {
    while (curve.size() < shares.size() &&
           sum + 1.0 * count * bytes >= shares[curve.size()] * total) {
      const double share = shares[curve.size()];
      curve.push_back(
          {size + static_cast<uint64_t>(std::ceil((share * total - sum) / count)), share});
    }
    size += bytes;
    sum += 1.0 * count * bytes;
  }
  if (size) curve.push_back({size, 1});
  return curve;
}

}  // namespace

Overview::Overview(std::span<const std::unique_ptr<ExaminedBinary>> examined) {
  std::vector<std::pair<uint64_t, uint64_t>> runs;
  for (const auto& binary : examined) {
    const size_t index = binaries.size();
    Binary& row = binaries.emplace_back(binary.get());
    AddTo(instructions, binary->instructions);
    AddFunctions(*binary, index, *this);
    if (!binary->execution) continue;
    row.code_bytes = binary->execution->binary().code->CodeSize();
    for (const Execution::Run& run : binary->execution->runs()) {
      row.covered_bytes += run.end - run.first;
      runs.emplace_back(run.count, run.end - run.first);
    }
    AddIndirectCalls(*binary, index, *this);
  }
  KeepLargest(functions, SIZE_MAX, &Function::instructions);
  KeepLargest(indirect_calls, kMostCalls, &IndirectCall::count);
  working_set = WorkingSetOf(std::move(runs));
}

uint64_t Overview::BytesFor(double share) const {
  const auto point = std::ranges::lower_bound(working_set, share, {}, &WorkingSet::share);
  return point == working_set.end() ? 0 : point->bytes;
}

}  // namespace etmprof
