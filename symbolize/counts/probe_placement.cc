#include "symbolize/counts/probe_placement.h"

#include <llvm/Support/MD5.h>

#include <set>

#include "io/error.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

namespace {

using Probe = llvm::MCDecodedPseudoProbe;
using Record = std::vector<const Probe*>;

struct NamedCode {
  ElfAddress first, end;
  uint64_t bytes_executed;
  uint32_t number = 0;  // Of its symbol.
};
using CodeByName = std::map<uint64_t, std::vector<NamedCode>>;  // By the name's hash.

CodeByName FunctionsOf(const Execution& execution) {
  CodeByName functions;
  const auto add = [&](std::string_view name, ElfAddress first, ElfAddress end,
                       uint32_t number = 0) {
    functions[llvm::MD5Hash(name)].push_back(
        {first, end, execution.BytesExecuted(first, end), number});
  };
  const Symbols& symbols = execution.symbols();
  for (const FunctionSymbol& symbol : symbols.functions())
    add(symbol.name, symbol.address, symbol.end(), symbol.number);
  if (symbols.has_locals() || !execution.binary().debug) return functions;

  DebugInfo debug_info(DebugFiles::Of(execution.binary(), "Add that file with --symdir"), symbols);
  std::set<ElfAddress> seen;
  for (const Execution::Run& run : execution.runs()) {
    const DebugFunction* function = debug_info.FunctionAt(run.first);
    if (!function || !function->entry || !symbols.At(*function->entry).empty() ||
        !seen.insert(*function->entry).second)
      continue;
    add(function->scopes[0].name, *function->entry, function->spans.back().end);
  }
  return functions;
}

// The decoder is told that each name starts at a base of its own, which then shows in the
// addresses.
constexpr int kOffsetBits = 32;
uint64_t OffsetOf(const Probe& probe) { return probe.getAddress() % (uint64_t{1} << kOffsetBits); }

const llvm::MCDecodedPseudoProbeInlineTree* OutermostOf(const Probe& probe) {
  const auto* node = probe.getInlineTreeNode();
  while (node->hasInlineSite())
    node = static_cast<const llvm::MCDecodedPseudoProbeInlineTree*>(node->Parent);
  return node;
}

// By the hash of the name of their code, if any of that name ran. Each name's are in link order.
std::map<uint64_t, std::vector<Record>> ReadRecords(const Execution& execution,
                                                    const CodeByName& code,
                                                    llvm::MCPseudoProbeDecoder& decoder) {
  const ElfFile& file = execution.binary().fullest();
  const Bytes descriptions = file.FindSection(".pseudo_probe_desc")->bytes,
              probes = file.FindSection(".pseudo_probe")->bytes;
  bool is_sound = decoder.buildGUID2FuncDescMap(descriptions.data(), descriptions.size());
  std::vector<uint64_t> names = {0};
  llvm::MCPseudoProbeDecoder::Uint64Map bases;
  const auto add = [&](uint64_t name) {
    if (bases.try_emplace(name, names.size() << kOffsetBits).second) names.push_back(name);
  };
  for (const auto& entry : code) add(entry.first);
  for (const auto& description : decoder.getGUID2FuncDescMap()) add(description.FuncGUID);
  is_sound = is_sound && decoder.buildAddress2ProbeMap(probes.data(), probes.size(), {}, bases);
  if (!is_sound) throw Error("has damaged pseudo-probes in {}. Copy it again", file.path());

  std::map<std::pair<uint64_t, const void*>, Record> records;
  std::vector<bool> has_run(names.size());
  for (const auto& [name, namesakes] : code)
    has_run[bases[name] >> kOffsetBits] =
        std::ranges::any_of(namesakes, &NamedCode::bytes_executed);
  for (const Probe& probe : decoder.getAddress2ProbesMap()) {
    const uint64_t base = probe.getAddress() >> kOffsetBits;
    if (base >= names.size() || !has_run[base]) continue;
    records[{names[base], OutermostOf(probe)}].push_back(&probe);
  }
  std::map<uint64_t, std::vector<Record>> by_name;
  for (auto& [key, record] : records) by_name[key.first].push_back(std::move(record));
  return by_name;
}

// How many of the code's blocks have a probe. 0 if a probe lies past its end.
size_t BlocksWithProbes(const Record& record, const NamedCode& code, const Execution& execution) {
  if (OffsetOf(*record.back()) > code.end - code.first) return 0;
  std::set<ElfAddress> starts = {code.first}, probed;
  for (ElfAddress at = code.first; at < code.end; at = at + execution.InstructionSize(at)) {
    const Instruction instruction = execution.InstructionAt(at);
    if (instruction.kind < Instruction::Kind::kDirect || instruction.is_call) continue;
    starts.insert({at + instruction.size, {instruction.target & ~1ULL}});
  }
  for (const Probe* probe : record)
    probed.insert(*std::prev(starts.upper_bound(code.first + OffsetOf(*probe))));
  return probed.size();
}

// The numbers of the function's own probes.
std::set<uint32_t> IndexesIn(const Record& record) {
  std::set<uint32_t> indexes;
  for (const Probe* probe : record) {
    if (!probe->getInlineTreeNode()->hasInlineSite()) indexes.insert(probe->getIndex());
  }
  return indexes;
}

void PlaceNamesakes(std::vector<NamedCode> namesakes, std::vector<Record> records,
                    const Execution& execution, std::vector<ProbedFunction>& placed) {
  const auto place = [&](const NamedCode& code, std::span<const Record> own) {
    ProbedFunction& function = placed.emplace_back(code.first, code.end);
    for (const Record& record : own) {
      for (const Probe* probe : record)
        function.probes.emplace_back(probe, code.first + OffsetOf(*probe));
    }
  };
  // A part has a record for each function that its code came from.
  std::set<uint64_t> guids;
  for (const Record& record : records) guids.insert(OutermostOf(*record[0])->Guid);
  if (namesakes.size() == 1 && guids.size() == records.size()) return place(namesakes[0], records);

  // Local symbols are in link order too. If some record has no code, only the fit can tell.
  std::ranges::stable_sort(namesakes, {}, &NamedCode::number);
  const auto fit = [&](const NamedCode& code, const Record& record) {
    return BlocksWithProbes(record, code, execution);
  };
  const bool are_in_order = std::ranges::equal(namesakes, records, fit);
  std::vector<std::pair<NamedCode, const Record*>> pairs;
  for (size_t i = 0; i < namesakes.size(); ++i) {
    const NamedCode& code = namesakes[i];
    if (!code.bytes_executed) continue;
    const Record& record = are_in_order
                               ? records[i]
                               : *std::ranges::max_element(records, {}, std::bind_front(fit, code));
    if (fit(code, record)) pairs.emplace_back(code, &record);
  }

  // A profile has one record for the name, so the busiest has it, with those that are like it.
  std::ranges::stable_sort(pairs, std::greater(),
                           [](const auto& pair) { return pair.first.bytes_executed; });
  for (const auto& [code, record] : pairs) {
    if (IndexesIn(*record) == IndexesIn(*pairs[0].second)) place(code, {record, 1});
  }
}

}  // namespace

std::vector<ProbedFunction> PlaceProbes(const Execution& execution,
                                        llvm::MCPseudoProbeDecoder& decoder) {
  const CodeByName code = FunctionsOf(execution);
  std::vector<ProbedFunction> placed;
  for (auto& [name, records] : ReadRecords(execution, code, decoder))
    PlaceNamesakes(code.at(name), std::move(records), execution, placed);
  std::ranges::stable_sort(placed, {}, &ProbedFunction::first);
  return placed;
}

}  // namespace etmprof
