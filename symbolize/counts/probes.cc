#include "symbolize/counts/probes.h"

#include <llvm/MC/MCPseudoProbe.h>
#include <llvm/Support/MD5.h>

#include "io/error.h"
#include "io/printable.h"
#include "symbolize/counts/probe_placement.h"

namespace etmprof {
namespace {

using Decoder = llvm::MCPseudoProbeDecoder;
using Probe = llvm::MCDecodedPseudoProbe;

void SetChecksums(const std::string& name, FunctionProfile& function, const Decoder& decoder) {
  const auto& descriptions = decoder.getGUID2FuncDescMap();
  if (descriptions.find(llvm::MD5Hash(name)) != descriptions.end())
    function.checksum = decoder.getFuncDescForGUID(llvm::MD5Hash(name))->FuncHash;
  for (auto& [site, callee] : function.inlined) SetChecksums(site.second, callee, decoder);
}

// A count of 0 would tell the compiler that the probe is cold. True if nothing is left.
bool DropCallsWithoutTarget(FunctionProfile& function) {
  std::erase_if(function.lines,
                [](const auto& entry) { return entry.second.call_targets.empty(); });
  for (auto entry = function.inlined.begin(); entry != function.inlined.end();)
    entry =
        DropCallsWithoutTarget(entry->second) ? function.inlined.erase(entry) : std::next(entry);
  return function.lines.empty() && function.inlined.empty();
}

// Code that clang moved into a function of its own making may name that, which has no description.
bool IsDescribed(const Probe& probe, const Decoder& decoder) {
  const auto& descriptions = decoder.getGUID2FuncDescMap();
  for (const auto* node = probe.getInlineTreeNode();;
       node = static_cast<const llvm::MCDecodedPseudoProbeInlineTree*>(node->Parent)) {
    if (descriptions.find(node->Guid) == descriptions.end()) return false;
    if (!node->hasInlineSite()) return true;
  }
}

void CountProbe(const Probe& probe, uint64_t count, const Decoder& decoder,
                SourceProfile& profile) {
  if (!IsDescribed(probe, decoder)) return;
  llvm::SmallVector<llvm::MCPseudoProbeFrameLocation> frames;  // Outermost first.
  decoder.getInlineContextForProbe(&probe, frames, true);
  FunctionProfile* function = &profile.functions[Printable(frames[0].first)];
  AddTo(function->total, count);
  for (size_t i = 1; i < frames.size(); ++i) {
    function = &function->inlined[{{frames[i - 1].second, 0}, Printable(frames[i].first)}];
    AddTo(function->total, count);
  }
  AddTo(function->lines[Location(probe.getIndex(), probe.getDiscriminator())].count, count);
  if (probe.isEntry()) AddTo(function->head, count);
}

}  // namespace

std::map<std::string, uint64_t> ProbeChecksums(const ElfFile& file) {
  const auto descriptions = file.FindSection(".pseudo_probe_desc");
  if (!descriptions) return {};
  Decoder decoder;
  decoder.buildGUID2FuncDescMap(descriptions->bytes.data(), descriptions->bytes.size());
  std::map<std::string, uint64_t> checksums;
  for (const auto& entry : decoder.getGUID2FuncDescMap())
    checksums.emplace(entry.FuncName, entry.FuncHash);
  return checksums;
}

double ShareWithProbes(const Execution& execution) {
  const ElfFile& file = execution.binary().fullest();
  if (!file.FindSection(".pseudo_probe") || !file.FindSection(".pseudo_probe_desc")) return 0;
  Decoder decoder;
  double all = 0, probed = 0;
  for (const Execution::Run& run : execution.runs()) {
    if (!execution.stubs().Contains(run.first))
      all += static_cast<double>(run.count) * (run.end - run.first);
  }
  ElfAddress counted;  // Folded functions are in one place.
  for (const ProbedFunction& function : PlaceProbes(execution, decoder)) {
    if (function.end > std::exchange(counted, function.end))
      probed += execution.BytesExecuted(function.first, function.end);
  }
  return all ? probed / all : 0;
}

struct ProbeCounter::Probes {
  Decoder decoder;
  std::vector<ProbedFunction> functions;
};

ProbeCounter::ProbeCounter(const Execution& execution) : probes_(std::make_unique<Probes>()) {
  probes_->functions = PlaceProbes(execution, probes_->decoder);
}

ProbeCounter::~ProbeCounter() = default;

void ProbeCounter::Count(const Execution& part, SourceProfile& profile) const {
  const auto& [decoder, functions] = *probes_;
  for (const auto& [name, calls] : std::exchange(profile.namesakes, {}))
    profile.functions[name].Add(calls);
  for (auto entry = profile.functions.begin(); entry != profile.functions.end();)
    entry =
        DropCallsWithoutTarget(entry->second) ? profile.functions.erase(entry) : std::next(entry);
  if (part.runs().empty()) return;
  for (auto function =
           std::ranges::upper_bound(functions, part.runs().front().first, {}, &ProbedFunction::end);
       function != functions.end() && function->first < part.runs().back().end; ++function) {
    if (part.RunsIn(function->first, function->end).empty()) continue;
    for (const auto& [probe, address] : function->probes)
      CountProbe(*probe, part.CountAt(address), decoder, profile);
  }
  for (auto& [name, function] : profile.functions) SetChecksums(name, function, decoder);
  // Code that was built without probes can take nothing from this profile.
  std::erase_if(profile.functions, [](const auto& entry) { return !entry.second.checksum; });
}

}  // namespace etmprof
