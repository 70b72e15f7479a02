#include "report/overview.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "report/wording.h"

namespace etmprof {
namespace {

constexpr size_t kMostCalls = 100, kMostTargets = 5;

template <class Row>
void KeepLargest(std::vector<Row>& rows, size_t most, auto size) {
  std::ranges::stable_sort(rows, std::greater(), size);
  rows.resize(std::min(rows.size(), most));
}

void AddFunctions(const ExaminedBinary& binary, size_t index, Overview& overview) {
  binary.ForEachFunction([&](const CallGraph::Function* f, uint64_t instructions) {
    if (!f) {
      overview.functions.push_back(
          {index, nullptr, binary.execution ? "(no symbol)" : "(binary not read)", instructions});
      return;
    }
    const uint64_t loops = std::min(f->entries, LoopsToEntry(*binary.execution, *f->symbol));
    overview.functions.push_back({index, f->symbol, Demangled(f->symbol->name), instructions,
                                  f->entries - loops, f->bytes_covered});
  });
}

std::string NameOrAddress(const Overview& overview, std::optional<size_t> function,
                          ElfAddress address) {
  return function && overview.functions[*function].symbol ? overview.functions[*function].name
                                                          : fmt::format("{:#x}", address.value);
}

std::vector<Overview::IndirectCall> HottestIndirectCalls(const Overview& overview) {
  std::map<std::pair<size_t, ElfAddress>, Counts<std::string>> targets;
  for (const CallSite& site : overview.call_sites) {
    if (!site.is_indirect) continue;
    targets[{site.caller, site.address}].Add(
        site.target           ? NameOrAddress(overview, site.callee, *site.target)
        : site.import.empty() ? std::string(Overview::kElsewhere)
                              : Demangled(site.import),
        site.count);
  }
  std::vector<Overview::IndirectCall> calls;
  for (const auto& [place, counts] : targets) {
    const auto [caller, address] = place;
    calls.push_back({overview.functions[caller].binary, address,
                     NameOrAddress(overview, caller, address), Sum(counts)});
    for (const auto& [name, count] : counts) calls.back().targets.push_back({name, count});
    KeepLargest(calls.back().targets, kMostTargets, &Overview::Target::count);
  }
  KeepLargest(calls, kMostCalls, &Overview::IndirectCall::count);
  return calls;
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
  }
  KeepLargest(functions, SIZE_MAX, &Function::instructions);
  call_sites = CallSitesOf(*this);
  indirect_calls = HottestIndirectCalls(*this);
  working_set = WorkingSetOf(std::move(runs));
}

uint64_t Overview::BytesFor(double share) const {
  const auto point = std::ranges::lower_bound(working_set, share, {}, &WorkingSet::share);
  return point == working_set.end() ? 0 : point->bytes;
}

}  // namespace etmprof
