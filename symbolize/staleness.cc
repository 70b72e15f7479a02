#include "symbolize/staleness.h"

#include <llvm/ProfileData/SampleProfReader.h>

#include "io/error.h"
#include "symbolize/debug_info.h"
#include "symbolize/llvm_profile_file.h"
#include "symbolize/probes.h"

namespace etmprof {
namespace {

namespace sample = llvm::sampleprof;

// Names are compared by their MD5 hashes, since a profile may have only those.
std::set<uint64_t> FunctionsOf(std::span<const Build> builds) {
  std::set<uint64_t> hashes;
  for (const auto& [binary, files] : builds) {
    for (const uint64_t hash : FunctionsWithProbes(*binary)) hashes.insert(hash);
    const Symbols symbols(*binary);
    DebugInfo debug_info(files, symbols);
    for (const FunctionSymbol& symbol : symbols.functions()) {
      hashes.insert(llvm::MD5Hash(symbol.SourceName()));
      const DebugFunction* function = debug_info.FunctionAt(symbol.address);
      if (!function) continue;
      for (const DebugFunction::Scope& scope : function->scopes)
        hashes.insert(llvm::MD5Hash(scope.name));
    }
  }
  return hashes;
}

void Weigh(const sample::FunctionSamples& function, std::map<sample::FunctionId, double>& weights) {
  for (const auto& line : function.getBodySamples())
    weights[function.getFunction()] += line.second.getSamples();
  for (const auto& site : function.getCallsiteSamples()) {
    for (const auto& inlined : site.second) Weigh(inlined.second, weights);
  }
}

Staleness Measure(sample::SampleProfileReader& reader, std::span<const Build> builds) {
  std::map<sample::FunctionId, double> weights;
  for (const auto& entry : reader.getProfiles()) Weigh(entry.second, weights);
  double total = 0, matching = 0;
  for (const auto& entry : weights) total += entry.second;
  if (total == 0) throw Error("has no counts. Write it again with `etmprof profile`");

  const std::set<uint64_t> present = FunctionsOf(builds);
  Staleness staleness;
  for (const auto& [function, weight] : weights) {
    if (present.contains(function.getHashCode())) {
      matching += weight;
    } else if (weight > 0) {
      staleness.gone.emplace_back(function.str(), weight / total);
    }
  }
  staleness.matching_share = matching / total;
  std::ranges::stable_sort(staleness.gone, std::greater(),
                           [](const auto& row) { return row.second; });
  return staleness;
}

}  // namespace

Staleness MeasureStaleness(Bytes profile, std::span<const Build> builds) {
  Staleness staleness;
  ReadLlvmProfile(profile, [&](auto& reader) { staleness = Measure(reader, builds); });
  return staleness;
}

}  // namespace etmprof
