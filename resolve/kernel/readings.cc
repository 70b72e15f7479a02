#include "resolve/kernel/readings.h"

#include <algorithm>

namespace etmprof {

using enum Instruction::Kind;
using enum Reading::Finish;
using Way = PatchedGraph::Exit::Way;

bool PathReader::Read(const PlacedPath& placed, std::vector<Reading>& readings) {
  constexpr size_t kMostReadings = 64, kStepsAnAtom = 64, kSpareSteps = 16384;
  placed_ = placed;
  readings_ = &readings;
  has_met_wait_ = false;
  forks_.clear();
  edges_.clear();
  choices_.clear();
  Enter(graph_.BlockAt(placed.start), 0);
  for (size_t steps = kStepsAnAtom * placed.path->atoms.size() + kSpareSteps; !forks_.empty();
       --steps) {
    if (steps == 0 || readings.size() > kMostReadings) return false;
    const Fork fork = forks_.back();
    forks_.pop_back();
    Take(fork);
  }
  return true;
}

void PathReader::Accept(Reading::Finish finish, uint32_t last,
                        std::optional<uint64_t> instructions) {
  readings_->push_back({edges_, choices_, finish, last, instructions.value_or(0),
                        finish == kBranch || instructions, placed_});
}

// A path's last address is stored only as far as it is in the binary in which the path started.
std::optional<uint64_t> PathReader::DistanceToEnd(KernelPlace start) const {
  const bool is_home = start.binary == placed_.start.binary;
  if (placed_.next) return is_home ? std::optional(*placed_.next - start.offset) : std::nullopt;
  if (is_home || placed_.path->ending != Ending::kException || !distance_in_page_)
    return std::nullopt;
  return distance_in_page_(start, placed_.path->next);
}

void PathReader::Enter(uint32_t index, uint32_t atoms) {
  if (atoms == placed_.path->atoms.size() && EndsIn(index)) return;
  const PatchedGraph::Block& block = graph_.block(index);
  for (uint32_t exit = block.first_exit; exit < block.first_exit + block.exits; ++exit)
    forks_.push_back({exit, atoms, edges_.size(), choices_.size()});
}

// With no atom left. False if the path may still run on through an exit that makes none.
bool PathReader::EndsIn(uint32_t index) {
  const PatchedGraph::Block& block = graph_.block(index);
  const Ending ending = placed_.path->ending;
  const auto ran = DistanceToEnd(block.start);
  if (!ran) {
    if (ending == Ending::kGap || (!placed_.next && block.start.binary != placed_.start.binary))
      Accept(kInBlock, index);
    return true;
  }
  const uint64_t size = block.end - block.start.offset;
  if (ran == 0 || (ending == Ending::kException && *ran < size + !block.exits)) {
    Accept(kInBlock, index, *ran / 4);
    return true;
  }
  return ending != Ending::kException;
}

bool PathReader::Choose(const Choices& needs) {
  for (const Choice& need : needs) {
    const auto made = std::ranges::find(choices_, need.setting, &Choice::setting);
    if (made == choices_.end()) {
      choices_.push_back(need);
    } else if (made->value != need.value) {
      return false;
    }
  }
  return true;
}

// Both detours are two taken branches, and an exception can come between them.
void PathReader::TakeDetour(uint32_t index, uint32_t atoms) {
  const Path& path = *placed_.path;
  const size_t left = path.atoms.size() - atoms;
  if (left == 0 || !path.atoms[atoms] || (left > 1 && !path.atoms[atoms + 1])) return;
  const bool is_plt = graph_.exit(index).way == Way::kThroughPlt;
  edges_.push_back(2 * index + is_plt);
  if (left > 1 && !is_plt) return Enter(graph_.EndOf(index, false), atoms + 2);
  if (left == 1 ? !placed_.next : left == 2 && !placed_.next && path.ending != Ending::kException)
    Accept(left == 2 ? kBranch : kInBlock);
}

void PathReader::Take(const Fork& fork) {
  edges_.resize(fork.edges);
  choices_.resize(fork.choices);
  const PatchedGraph::Exit& exit = graph_.exit(fork.exit);
  if (!Choose(exit.needs)) return;
  if (exit.way == Way::kThroughPlt || exit.way == Way::kThroughVeneer)
    return TakeDetour(fork.exit, fork.atoms);

  const Path& path = *placed_.path;
  const Instruction instruction = exit.instruction;
  const bool is_branch = instruction.kind >= kDirect;
  has_met_wait_ |= instruction.kind == kWait;
  const bool makes_atom = is_branch || instruction.kind == kFence ||
                          (instruction.kind == kWait && path.settings.waits_make_atoms);
  if (makes_atom && fork.atoms == path.atoms.size()) return;
  const uint32_t atoms = fork.atoms + makes_atom;
  // A Neoverse N1, for one, traces an unconditional branch to the next instruction as not taken.
  const PatchedGraph::Block& block = graph_.block(exit.block);
  const bool leads_on =
      instruction.kind == kDirect && exit.target == KernelPlace{block.start.binary, block.end};
  const bool taken =
      is_branch && (path.atoms[fork.atoms] || (leads_on && !instruction.is_conditional));
  if (is_branch && !taken && !instruction.is_conditional) return;
  edges_.push_back(2 * fork.exit + taken);

  const bool has_more = atoms < path.atoms.size() || path.ending == Ending::kException;
  if (taken && instruction.kind != kDirect) {
    if (!has_more) Accept(kBranch);
  } else if (taken && exit.way == Way::kNowhere) {
    Accept(has_more ? kLeftCode : kInBlock);
  } else {
    Enter(graph_.EndOf(fork.exit, taken), atoms);
  }
}

}  // namespace etmprof
