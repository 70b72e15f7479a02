#include "etm/engines/path_cutter.h"

namespace etmprof {

using enum Packet::Type;

PathCutter::PathCutter(const Job& job, Scope scope, Locator& locator, Tally& tally)
    : job_(job),
      scope_(scope),
      locator_(locator),
      tally_(tally),
      return_stack_(tally.return_stack) {
  return_stack_.clear();
}

void PathCutter::Consume(const Packet& packet) {
  counting_ = packet.offset >= job_.piece.counted_from;
  if (packet.type == kAsync) last_sync_ = packet.offset;
  if (packet.type == kTraceInfo) locator_.NoteTraceInfo();
  if (!is_synced()) return AwaitSync(packet);

  switch (packet.type) {
    case kAtoms:
      atoms_.Append(packet.atom_bits, packet.atom_count);
      executed_offset_ = packet.offset;
      returned_from_exception_ = false;
      break;
    case kAddress: OnAddress(packet); break;
    case kContext: SetContext(*packet.context); break;
    case kException:
      stopped_at_target_ = packet.stopped_at_target;
      executed_offset_ = packet.offset;
      break;
    case kTimestamp:
      if (tally_.journal) tally_.journal->NoteTime(packet.timestamp);
      break;
    case kExceptionReturn: returned_from_exception_ = true; break;
    case kSourceAddress:
      if (!start_) start_ = packet.address;
      source_addresses_.emplace_back(atoms_.size(), packet.address);
      atoms_.Append(1, 1);
      break;
    case kTraceOn:
    case kReset:
    case kTransaction: Interrupt(); break;
    case kUnsynced:
    case kOverflow:
    case kDiscard:
    case kBad:
      Interrupt();
      if (tally_.journal && counting_) tally_.journal->NoteLoss();
      if (packet.type == kBad) Lose(Loss::kBadPacket);
      if (packet.type == kOverflow) Lose(Loss::kOverflow);
      if (packet.type == kUnsynced) Lose(Loss::kUnsynced, packet.size);
      sync_ = Sync::kNone;
      context_.reset();
      break;
    default: break;
  }
}

void PathCutter::NoteAtoms(size_t offset) {
  counting_ = offset >= job_.piece.counted_from;
  executed_offset_ = offset;
  returned_from_exception_ = false;
}

void PathCutter::ConsumeAtoms(Bytes atom_packets, size_t offset) {
  if (atom_packets.empty()) return;
  AppendAtoms(atom_packets, atoms_);
  NoteAtoms(offset);
}

void PathCutter::ConsumeAtoms(const Atoms& atoms, size_t offset) {
  if (atoms.empty()) return;
  RequireRoom(atoms_, atoms.size());
  for (uint32_t at = 0; at < atoms.size(); at += 64)
    atoms_.Append(atoms.words()[at / 64], std::min(atoms.size() - at, 64U));
  NoteAtoms(offset);
}

void PathCutter::AwaitSync(const Packet& packet) {
  if (packet.type == kAsync) {
    sync_ = Sync::kAwaitingInfo;
  } else if (packet.type == kTraceInfo && sync_ == Sync::kAwaitingInfo) {
    sync_ = Sync::kSynced;
    Open(std::nullopt, packet.offset + packet.size);
  } else if (packet.type == kOverflow) {
    Lose(Loss::kOverflow);
  } else if (packet.type != kPadding && packet.type != kDiscard) {
    Lose(Loss::kUnsynced, packet.size);
  }
  const bool is_loss = packet.type != kAsync && packet.type != kPadding && !is_synced();
  if (is_loss && tally_.journal && counting_) tally_.journal->NoteLoss();
}

void PathCutter::SetContext(const Context& context) {
  if (context_ && context_->exception_level != context.exception_level) {
    returned_from_exception_ = true;
  }
  if (!context_ && !atoms_.empty()) Interrupt();
  context_ = context;
  locator_.SetContext(context);
  return_stack_.ForgetNodes();
}

void PathCutter::OnAddress(const Packet& packet) {
  // The path ran in the old context, and the address is in the new one.
  const Owner owner = start_ && context_ ? locator_.OwnerOf(*start_, executed_offset_)
                                         : Owner{.loss = Loss::kNoAddress};
  scratch_.settings = Settings();
  if (packet.context) SetContext(*packet.context);

  const bool ran_on = stopped_at_target_ == false;
  const End end{ran_on ? Ending::kException : Ending::kAddress, packet.address,
                locator_.OwnerOf(packet.address, executed_offset_)};
  if (!ran_on && owner.binary != end.owner.binary && std::erase(interrupted_, end.address))
    returned_from_exception_ = true;
  Close(owner, end);
  if (tally_.journal) JournalAddress(end, packet.offset);
  if (stopped_at_target_.has_value()) NoteInterruption(end);
  is_thumb_ = packet.is_thumb;
  // After an exception, the handler's address follows only if the handler is traced.
  Open(stopped_at_target_ ? std::nullopt : std::optional(packet.address),
       packet.offset + packet.size);
}

void PathCutter::NoteInterruption(const End& end) {
  constexpr size_t kMostRemembered = 64;  // A preempted thread may go on on another CPU.
  if (!job_.source.unit.is_ete() || !end.owner.binary ||
      end.owner.binary->label().role != Role::kModule)
    return;
  if (interrupted_.size() == kMostRemembered) interrupted_.erase(interrupted_.begin());
  interrupted_.push_back(end.address);
}

void PathCutter::Interrupt() {
  scratch_.settings = Settings();
  const Owner owner = start_ && context_ ? locator_.OwnerOf(*start_, executed_offset_)
                                         : Owner{.loss = Loss::kNoAddress};
  const auto at = BetweenPaths();
  Close(owner, {Ending::kGap});
  if (tally_.journal) tally_.journal->Pause(at ? std::optional(SpotOf(owner, *at)) : std::nullopt);
  return_stack_.clear();
  start_.reset();
  atoms_.clear();
  source_addresses_.clear();
  stopped_at_target_.reset();
}

void PathCutter::Open(std::optional<RuntimeAddress> start, size_t offset) {
  start_ = start;
  atoms_.clear();
  stopped_at_target_.reset();
  source_addresses_.clear();
  returned_from_exception_ = false;
  opened_offset_ = offset;
  sync_before_open_ = last_sync_;
}

Piece PathCutter::Remainder() const {
  const size_t from = std::max(opened_offset_, job_.piece.counted_from);
  return {job_.piece.bytes.subspan(sync_before_open_), from - sync_before_open_};
}

void PathCutter::Lose(Loss cause, uint64_t count) {
  if (counting_) tally_.losses.Add(cause, count);
}

PathSettings PathCutter::Settings() const {
  using enum InstructionSet;
  const bool is_aarch64 = !context_ || context_->is_aarch64;
  return {is_aarch64 ? kA64 : is_thumb_ ? kT32 : kA32, job_.source.unit.waits_make_atoms()};
}

void PathCutter::Close(Owner owner, const End& end) {
  const bool ran_on = end.ending == Ending::kException && start_ && *start_ != end.address;
  if (!counting_ || (atoms_.empty() && !ran_on)) return;
  if (scope_ == Scope::kPathsWithoutCode && owner.binary && owner.binary->code_for_paths()) {
    if (tally_.journal) JournalPath(source_addresses_.empty() ? owner : Owner(), end);
    return;
  }
  if (job_.source.unit.uses_return_stack() ? FollowReturnStack(owner, end)
                                           : source_addresses_.empty()) {
    Count(owner, end);
    return;
  }
  return_stack_.clear();
  if (tally_.journal) JournalPath({}, end);
  if (owner.loss) Lose(*owner.loss);
  if (owner.binary) tally_.SectionOf(*owner.binary).losses.Add(Loss::kNeedsBinary);
}

void PathCutter::Count(const Owner& owner, const End& end) {
  if (tally_.journal) JournalPath(owner, end);
  const bool stays = end.owner.binary == owner.binary;
  // A branch into another binary is credited now, so that it needs no code from this one.
  const bool from_elsewhere =
      owner.binary || owner.loss == Loss::kNoFile || owner.loss == Loss::kUnmapped;
  if (end.ending == Ending::kAddress && end.owner.binary && !stays && from_elsewhere &&
      atoms_.EndsTaken() && !returned_from_exception_) {
    tally_.AddEntry(*end.owner.binary, end.owner.InSection(end.address));
  }
  if (owner.loss) Lose(*owner.loss);
  if (!owner.binary) return;

  DescribePath(owner, end);
  std::swap(scratch_.atoms, atoms_);
  tally_.AddPath(*owner.binary, scratch_);
  std::swap(scratch_.atoms, atoms_);
}

void PathCutter::DescribePath(const Owner& owner, const End& end) {
  const bool stays = end.owner.binary == owner.binary;
  Path& path = scratch_;
  path.start = owner.InSection(*start_);
  path.ending = end.ending;
  path.next = 0;
  if (end.ending == Ending::kException) {
    path.next = (stays ? end.owner : owner).InSection(end.address);
  } else if (end.ending == Ending::kAddress && stays) {
    path.next = end.owner.InSection(end.address);
  } else if (end.ending == Ending::kAddress) {
    path.ending = end.owner.loss == Loss::kAmbiguous ? Ending::kGap : Ending::kOutside;
  }
}

Spot PathCutter::SpotOf(const Owner& owner, RuntimeAddress address) const {
  return tally_.journal->SpotOf(owner.binary,
                                owner.binary ? owner.InSection(address) : address.value);
}

// Code with no file is one frame. Where it is not known whose code ran, nor is what it called.
void PathCutter::JournalPath(const Owner& owner, const End& end) {
  if (!owner.binary && owner.loss != Loss::kNoFile && owner.loss != Loss::kUnmapped)
    return tally_.journal->Add(Passage{Passage::Kind::kLost});
  DescribePath(owner, end);
  Passage passage{Passage::Kind::kPath, SpotOf(owner, *start_).binary, scratch_};
  passage.path.atoms = atoms_;
  if (passage.path.ending != Ending::kGap) passage.to = SpotOf(end.owner, end.address);
  tally_.journal->Add(passage);
}

void PathCutter::JournalAddress(const End& end, size_t offset) {
  JournalWriter& journal = *tally_.journal;
  const Spot spot = SpotOf(end.owner, end.address);
  const auto arrive = [&] {
    journal.Arrive(job_.piece.bytes.data() + offset,
                   locator_.CurrentThread().value_or(Fragment::kNoThread), spot);
  };
  if (!stopped_at_target_.has_value()) return arrive();
  if (!counting_) return;
  if (!start_) arrive();
  journal.Add(Passage{.kind = Passage::Kind::kStop, .to = spot});
}

bool PathCutter::FollowReturnStack(Owner& owner, const End& end) {
  const Atoms atoms = std::exchange(atoms_, {});
  uint64_t at = start_ ? owner.InSection(*start_) |
                             (scratch_.settings.instruction_set == InstructionSet::kT32)
                       : 0;
  auto source = source_addresses_.begin();
  BlockGraph* graph = nullptr;
  Block block{};
  const auto in_memory = [&](uint64_t address) {
    return *start_ + graph->code().Distance(owner.InSection(*start_), address);
  };
  for (uint32_t i = 0; i < atoms.size(); ++i) {
    if (atoms_.empty()) {
      graph = owner.binary ? tally_.GraphOf(*owner.binary, scratch_.settings) : nullptr;
      if (!graph) return false;
    }
    block = atoms_.empty() ? graph->BlockAt(at) : graph->BlockAfter(block, atoms_.EndsTaken(), at);
    if (source != source_addresses_.end() && source->first == i) {
      // It names the branch that this atom is for. Those before it were not taken.
      const RuntimeAddress named = (source++)->second;
      for (; block.instructions && in_memory(block.last) < named;
           block = graph->BlockAt(block.after()))
        atoms_.Append(0, 1);
    }
    const bool taken = atoms[i] || block.IsTakenEitherWay();
    atoms_.Append(taken, 1);
    const RuntimeAddress after = in_memory(block.last) + (block.after() - block.last);
    at = taken && block.exit.kind == Instruction::Kind::kDirect ? block.exit.target : block.after();

    const bool target_is_implied = i + 1 < atoms.size() || end.ending == Ending::kException;
    if (taken && block.exit.kind == Instruction::Kind::kIndirect && target_is_implied) {
      if (return_stack_.empty()) {
        Count(owner, {Ending::kGap});
        owner = {.loss = Loss::kUnknownReturn};
        return false;
      }
      const RuntimeAddress marked = return_stack_.Pop().address;
      const RuntimeAddress target{marked.value & ~1ULL};
      const End predicted{Ending::kAddress, target, locator_.OwnerOf(target, executed_offset_)};
      // An exception's return is the last of the atoms, and this one is an ordinary branch.
      const bool ends_in_eret = std::exchange(returned_from_exception_, false);
      Count(owner, predicted);
      returned_from_exception_ = ends_in_eret;
      atoms_.clear();
      owner = predicted.owner;
      start_ = target;
      at = owner.InSection(marked);
      if (!context_->is_aarch64) {
        scratch_.settings.instruction_set = at & 1 ? InstructionSet::kT32 : InstructionSet::kA32;
      }
    }
    return_stack_.PushIf(taken && block.exit.is_call, {after});
  }
  return !owner.binary || owner.binary->code() ||
         (!atoms.empty() && end.ending != Ending::kException);
}

}  // namespace etmprof
