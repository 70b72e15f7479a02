#include "etm/flow/walker.h"

namespace etmprof {

using enum Instruction::Kind;

Walker::Walker(const Code& code, PathSettings settings, Section& section)
    : code_(code), settings_(settings), section_(section) {}

Walker::Block Walker::Decode(uint64_t start, uint64_t limit) const {
  const bool is_a64 = settings_.instruction_set == InstructionSet::kA64;
  const bool is_thumb = !is_a64 && (start & 1);
  Block block{.start = start, .last = start & ~1ULL};
  uint64_t address = block.last;
  for (Bytes bytes; address != limit;) {
    if (bytes.empty()) bytes = code_.From(address);
    uint32_t opcode = 0;
    if (bytes.size() >= 4) {
      opcode = LoadUnaligned<uint32_t>(bytes.data());
    } else if (bytes.size() >= 2) {
      opcode = LoadUnaligned<uint16_t>(bytes.data());
    }
    const Instruction instruction = is_a64     ? DecodeA64(opcode, address)
                                    : is_thumb ? DecodeT32(opcode, address)
                                               : DecodeA32(opcode, address);
    if (instruction.size > bytes.size()) break;
    block.last = address;
    block.exit = instruction;
    ++block.instructions;
    if (instruction.kind == kWait && !settings_.waits_make_atoms) block.exit.kind = kPlain;
    if (block.exit.kind != kPlain) break;
    address += instruction.size;
    bytes = bytes.subspan(instruction.size);
  }
  return block;
}

uint32_t Walker::IndexOf(uint64_t start) {
  const auto [known, is_new] = index_.try_emplace(start, blocks_.size());
  if (is_new) {
    blocks_.push_back(Decode(start, UINT64_MAX));
    leads_to_.insert(leads_to_.end(), 2, kNotLinked);
    counts_.insert(counts_.end(), 2, 0);
  }
  return known->second;
}

uint32_t Walker::Link(uint32_t edge) {
  const Block block = blocks_[edge / 2];
  const auto enter = [&](uint64_t start) -> uint32_t {
    const uint32_t index = IndexOf(start);
    return blocks_[index].instructions ? index : kOutsideCode;
  };
  const auto follow = [&]() -> uint32_t {
    const Instruction& exit = block.exit;
    if (exit.kind == kPlain) return kImpossible;
    if (exit.kind == kWait || exit.kind == kFence) return enter(block.after());
    if (edge % 2 == 0 && !block.IsTakenEitherWay()) {
      return exit.is_conditional ? enter(block.after()) : kImpossible;
    }
    if (exit.kind == kDirect) return enter(exit.target);
    return exit.kind == kIndirect ? kIndirectTarget : kReturnFromException;
  };
  const uint32_t reached = follow();  // May move `leads_to_`.
  return leads_to_[edge] = reached;
}

void Walker::Walk(const Path& path, uint64_t count) {
  const size_t atoms = path.atoms.size();
  if (trail_.size() < atoms) trail_.resize(atoms);
  uint32_t reached = IndexOf(path.start | (path.settings.instruction_set == InstructionSet::kT32));
  size_t followed = 0;
  for (uint64_t word = 0; followed < atoms && reached < kImpossible; word >>= 1) {
    if (followed % 64 == 0) word = path.atoms.words()[followed / 64];
    const uint32_t edge = 2 * reached + (word & 1);
    trail_[followed++] = edge;
    reached = leads_to_[edge];
    if (reached == kNotLinked) [[unlikely]]
      reached = Link(edge);
  }

  if (!CountEnding(path, followed, reached, count)) {
    section_.losses.Add(Loss::kMisfit, count);
    return;
  }
  AddTo(section_.fitting_paths, count);
  for (size_t i = 0; i < followed; ++i) AddTo(counts_[trail_[i]], count);
}

bool Walker::CountEnding(const Path& path, size_t followed, uint32_t reached, uint64_t count) {
  const bool has_more = followed < path.atoms.size() || path.ending == Ending::kException;
  switch (reached) {
    case kImpossible: return false;
    case kReturnFromException: return !has_more;
    case kOutsideCode:
      if (has_more) section_.losses.Add(Loss::kLeftCode, count);
      return true;
    case kIndirectTarget: {
      if (has_more) return false;
      const uint64_t to = path.ending == Ending::kAddress   ? path.next
                          : path.ending == Ending::kOutside ? Branch::kOutside
                                                            : Branch::kUnknown;
      AddTo(section_.branches[{blocks_[trail_[followed - 1] / 2].last, to}], count);
      return true;
    }
    default: break;
  }

  const Block& block = blocks_[reached];
  if (path.ending == Ending::kGap) return true;
  if (path.ending == Ending::kOutside) return false;
  if (path.next == block.first()) return true;
  if (path.ending == Ending::kAddress) return false;

  // An exception: the instructions before it ran, and none of them can have made an atom.
  const Block part = Decode(block.start, path.next);
  if (!part.instructions || part.exit.kind != kPlain || part.last + part.exit.size != path.next) {
    return false;
  }
  AddTo(section_.ranges[{part.first(), part.last}], count);
  AddTo(section_.instructions, Times(part.instructions, count));
  return true;
}

void Walker::Finish() {
  section_.ranges.reserve(blocks_.size());
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = blocks_[i];
    uint64_t runs = counts_[2 * i];
    AddTo(runs, counts_[2 * i + 1]);
    if (!runs) continue;
    const uint64_t taken = block.IsTakenEitherWay() ? runs : counts_[2 * i + 1];
    AddTo(section_.ranges[{block.first(), block.last}], runs);
    AddTo(section_.instructions, Times(block.instructions, runs));
    if (taken && block.exit.kind == kDirect) {
      const bool leaves = leads_to_[2 * i + 1] == kOutsideCode;
      AddTo(section_.branches[{block.last, leaves ? Branch::kOutside : block.exit.target & ~1ULL}],
            taken);
    }
  }
}

}  // namespace etmprof
