#include "resolve/waits.h"

#include <fmt/format.h>

#include <set>

#include "resolve/path_fit.h"
#include "resolve/walker.h"

namespace etmprof {
namespace {

Path WithAtomsForWaits(Path path) {
  path.settings.waits_make_atoms = true;
  return path;
}

struct WalkPastWaits {
  PathFit::Kind fit;
  Atoms other_atoms;  // Those that no wait made.
};

WalkPastWaits WalkOf(const Path& path, BlockGraphs& graphs, Machine machine) {
  BlockGraph& graph = graphs.For(SettingsOn(machine, path));
  WalkPastWaits walk{};
  uint32_t reached = FirstBlockOf(path, graph), followed = 0;
  for (uint32_t i = 0; i < path.atoms.size(); ++i) {
    const bool is_in_code = BlockGraph::IsBlock(reached);
    if (!is_in_code || graph.BlockOf(reached).exit.kind != Instruction::Kind::kWait)
      walk.other_atoms.Append(path.atoms[i], 1);
    if (!is_in_code) continue;
    reached = graph.EndOf(BlockGraph::EdgeOf(reached, path.atoms[i]));
    ++followed;
  }
  walk.fit = FitOf(path, graph, reached, followed).kind;
  return walk;
}

}  // namespace

void WaitEvidence::Add(Section& section, const Grader& grade) {
  std::vector<Doubt> doubts;
  for (const auto& [path, count] : section.paths) {
    if (path.settings != PathSettings{InstructionSet::kUnmarked}) continue;
    const auto with = grade(WithAtomsForWaits(path));
    if (!with) continue;
    const Grade without = grade(path).value_or(*with);
    paths_for_ += *with > without;
    paths_against_ += *with < without;
    doubts.push_back({path, count, without, *with});
  }
  if (!doubts.empty()) doubts_.emplace_back(&section, std::move(doubts));
}

// A few paths fit the wrong way by chance. More than that come from unlike devices in one list.
bool WaitEvidence::IsOneSided() const {
  constexpr uint64_t kPathsForEachByChance = 10;
  const auto [fewer, more] = std::minmax(paths_for_, paths_against_);
  return fewer * kPathsForEachByChance < more;
}

bool WaitEvidence::HasAtoms(const Doubt& doubt) const {
  const auto [worse, better] = std::minmax(doubt.with, doubt.without);
  const bool is_plain = worse == Grade::kMismatch && better == Grade::kEndsAtIndirectBranch;
  return IsOneSided() && !is_plain ? paths_for_ > paths_against_ : doubt.with > doubt.without;
}

void WaitEvidence::Settle(const std::function<void(const std::string&)>& warn) {
  for (const auto& [section, doubts] : doubts_) {
    std::set<Path> with_atoms;
    uint64_t open = 0;
    for (const Doubt& doubt : doubts) {
      if (HasAtoms(doubt)) with_atoms.insert(doubt.path);
      if (!IsOneSided() && doubt.with == doubt.without && doubt.with != Grade::kMismatch)
        AddTo(open, doubt.count);
    }
    for (const auto& [path, count] : std::exchange(section->paths, {}))
      section->paths.Add(with_atoms.contains(path) ? WithAtomsForWaits(path) : path, count);
    if (!open) continue;
    warn(fmt::format(
        "in {}, {} paths fit whether or not WFE and WFI made an atom, and simpleperf's list does "
        "not say. They are counted as if not, which can inflate a loop that waits. For exact "
        "counts, give the recording, or a list from `etmprof decode`",
        section->label.path, open));
  }
}

bool HasWaits(const ElfFile& file) {
  constexpr uint32_t kSystemInstructions = 0xd503;
  if (file.machine() != Machine::kAarch64) return false;
  for (const ElfFile::Segment& segment : file.segments()) {
    const Bytes code = file.BytesOf(segment).view;
    for (size_t at = -segment.address.value % 4; at + 4 <= code.size(); at += 4) {
      const auto opcode = LoadUnaligned<uint32_t>(&code[at]);
      if (opcode >> 16 == kSystemInstructions &&
          DecodeA64(opcode, 0).kind == Instruction::Kind::kWait)
        return true;
    }
  }
  return false;
}

void SettleWaits(Section& section, const ElfFile& file,
                 const std::function<void(const std::string&)>& warn) {
  using enum WaitEvidence::Grade;
  BlockGraphs graphs(file.CodeByOffset());
  WaitEvidence evidence;
  evidence.Add(section, [&](const Path& path) -> std::optional<WaitEvidence::Grade> {
    const auto [fit, other_atoms] = WalkOf(path, graphs, file.machine());
    if (path.settings.waits_make_atoms && other_atoms == path.atoms) return std::nullopt;
    if (fit == PathFit::kMismatch) return kMismatch;
    return fit == PathFit::kIndirectBranch ? kEndsAtIndirectBranch : kJustStops;
  });
  evidence.Settle(warn);
}

void DropAtomsOfWaits(Section& section, const ElfFile& file) {
  BlockGraphs graphs(file.CodeByOffset());
  for (auto [path, count] : std::exchange(section.paths, {})) {
    if (path.settings.waits_make_atoms)
      path.atoms = WalkOf(path, graphs, file.machine()).other_atoms;
    path.settings.waits_make_atoms = false;
    section.paths.Add(std::move(path), count);
  }
}

}  // namespace etmprof
