#include "report/sampling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "io/printable.h"
#include "report/wording.h"

namespace etmprof {

namespace {

constexpr int kSeveralSamples = 10;

std::string FunctionAt(const Execution& execution, ElfAddress address) {
  const FunctionSymbol* symbol = execution.symbols().AtOrBefore(address);
  return symbol && address < execution.symbols().EndOf(*symbol) ? Demangled(symbol->name)
                                                                : "(no symbol)";
}

}  // namespace

Sampling::Sampling(std::span<const std::unique_ptr<ExaminedBinary>> binaries) {
  for (size_t index = 0; index < binaries.size(); ++index) {
    const ExaminedBinary& binary = *binaries[index];
    const Section& section = binary.section;
    const double interval = section.MeanInterval();
    std::map<uint64_t, Mispredicted> branches;
    for (const auto& [sampled, count] : section.sampled) {
      if (!Branch::IsAddress(sampled.from)) continue;
      AddTo(branches[sampled.from].executions, count);
      if (sampled.is_mispredicted) AddTo(branches[sampled.from].mispredictions, count);
    }
    double all = 0, at_busy_branches = 0;
    for (auto& [offset, branch] : branches) {
      const double own = branch.executions / interval;
      all += own;
      if (own >= kSeveralSamples - 0.5) at_busy_branches += own;
      const auto address = binary.execution && branch.mispredictions
                               ? binary.execution->binary().code->AddressOf({offset})
                               : std::nullopt;
      if (address)
        mispredicted.push_back({index, *address, FunctionAt(*binary.execution, *address),
                                branch.mispredictions, branch.executions});
    }
    // One that was not found has lost its rows.
    const uint64_t own_samples = branches.empty() ? section.samples : std::llround(all);
    AddTo(samples, own_samples);
    if (own_samples <= busiest_samples) continue;
    busiest = binary.FileName();
    busiest_samples = own_samples;
    well_sampled = all ? std::optional(at_busy_branches / all) : std::nullopt;
  }
  std::ranges::stable_sort(mispredicted, std::greater(), &Mispredicted::mispredictions);
  mispredicted.resize(std::min<size_t>(mispredicted.size(), 100));
}

// docs/performance.md says what that comes to on real programs.
bool Sampling::IsEnough() const { return busiest_samples >= 10'000 && well_sampled >= 0.9; }

std::string Sampling::Verdict() const {
  const std::string counts = fmt::format("{}, {} of them in {}.", Quantity(samples, "samples"),
                                         Grouped(busiest_samples), Printable(busiest));
  if (!well_sampled) return counts + " Add it with --symdir, to see whether that is enough.";
  return fmt::format(
      "{} Of those, {:.0f}% are at branches that have {} or more: {}", counts,
      std::floor(100 * *well_sampled), kSeveralSamples,
      IsEnough() ? "enough for a compiler."
                 : "too few for a good profile. Record for longer, or merge more recordings.");
}

Json Sampling::ToJson() const {
  return {{"samples", samples},
          {"well_sampled", OrNull(well_sampled)},
          {"is_enough", IsEnough()},
          {"verdict", Verdict()},
          {"mispredicted", Each(mispredicted, [](const Mispredicted& branch) -> Json {
             return {{"binary", branch.binary},
                     {"address", branch.address.value},
                     {"address_hex", Hex(branch.address.value)},
                     {"function", branch.function},
                     {"mispredictions", branch.mispredictions},
                     {"executions", branch.executions}};
           })}};
}

}  // namespace etmprof
