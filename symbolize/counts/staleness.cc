#include "symbolize/counts/staleness.h"

#include <llvm/Support/MD5.h>

#include <algorithm>

#include "io/error.h"

namespace etmprof {
namespace {

using Verdicts = std::map<std::string, Verdict>;

void SpellOutHashedNames(SourceProfile& profile, std::span<const FunctionShapes> builds) {
  if (!std::isdigit(profile.functions.begin()->first[0])) return;
  std::map<std::string, std::string> names;
  for (const FunctionShapes& build : builds) {
    for (const auto& entry : build) names[std::to_string(llvm::MD5Hash(entry.first))] = entry.first;
  }
  profile.Rename(names);
}

// Each function gets the best verdict that any binary gives it.
Verdicts Judge(const FunctionShapes& profiled, std::span<const FunctionShapes> builds) {
  Verdicts verdicts;
  for (const auto& entry : profiled) verdicts[entry.first] = Verdict::kGone;
  for (const FunctionShapes& build : builds) {
    const auto renamed = MatchUniqueNames(profiled, build);
    for (const auto& [name, shape] : profiled) {
      const bool is_renamed = renamed.contains(name);
      const auto found = build.find(is_renamed ? renamed.at(name) : name);
      if (found == build.end()) continue;
      const Verdict verdict = shape.checksum && !found->second.checksum ? Verdict::kNoProbes
                              : is_renamed                              ? Verdict::kOtherPath
                              : shape.IsSameAs(found->second)           ? Verdict::kApplies
                                                                        : Verdict::kEdited;
      verdicts[name] = std::min(verdicts[name], verdict);
    }
  }
  return verdicts;
}

void AddStaleWeight(const std::string& name, const FunctionProfile& function,
                    const Verdicts& verdicts, std::map<std::string, double>& weights) {
  if (verdicts.at(name) != Verdict::kApplies) {
    weights[name] += static_cast<double>(function.total);
    return;
  }
  for (const auto& [site, callee] : function.inlined)
    AddStaleWeight(site.second, callee, verdicts, weights);
}

}  // namespace

double Staleness::ShareOf(Verdict verdict) const {
  double stale = 0, chosen = 0;
  for (const Function& function : functions) {
    stale += function.share;
    if (function.verdict == verdict) chosen += function.share;
  }
  return verdict == Verdict::kApplies ? std::max(0.0, 1 - stale) : chosen;
}

Staleness MeasureStaleness(SourceProfile profile, std::span<const FunctionShapes> builds) {
  const double total = profile.Total();
  if (total == 0) throw Error("has no counts. Write it again with `etmprof profile`");
  SpellOutHashedNames(profile, builds);

  const Verdicts verdicts = Judge(ShapesIn(profile), builds);
  std::map<std::string, double> weights;
  for (const auto& [name, function] : profile.functions)
    AddStaleWeight(name, function, verdicts, weights);

  Staleness staleness;
  for (const auto& [name, weight] : weights) {
    if (weight > 0) staleness.functions.push_back({name, verdicts.at(name), weight / total});
  }
  std::ranges::stable_sort(staleness.functions, std::greater(), &Staleness::Function::share);
  return staleness;
}

}  // namespace etmprof
