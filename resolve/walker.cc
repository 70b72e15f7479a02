#include "resolve/walker.h"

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
    Instruction instruction;
    if (!is_a64) {
      instruction = is_thumb ? DecodeT32(opcode, address) : DecodeA32(opcode, address);
    } else if (MayMakeAtom(opcode)) {
      instruction = DecodeA64(opcode, address);
    }
    if (instruction.size > bytes.size()) break;
    block.last = address;
    block.exit.size = instruction.size;
    ++block.instructions;
    if (instruction.kind != kPlain && (instruction.kind != kWait || settings_.waits_make_atoms)) {
      block.exit = instruction;
      break;
    }
    address += instruction.size;
    bytes = bytes.subspan(instruction.size);
  }
  return block;
}

uint32_t Walker::IndexOf(uint64_t start) {
  return nodes_.Find({start}, [&] {
    if (steps_.size() == 2 * nodes_.entries().size()) steps_.resize(steps_.size() + 256);
    const auto [unused, last, instructions, exit, no_index] = Decode(start, UINT64_MAX);
    // One of these is about to be looked up, and the other will be soon.
    nodes_.Prefetch({last + exit.size});
    nodes_.Prefetch({exit.target});
    __builtin_prefetch(code_.From(exit.target).data());
    __builtin_prefetch(code_.From(last + 128).data());
    return Node{{start},      static_cast<uint32_t>(last - (start & ~1ULL)),
                instructions, static_cast<int32_t>(exit.target - last),
                exit.kind,    exit.is_conditional,
                exit.is_call, exit.size};
  });
}

uint32_t Walker::Link(uint32_t edge) {
  const Block block = BlockOf(edge / 2);
  const Instruction& exit = block.exit;
  const bool is_branch = exit.kind != kWait && exit.kind != kFence;
  const bool taken = is_branch && (edge % 2 || block.IsTakenEitherWay());
  if (exit.kind == kPlain || (is_branch && !taken && !exit.is_conditional)) return kImpossible;
  if (taken && exit.kind != kDirect)
    return exit.kind == kIndirect ? kIndirectTarget : kReturnFromException;
  const uint32_t index = IndexOf(taken ? exit.target : block.after());
  return nodes_.entries()[index].instructions ? index : kOutsideCode;
}

// Follows the low `size` bits of `atoms`, or as many as lead to a block.
inline void Walker::Step(uint64_t atoms, size_t size, __uint128_t count, Position& at) {
  uint32_t reached = at.reached, last_block = at.last_block;
  size_t done = 0;
  for (; done < size && reached < kImpossible; ++done, atoms >>= 1) {
    last_block = reached;
    const uint32_t edge = 2 * reached + (atoms & 1);
    steps_[edge].Add(count);
    reached = steps_[edge].leads_to;
    if (reached == kNotLinked) [[unlikely]] {
      reached = Link(edge);
      steps_[edge].leads_to = reached;
    }
  }
  at = {reached, last_block, at.atoms + done};
}

uint32_t Walker::LinkStride(uint32_t block, uint32_t stride) {
  Position at{block};
  Step(stride, 8, 0, at);
  return strides_[stride].leads_to = at.reached;
}

// Follows whole bytes of atoms, by strides where the blocks have them.
void Walker::Stride(Bytes atoms, __uint128_t count, Position& at) {
  constexpr int32_t kVisitsToEarnStrides = 64;
  constexpr size_t kStridesABlock = 256, kMostStrides = 1024 * kStridesABlock;
  for (const uint8_t byte : atoms) {
    if (at.reached >= kImpossible) return;
    if (at.reached >= first_stride_.size())
      first_stride_.resize(steps_.size() / 2, -kVisitsToEarnStrides);
    int32_t& first = first_stride_[at.reached];
    if (first >= 0) [[likely]] {
      Edge& stride = strides_[first + byte];
      const uint32_t reached =
          stride.leads_to == kNotLinked ? LinkStride(at.reached, first + byte) : stride.leads_to;
      if (reached < kImpossible) [[likely]] {
        stride.Add(count);
        at.reached = reached;
        at.atoms += 8;
        continue;
      }
    } else if (first < -1) {
      ++first;
    } else if (strides_.size() < kMostStrides) {
      first = strides_.size();
      strides_.resize(strides_.size() + kStridesABlock);
    }
    Step(byte, 8, count, at);
  }
}

