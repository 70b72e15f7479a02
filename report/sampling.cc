#include "report/sampling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "report/wording.h"

namespace etmprof {

namespace {

constexpr int kSeveralSamples = 10;

}  // namespace

Sampling::Sampling(std::span<const std::unique_ptr<ExaminedBinary>> binaries) {
  double all = 0;
  for (size_t index = 0; index < binaries.size(); ++index) {
    const ExaminedBinary& binary = *binaries[index];
    const Section& section = binary.section;
    if (!binary.execution || section.sampled.empty()) continue;
    const double interval = 1.0 * Sum(section.sampled) / std::max<uint64_t>(section.samples, 1);
    std::map<ElfAddress, Mispredicted> branches;
    for (const auto& [sampled, count] : section.sampled) {
      const auto address = binary.execution->binary().code->AddressOf({sampled.from});
      if (!address) continue;
      Mispredicted& branch = branches.try_emplace(*address, index, *address).first->second;
      AddTo(branch.executions, count);
      if (sampled.is_mispredicted) AddTo(branch.mispredictions, count);
    }
    for (auto& [address, branch] : branches) {
      const double own = branch.executions / interval;
      all += own;
      if (own >= kSeveralSamples - 0.5) well_sampled += own;
      if (!branch.mispredictions) continue;
      const FunctionSymbol* symbol = binary.execution->symbols().AtOrBefore(address);
      branch.function = symbol && address < binary.execution->symbols().EndOf(*symbol)
                            ? Demangled(symbol->name)
                            : "(no symbol)";
      mispredicted.push_back(std::move(branch));
    }
  }
  samples = std::llround(all);
  if (all) well_sampled /= all;
  std::ranges::stable_sort(mispredicted, std::greater(), &Mispredicted::mispredictions);
  mispredicted.resize(std::min<size_t>(mispredicted.size(), 100));
}

// docs/spe.md says what that comes to on real programs.
bool Sampling::IsEnough() const { return well_sampled >= 0.95; }

std::string Sampling::Verdict() const {
  return fmt::format(
      "{}, {:.0f}% of them at branches that have {} or more. {}", Quantity(samples, "samples"),
      std::floor(100 * well_sampled), kSeveralSamples,
      IsEnough()
          ? "That is enough for a compiler."
          : "That is too few for a good profile: record for longer, or merge more recordings.");
}

Json Sampling::ToJson() const {
  return {{"samples", samples},
          {"well_sampled", well_sampled},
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
