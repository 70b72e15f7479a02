#include "symbolize/counts/probes.h"

#include <llvm/MC/MCPseudoProbe.h>
#include <llvm/Support/MD5.h>

#include "io/error.h"
#include "io/printable.h"
#include "symbolize/code/call_graph.h"

namespace etmprof {
namespace {

using Decoder = llvm::MCPseudoProbeDecoder;
using Probe = llvm::MCDecodedPseudoProbe;

void Decode(const Execution& execution, Decoder& decoder) {
  const ElfFile& file = execution.binary().fullest();
  const Bytes descriptions = file.FindSection(".pseudo_probe_desc")->bytes,
              probes = file.FindSection(".pseudo_probe")->bytes;
  Decoder::Uint64Map starts;
  for (const FunctionSymbol& symbol : execution.symbols().functions())
    starts[llvm::MD5Hash(symbol.name)] = symbol.address.value;
  if (!decoder.buildGUID2FuncDescMap(descriptions.data(), descriptions.size()) ||
      !decoder.buildAddress2ProbeMap(probes.data(), probes.size(), {}, starts)) {
    throw Error("has damaged pseudo-probes in {}. Copy it again", file.path());
  }
}

std::vector<const Probe*> ProbesOf(const Decoder& decoder) {
  std::vector<const Probe*> probes;
  for (const auto& entry : decoder.getAddress2ProbesMap()) {
#if LLVM_VERSION_MAJOR >= 20
    probes.push_back(&entry.get());
#else
    for (const Probe& probe : entry.second) probes.push_back(&probe);
#endif
  }
  return probes;
}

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

void CountProbe(const Probe& probe, uint64_t count, const Decoder& decoder,
                SourceProfile& profile) {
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
  for (const auto& entry : decoder.getGUID2FuncDescMap()) {
#if LLVM_VERSION_MAJOR >= 20
    checksums.emplace(entry.FuncName, entry.FuncHash);
#else
    checksums.emplace(entry.second.FuncName, entry.second.FuncHash);
#endif
  }
  return checksums;
}

double ShareWithProbes(const Execution& execution) {
  const ElfFile& file = execution.binary().fullest();
  if (!file.FindSection(".pseudo_probe") || !file.FindSection(".pseudo_probe_desc")) return 0;
  Decoder decoder;
  Decode(execution, decoder);
  const CallGraph graph(execution);
  std::vector<bool> has_probes(graph.functions.size());
  for (const Probe* probe : ProbesOf(decoder)) {
    if (const auto index = graph.IndexAt({probe->getAddress()})) has_probes[*index] = true;
  }
  double all = 0, probed = 0;
  for (size_t i = 0; i < has_probes.size(); ++i) {
    all += graph.functions[i].bytes_executed;
    if (has_probes[i]) probed += graph.functions[i].bytes_executed;
  }
  return all ? probed / all : 0;
}

struct ProbeCounter::Probes {
  Decoder decoder;
  std::map<const FunctionSymbol*, std::vector<const Probe*>> by_function;
};

ProbeCounter::ProbeCounter(const Execution& execution) : probes_(std::make_unique<Probes>()) {
  Decode(execution, probes_->decoder);
  for (const Probe* probe : ProbesOf(probes_->decoder)) {
    if (const FunctionSymbol* symbol = execution.symbols().AtOrBefore({probe->getAddress()}))
      probes_->by_function[symbol].push_back(probe);
  }
}

ProbeCounter::~ProbeCounter() = default;

void ProbeCounter::Count(const Execution& part, SourceProfile& profile) const {
  const auto& [decoder, by_function] = *probes_;
  for (auto entry = profile.functions.begin(); entry != profile.functions.end();)
    entry =
        DropCallsWithoutTarget(entry->second) ? profile.functions.erase(entry) : std::next(entry);
  if (part.runs().empty()) return;
  for (auto entry = by_function.lower_bound(part.symbols().AtOrBefore(part.runs().front().first));
       entry != by_function.end() && entry->first->address < part.runs().back().end; ++entry) {
    if (part.RunsIn(entry->first->address, entry->first->end()).empty()) continue;
    for (const Probe* probe : entry->second)
      CountProbe(*probe, part.CountAt({probe->getAddress()}), decoder, profile);
  }
  for (auto& [name, function] : profile.functions) SetChecksums(name, function, decoder);
  // Code that was built without probes can take nothing from this profile.
  std::erase_if(profile.functions, [](const auto& entry) { return !entry.second.checksum; });
}

}  // namespace etmprof