Walker::Position Walker::Follow(const Path& path, __uint128_t count) {
  const size_t atoms = path.atoms.size();
  Position at{IndexOf(path.start | (path.settings.instruction_set == InstructionSet::kT32))};
  if (atoms > 64) {
    Stride(path.atoms.bytes().first(atoms / 8), count, at);
    Step(path.atoms.bytes().back(), atoms % 8, count, at);
  } else if (atoms > 0) {
    Step(path.atoms.words()[0], atoms, count, at);
  }
  return at;
}

void Walker::Walk(const Path& path, uint64_t count) {
  if (CountEnding(path, Follow(path, count), count)) {
    AddTo(section_.fitting_paths, count);
  } else {
    Follow(path, -__uint128_t{count});
    section_.losses.Add(Loss::kMisfit, count);
    section_.misfits.Add(path.start, count);
  }
}

bool Walker::CountEnding(const Path& path, const Position& at, uint64_t count) {
  const bool has_more = at.atoms < path.atoms.size() || path.ending == Ending::kException;
  switch (at.reached) {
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
      const Jump jump{{at.last_block, to}};
      const uint32_t index = jumps_.Find(jump.key, [&] { return jump; });
      AddTo(jumps_.entries()[index].count, count);
      return true;
    }
    default: break;
  }

  const Block block = BlockOf(at.reached);
  if (path.ending == Ending::kGap) return true;
  if (path.ending == Ending::kOutside) return false;
  if (path.next == block.first()) return true;
  if (path.ending == Ending::kAddress) return false;

  // An exception: the instructions before it ran, and none of them can have made an atom.
  const Block part = Decode(block.start, path.next);
  if (!part.instructions || part.exit.kind != kPlain || part.last + part.exit.size != path.next) {
    return false;
  }
  section_.ranges.Add({part.first(), part.last}, count);
  AddTo(section_.instructions, Times(part.instructions, count));
  return true;
}

void Walker::UnfoldStrides() {
  for (uint32_t start = 0; start < first_stride_.size(); ++start) {
    for (int atoms = 0; atoms < 256 && first_stride_[start] >= 0; ++atoms) {
      Position at{start};
      if (const auto count = strides_[first_stride_[start] + atoms].count())
        Step(atoms, 8, count, at);
    }
  }
}

void Walker::Finish() {
  UnfoldStrides();
  const size_t blocks = nodes_.entries().size();
  section_.ranges.reserve(section_.ranges.rows_held() + blocks);
  section_.branches.reserve(section_.branches.rows_held() + blocks + jumps_.entries().size());
  for (const auto& [jump, count] : jumps_.entries())
    section_.branches.Add({BlockOf(jump.block).last, jump.to}, count);
  for (size_t i = 0; i < blocks; ++i) {
    const Block block = BlockOf(i);
    const Edge &fell_through = steps_[2 * i], &jumped = steps_[2 * i + 1];
    const uint64_t runs = Saturated(fell_through.count() + jumped.count());
    if (!runs) continue;
    const uint64_t taken = block.IsTakenEitherWay() ? runs : Saturated(jumped.count());
    section_.ranges.Add({block.first(), block.last}, runs);
    AddTo(section_.instructions, Times(block.instructions, runs));
    if (taken && block.exit.kind == kDirect) {
      const bool leaves = jumped.leads_to == kOutsideCode;
      section_.branches.Add({block.last, leaves ? Branch::kOutside : block.exit.target & ~1ULL},
                            taken);
    }
  }
}

}  // namespace etmprof
