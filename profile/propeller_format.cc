// Propeller's two files: for clang, each function's hot blocks in order; for lld, the functions'.
#include <fmt/format.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Transforms/Utils/CodeLayout.h>

#include "binary/instruction.h"
#include "io/error.h"
#include "io/printable.h"
#include "profile/compiler_flags.h"
#include "profile/format.h"
#include "symbolize/code/call_graph.h"

namespace etmprof {
namespace {

using llvm::codelayout::EdgeCount;
using llvm::object::BBAddrMap;

struct Block {
  uint32_t id;
  ElfAddress first;
  uint64_t size;
  bool can_fall_through;
  uint64_t count;
};

std::vector<BBAddrMap> AddressMapsOf(const ElfFile& file) {
  auto maps = llvm::cast<llvm::object::ELFObjectFileBase>(file.object()).readBBAddrMap();
  if (!maps) {
    throw Error("has an address map that LLVM {} cannot read ({}). Build etmprof with a later LLVM",
                LLVM_VERSION_MAJOR, llvm::toString(maps.takeError()));
  }
  return std::move(*maps);
}

// The entry, then every other block that may have run, in the map's order. The rest become cold.
std::vector<Block> HotBlocks(const BBAddrMap& map, const Execution& execution, bool is_sampled) {
  std::vector<Block> blocks;
  for (const auto& range : map.getBBRanges()) {
    for (const auto& entry : range.BBEntries) {
      const ElfAddress first{range.BaseAddress + entry.Offset};
      const uint64_t count = std::min(execution.CountAt(first), kLargestLayoutCount);
      if (count || is_sampled || blocks.empty())
        blocks.push_back({entry.ID, first, entry.Size, entry.canFallThrough(), count});
    }
  }
  return blocks;
}

std::vector<EdgeCount> EdgesOf(const std::vector<Block>& blocks, const Execution& execution) {
  std::map<ElfAddress, size_t> starts;
  for (size_t i = 0; i < blocks.size(); ++i) starts[blocks[i].first] = i;  // Past empty blocks.
  Counts<std::pair<size_t, size_t>> counts;
  std::vector<uint64_t> jumped_to(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (const auto& jump :
         execution.JumpsFrom(blocks[i].first, blocks[i].first + blocks[i].size)) {
      const uint32_t opcode = execution.OpcodeAt(*jump.from);
      const auto target = jump.to ? starts.find(*jump.to) : starts.end();
      if (target == starts.end() || IsA64Return(opcode) || DecodeA64(opcode, 0).is_call) continue;
      counts.Add({i, target->second}, std::min(jump.count, blocks[i].count));
      AddTo(jumped_to[target->second], jump.count);
    }
  }
  for (size_t i = 0; i + 1 < blocks.size(); ++i) {
    const Block &block = blocks[i], &next = blocks[i + 1];
    const uint64_t jumps = jumped_to[starts[next.first]];
    if (block.can_fall_through && block.first + block.size <= next.first && next.count > jumps)
      counts.Add({i, i + 1}, std::min(next.count - jumps, block.count));
  }
  std::vector<EdgeCount> edges;
  for (const auto& [ends, count] : counts) {
    if (count) edges.push_back({ends.first, ends.second, count});
  }
  return edges;
}

std::vector<uint32_t> LayOut(const std::vector<Block>& blocks, const Execution& execution) {
  if (blocks.size() == 1) return {blocks[0].id};
  std::vector<uint64_t> sizes, counts;
  for (const Block& block : blocks) {
    sizes.push_back(block.size);
    counts.push_back(block.count);
  }
  std::vector<uint32_t> ids;
  for (const uint64_t index :
       llvm::codelayout::computeExtTspLayout(sizes, counts, EdgesOf(blocks, execution)))
    ids.push_back(blocks[index].id);
  return ids;
}

}  // namespace

void CheckForPropeller(const Subject& subject) {
  const Execution& execution = *subject.execution;
  const ElfFile& file = execution.binary().fullest();
  if (file.machine() != Machine::kAarch64)
    throw Error("is not AArch64 code. Use --format symbol-order");
  if (file.IsRewrittenByBolt()) {
    throw Error(
        "was rewritten by BOLT, and its address map is that of the original. Run llvm-bolt with "
        "--enable-bat, and add the file from before BOLT with --symdir");
  }
  const auto has_run = [&](const BBAddrMap& map) {
    return std::ranges::any_of(HotBlocks(map, execution, false), &Block::count);
  };
  if (std::ranges::none_of(AddressMapsOf(file), has_run)) {
    throw Error(
        "has no basic-block address map for the code that ran, in {}. Build it with "
        "-ffunction-sections -fbasic-block-address-map, and with -flto also "
        "-Wl,--lto-basic-block-address-map",
        file.path());
  }
}

ProfileFile WritePropeller(std::span<Subject> subjects, const ProfileOptions& options) {
  const Execution& execution = *subjects[0].execution;
  const CallGraph graph(execution);
  std::map<std::string_view, size_t> uses;
  for (const FunctionSymbol& symbol : execution.symbols().functions()) ++uses[symbol.name];
  std::vector<uint64_t> hot_sizes;
  hot_sizes.reserve(graph.functions.size());
  for (const auto& function : graph.functions) hot_sizes.push_back(function.symbol->size);

  ProfileFile file{"v1\n"};
  size_t ambiguous = 0;
  std::vector<bool> is_written(graph.functions.size());
  for (const BBAddrMap& map : AddressMapsOf(execution.binary().fullest())) {
    const ElfAddress address{map.getFunctionAddress()};
    const auto index = graph.IndexAt(address);
    const std::vector<Block> blocks = HotBlocks(map, execution, subjects[0].section->HasSamples());
    if (!index || is_written[*index] || blocks.empty()) continue;
    is_written[*index] = true;
    // clang goes by name, and would give one static function's blocks to its namesakes.
    std::vector<std::string> names;
    for (const FunctionSymbol& alias : execution.symbols().At(address)) {
      if (uses[alias.name] == 1) names.push_back(Printable(alias.name));
    }
    if (names.empty()) {
      ++ambiguous;
      continue;
    }
    hot_sizes[*index] = 1;
    for (const Block& block : blocks) hot_sizes[*index] += block.size;
    file.content += fmt::format("f {}\nc {}\n", fmt::join(names, " "),
                                fmt::join(LayOut(blocks, execution), " "));
  }
  if (ambiguous) {
    file.notes.push_back(
        fmt::format("Static functions that share a name keep their layout ({} ran). Add "
                    "-funique-internal-linkage-names to both builds.",
                    ambiguous));
  }
  if (execution.binary().fullest().FindSection(".pseudo_probe")) {
    file.notes.emplace_back(
        "clang cannot split functions that have pseudo-probes. Start again, with "
        "-fdebug-info-for-profiling in place of -fpseudo-probe-for-profiling.");
  }
  file.symbol_order = graph.SymbolOrder(hot_sizes);
  file.usage = {CommandThatUses(options.file)};
  return file;
}

}  // namespace etmprof
