#include "etm/engines/paths/path_cutter.h"

namespace etmprof {

using enum Packet::Type;

PathCutter::PathCutter(const Job& job, Scope scope, Locator& locator, PathSink& sink)
    : job_(job), scope_(scope), locator_(locator), sink_(sink) {
  sink_.return_stack.clear();
}

void PathCutter::Consume(const Packet& packet) {
  counting_ = packet.offset >= job_.piece.counted_from;
  if (packet.type == kAsync) last_sync_ = packet.offset;
  if (packet.type == kTraceInfo) {
    locator_.NoteTraceInfo();
    if (sink_.keeps_order()) sink_.journal()->NoteCycleThreshold(packet.cycles.value_or(0));
  }
  if (!is_synced()) return AwaitSync(packet);

  switch (packet.type) {
    case kAtoms:
      open_.path.atoms.Append(packet.atom_bits, packet.atom_count);
      executed_offset_ = packet.offset;
      open_.returns_from_exception = false;
      break;
    case kAddress: OnAddress(packet); break;
    case kContext: SetContext(*packet.context); break;
    case kException:
      stopped_at_target_ = packet.stopped_at_target;
      executed_offset_ = packet.offset;
      break;
    case kTimestamp:
    case kTimestampMarker:
    case kCycleCount: NoteTiming(packet); break;
    case kExceptionReturn: open_.returns_from_exception = true; break;
    case kSourceAddress:
      if (!start_) start_ = packet.address;
      source_addresses_.push_back({open_.path.atoms.size(), packet.address});
      open_.path.atoms.Append(1, 1);
      break;
    case kTraceOn:
    case kReset:
    case kTransaction: Interrupt(); break;
    case kUnsynced:
    case kOverflow:
    case kDiscard:
    case kBad: Break(packet); break;
    default: break;
  }
}

void PathCutter::NoteAtoms(size_t offset) {
  counting_ = offset >= job_.piece.counted_from;
  executed_offset_ = offset;
  open_.returns_from_exception = false;
}

void PathCutter::NoteTiming(const Packet& packet) {
  JournalWriter* const journal = sink_.journal();
  if (!journal) return;
  if (packet.type == kTimestamp) journal->NoteTimestamp(PlaceInFragment(), packet.timestamp);
  if (packet.type == kTimestampMarker) journal->NoteMarker(PlaceInFragment());
  if (packet.type == kCycleCount && counting_)
    journal->NoteCycles(PlaceInFragment(), packet.cycles);
}

void PathCutter::ConsumeAtoms(Bytes atom_packets, size_t offset) {
  if (atom_packets.empty()) return;
  AppendAtoms(atom_packets, open_.path.atoms);
  NoteAtoms(offset);
}

void PathCutter::ConsumeAtoms(const Atoms& atoms, size_t offset) {
  if (atoms.empty()) return;
  RequireRoom(open_.path.atoms, atoms.size());
  open_.path.atoms.Append(atoms, 0, atoms.size());
  NoteAtoms(offset);
}

void PathCutter::AwaitSync(const Packet& packet) {
  Losses uncounted;
  sync_.Await(packet, counting_ ? sink_.counts.losses : uncounted);
  if (is_synced()) return Open(std::nullopt, packet.offset + packet.size);
  if (counting_ && packet.type != kAsync && packet.type != kPadding) sink_.NoteLoss();
}

void PathCutter::Break(const Packet& packet) {
  Interrupt();
  sync_.Break();
  context_.reset();
  if (!counting_) return;
  sink_.NoteLoss();
  Losses& losses = sink_.counts.losses;
  if (packet.type == kBad) losses.Add(Loss::kBadPacket);
  if (packet.type == kOverflow) losses.Add(Loss::kOverflow);
  if (packet.type == kUnsynced) losses.Add(Loss::kUnsynced, packet.size);
}

void PathCutter::SetContext(const Context& context) {
  if (context_ && context_->exception_level != context.exception_level) {
    open_.returns_from_exception = true;
  }
  if (!context_ && !open_.path.atoms.empty()) Interrupt();
  context_ = context;
  locator_.SetContext(context);
  sink_.return_stack.ForgetNodes();
}

void PathCutter::OnAddress(const Packet& packet) {
  // The path ran in the old context, and the address is in the new one.
  Locate();
  if (packet.context) SetContext(*packet.context);

  const bool is_exception = stopped_at_target_.has_value(), ran_on = stopped_at_target_ == false;
  const OwnedAddress end{locator_.OwnerOf(packet.address, executed_offset_), packet.address};
  if (!ran_on && open_.from.owner.binary != end.owner.binary && module_returns_.Take(end.address))
    open_.returns_from_exception = true;
  Close(ran_on ? Ending::kException : Ending::kAddress, end);

  if (!is_exception || (counting_ && !start_)) sink_.Arrive(packet.offset, locator_, end);
  if (is_exception && counting_) sink_.Stop(end);
  if (is_exception && job_.source.unit.is_ete()) module_returns_.NoteException(end);

  is_thumb_ = packet.is_thumb;
  // After an exception, the handler's address follows only if the handler is traced.
  Open(stopped_at_target_ ? std::nullopt : std::optional(packet.address),
       packet.offset + packet.size);
}

void PathCutter::Interrupt() {
  Locate();
  const auto at = BetweenPaths() ? std::optional(open_.from) : std::nullopt;
  Close(Ending::kGap, {});
  sink_.Pause(at);
  sink_.return_stack.clear();
  start_.reset();
  open_.path.atoms.clear();
  source_addresses_.clear();
  stopped_at_target_.reset();
}

void PathCutter::Open(std::optional<RuntimeAddress> start, size_t offset) {
  start_ = start;
  open_.path.atoms.clear();
  stopped_at_target_.reset();
  source_addresses_.clear();
  open_.returns_from_exception = false;
  opened_offset_ = offset;
  sync_before_open_ = last_sync_;
}

Piece PathCutter::TakeRemainder() {
  if (sink_.keeps_times()) sink_.journal()->AbandonPath();
  const size_t from = std::max(opened_offset_, job_.piece.counted_from);
  return {job_.piece.bytes.subspan(sync_before_open_), from - sync_before_open_};
}

void PathCutter::Locate() {
  using enum InstructionSet;
  const bool is_aarch64 = !context_ || context_->is_aarch64;
  open_.path.settings = {is_aarch64  ? kA64
                         : is_thumb_ ? kT32
                                     : kA32,
                         job_.source.unit.waits_make_atoms()};
  open_.from = start_ && context_
                   ? OwnedAddress{locator_.OwnerOf(*start_, executed_offset_), *start_}
                   : OwnedAddress{{.loss = Loss::kNoAddress}};
}

void PathCutter::Close(Ending ending, const OwnedAddress& end) {
  const bool ran_on = ending == Ending::kException && start_ && *start_ != end.address;
  if (!counting_ || (open_.path.atoms.empty() && !ran_on)) return;
  const Owner& owner = open_.from.owner;
  if (scope_ == Scope::kPathsWithoutCode && owner.binary && owner.binary->code_for_paths()) {
    open_.EndAt(ending, end);
    return source_addresses_.empty() ? sink_.AddUncounted(open_) : sink_.AddUnknown();
  }
  const auto owner_of = [&](RuntimeAddress address) {
    return locator_.OwnerOf(address, executed_offset_);
  };
  if (job_.source.unit.uses_return_stack()
          ? SplitAtImpliedReturns(open_, ending, source_addresses_, owner_of, sink_)
          : source_addresses_.empty()) {
    open_.EndAt(ending, end);
    return sink_.Add(open_);
  }
  sink_.return_stack.clear();
  sink_.AddUnknown();
  if (owner.loss) sink_.counts.losses.Add(*owner.loss);
  if (owner.binary) sink_.counts.SectionOf(*owner.binary).losses.Add(Loss::kNeedsBinary);
}

}  // namespace etmprof
