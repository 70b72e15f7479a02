#pragma once

#include "etm/engines/locator.h"
#include "etm/engines/return_stack.h"
#include "etm/engines/tally.h"

namespace etmprof {

// Cuts a piece's packets into paths, finds the binary of each, and counts what belongs to none.
// It needs no code, except to follow a return stack.
class PathCutter {
 public:
  enum class Scope {
    kAllPaths,
    kPathsWithoutCode,  // OpenCSD follows the rest.
  };

  PathCutter(const Job& job, Scope scope, Locator& locator, Tally& tally);

  void Consume(const Packet& packet);
  // The same for a run of atom packets, once synchronised.
  void ConsumeAtoms(Bytes atom_packets, size_t offset);
  void ConsumeAtoms(const Atoms& atoms, size_t offset);
  // Call after the last packet.
  void Finish() { Interrupt(); }

  bool is_synced() const { return sync_ == Sync::kSynced; }

  // Where execution is, if that is known and nothing has happened since. Someone else may then
  // count whole paths, and say with SkipTo() where they led.
  std::optional<RuntimeAddress> BetweenPaths() const {
    return atoms_.empty() && !stopped_at_target_ && context_ ? start_ : std::nullopt;
  }
  void SkipTo(RuntimeAddress address, size_t offset) { Open(address, offset); }

  // The same for paths that end in predicted returns, and so at no packet.
  void MoveTo(RuntimeAddress address) { start_ = address; }
  ReturnStack& return_stack() { return return_stack_; }
  // Whether an exception that has not returned yet stopped a module: anywhere, or there.
  bool AwaitsReturn() const { return !interrupted_.empty(); }
  bool AwaitsReturnTo(RuntimeAddress address) const {
    return std::ranges::find(interrupted_, address) != interrupted_.end();
  }

  // What is left of the piece if the open path is abandoned, with the sync point that it needs.
  Piece Remainder() const;

 private:
  enum class Sync { kNone, kAwaitingInfo, kSynced };
  struct End;

  void NoteAtoms(size_t offset);
  void AwaitSync(const Packet& packet);
  void SetContext(const Context& context);
  void OnAddress(const Packet& packet);
  void NoteInterruption(const End& end);
  // Ends the open path without knowing what came next.
  void Interrupt();
  void Open(std::optional<RuntimeAddress> start, size_t offset);
  void Lose(Loss cause, uint64_t count = 1);

  struct End {
    Ending ending;  // kAddress also for one in another binary.
    RuntimeAddress address;
    Owner owner;
  };
  void Close(Owner owner, const End& end);
  void Count(const Owner& owner, const End& end);
  // Counts the path's parts up to each predicted return, and leaves the last part open. False if
  // the stack cannot be followed, which loses the rest.
  bool FollowReturnStack(Owner& owner, const End& end);
  PathSettings Settings() const;
  // Sets the ending of `scratch_`, and where it starts.
  void DescribePath(const Owner& owner, const End& end);

  // These are for the tally's journal, and need one.
  Spot SpotOf(const Owner& owner, RuntimeAddress address) const;
  void JournalPath(const Owner& owner, const End& end);
  void JournalAddress(const End& end, size_t offset);

  const Job& job_;
  const Scope scope_;
  Locator& locator_;
  Tally& tally_;

  Sync sync_ = Sync::kNone;
  bool counting_ = false;
  std::optional<Context> context_;
  std::optional<bool> stopped_at_target_;  // Set between an exception and its address.
  ReturnStack& return_stack_;  // The tally's, which is too large to make for each piece.
  // ETE does not mark a return from an exception. From the kernel to a module, with no change of
  // context, only the address tells it from a branch.
  std::vector<RuntimeAddress> interrupted_;

  // The open path.
  std::optional<RuntimeAddress> start_;
  bool is_thumb_ = false;
  Atoms atoms_;
  bool returned_from_exception_ = false;
  // Each with the index of its atom. Only the code can turn them into atoms.
  std::vector<std::pair<uint32_t, RuntimeAddress>> source_addresses_;
  size_t executed_offset_ = 0;  // Of its last atom or exception, which dates it.
  size_t opened_offset_ = 0;
  size_t sync_before_open_ = 0;
  size_t last_sync_ = 0;

  Path scratch_;
};

}  // namespace etmprof
