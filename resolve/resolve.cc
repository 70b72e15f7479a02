#include "resolve/resolve.h"

#include "resolve/file_offsets.h"
#include "resolve/walker.h"
#include "resolve/wrong_code.h"

namespace etmprof {
namespace {

void Walk(Section& section, BlockGraphs& graphs, Machine machine) {
  Walkers walkers(graphs, section);
  const Counts<Path> paths = std::exchange(section.paths, {});
  for (const auto& [path, count] : paths.Unsettled()) {
    PathSettings settings = path.settings;
    if (settings.instruction_set == InstructionSet::kUnmarked)
      settings.instruction_set =
          machine == Machine::kArm ? InstructionSet::kA32 : InstructionSet::kA64;
    walkers.Walk(path, settings, count);
  }
  walkers.Finish(Walker::Order::kByAddress);
}

// Even an empty graph has its tables.
size_t WeightOf(const BlockGraphs& graphs) { return graphs.blocks() + 100; }

bool IsResolved(const Section& section) {
  return section.label.kind == AddressKind::kRaw ||
         (section.label.kind == AddressKind::kFileOffset && section.paths.empty() &&
          section.origin != Origin::kBranchStacks);
}

}  // namespace

std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label) {
  // A module's paths are resolved afterwards, once they are at the addresses that it is linked for.
  if (label.kind == AddressKind::kModuleOffset) return std::nullopt;
  const Binary& binary = finder.Find(label.name());
  if (!binary.code) return std::nullopt;
  if (label.kind == AddressKind::kFileOffset) return binary.code->CodeByOffset();
  const auto base = KernelBase(label, binary);
  return base ? std::optional(binary.code->CodeByAddress(*base)) : std::nullopt;
}

void ResolvePaths(Section& section, const Code& code) {
  BlockGraphs graphs(code);
  Walk(section, graphs, Machine::kAarch64);
}

std::unique_ptr<BlockGraphs> Resolver::Borrow(const ElfFile& file) {
  const std::scoped_lock lock(mutex_);
  auto idle = idle_.extract(&file);
  if (!idle) return std::make_unique<BlockGraphs>(file.CodeByOffset());
  idle_blocks_ -= WeightOf(*idle.mapped());
  return std::move(idle.mapped());
}

void Resolver::GiveBack(const ElfFile& file, std::unique_ptr<BlockGraphs> graphs) {
  constexpr size_t kMostBlocks = 2 << 20;  // About 150 MB.
  const std::scoped_lock lock(mutex_);
  if (idle_blocks_ > kMostBlocks) {
    idle_.clear();
    idle_blocks_ = 0;
  }
  idle_blocks_ += WeightOf(*graphs);
  idle_.emplace(&file, std::move(graphs));
}

void Resolver::ResolveIfFound(Section& section) {
  const Binary& binary = finder_.Find(section.label.name());
  if (!binary.code) return;
  const bool had_paths = !section.paths.empty();
  const Fit earlier = Fit::OfPaths(section);
  if (!ConvertToFileOffsets(section, binary)) return;
  if (section.origin == Origin::kBranchStacks)
    RequireRightCode(section.label, Fit::OfBranches(section, *binary.code), finder_);
  if (!had_paths) return;
  std::unique_ptr<BlockGraphs> graphs = Borrow(*binary.code);
  Walk(section, *graphs, binary.code->machine());
  GiveBack(*binary.code, std::move(graphs));
  // What was resolved earlier, with the right file, must not hide a wrong one now.
  RequireRightCode(section.label, Fit::OfPaths(section) - earlier, finder_);
}

BranchList Resolver::Resolve(BranchList list) {
  for (Section& section : list.TakeSections()) {
    if (!IsResolved(section)) ResolveIfFound(section);
    list.Add(std::move(section));
  }
  return list;
}

}  // namespace etmprof
