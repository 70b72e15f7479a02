#include "symbolize/probes.h"

#include <llvm/MC/MCPseudoProbe.h>
#include <llvm/Support/MD5.h>

#include "io/error.h"
#include "io/printable.h"
#include "symbolize/call_graph.h"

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

}  // namespace

std::vector<uint64_t> FunctionsWithProbes(const ElfFile& file) {
  const auto descriptions = file.FindSection(".pseudo_probe_desc");
  if (!descriptions) return {};
  Decoder decoder;
  decoder.buildGUID2FuncDescMap(descriptions->bytes.data(), descriptions->bytes.size());
  std::vector<uint64_t> hashes;
  for (const auto& entry : decoder.getGUID2FuncDescMap()) {
#if LLVM_VERSION_MAJOR >= 20
    hashes.push_back(entry.FuncGUID);
#else
    hashes.push_back(entry.first);
#endif
  }
  return hashes;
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

void CountProbes(const Execution& execution, SourceProfile& profile) {
  Decoder decoder;
  Decode(execution, decoder);
  for (const Probe* probe : ProbesOf(decoder)) {
    const ElfAddress address{probe->getAddress()};
    const FunctionSymbol* symbol = execution.symbols().AtOrBefore(address);
    if (!symbol || execution.RunsIn(symbol->address, symbol->end()).empty()) continue;

    llvm::SmallVector<llvm::MCPseudoProbeFrameLocation> frames;  // Outermost first.
    decoder.getInlineContextForProbe(probe, frames, true);
    const uint64_t count = execution.CountAt(address);
    FunctionProfile* function = &profile.functions[Printable(frames[0].first)];
    AddTo(function->total, count);
    for (size_t i = 1; i < frames.size(); ++i) {
      function = &function->inlined[{{frames[i - 1].second, 0}, Printable(frames[i].first)}];
      AddTo(function->total, count);
    }
    AddTo(function->lines[Location(probe->getIndex(), probe->getDiscriminator())].count, count);
    if (probe->isEntry()) AddTo(function->head, count);
  }
  for (auto& [name, function] : profile.functions) SetChecksums(name, function, decoder);
  // Code that was built without probes can take nothing from this profile.
  std::erase_if(profile.functions, [](const auto& entry) { return !entry.second.checksum; });
}

}  // namespace etmprof
