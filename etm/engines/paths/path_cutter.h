#pragma once

#include "etm/engines/paths/implied_returns.h"
#include "etm/engines/paths/locator.h"
#include "etm/engines/paths/module_returns.h"
#include "etm/engines/paths/path_sink.h"
#include "etm/engines/paths/return_stack.h"
#include "etm/engines/paths/sync_tracker.h"

namespace etmprof {

// Cuts a piece's packets into paths, one packet at a time, and gives them to the sink.
class PathCutter {
 public:
  enum class Scope {
    kAllPaths,
    kPathsWithoutCode,  // OpenCSD follows the rest.
  };

  PathCutter(const Job& job, Scope scope, Locator& locator, PathSink& sink);

  void Consume(const Packet& packet);
  // The same for a run of atom packets, once synchronised.
  void ConsumeAtoms(Bytes atom_packets, size_t offset);
  void ConsumeAtoms(const Atoms& atoms, size_t offset);
  // Call after the last packet.
  void Finish() { Interrupt(); }

  bool is_synced() const { return sync_.is_synced(); }

  // Where execution is, if that is known and nothing has happened since. Someone else may then
  // count whole paths, and say with SkipTo() where they led.
  std::optional<RuntimeAddress> BetweenPaths() const {
    return open_.path.atoms.empty() && !stopped_at_target_ && context_ ? start_ : std::nullopt;
  }
  void SkipTo(RuntimeAddress address, size_t offset) { Open(address, offset); }

  // The same for paths that end in predicted returns, and so at no packet.
  void MoveTo(RuntimeAddress address) { start_ = address; }
  // How many atoms the journal's open fragment has, with those of the open path.
  uint64_t PlaceInFragment() const {
    return sink_.keeps_order() ? sink_.journal()->atoms() + open_.path.atoms.size() : 0;
  }
  const ModuleReturns& module_returns() const { return module_returns_; }

  // Abandons the open path, and gives what is left of the piece, with the sync point that it needs.
  Piece TakeRemainder();

 private:
  void NoteAtoms(size_t offset);
  void NoteTiming(const Packet& packet);
  void AwaitSync(const Packet& packet);
  void Break(const Packet& packet);
  void SetContext(const Context& context);
  void OnAddress(const Packet& packet);
  // Ends the open path without knowing what came next.
  void Interrupt();

  void Open(std::optional<RuntimeAddress> start, size_t offset);
  // Settles whose code the open path ran in. It must come before a change of context.
  void Locate();
  void Close(Ending ending, const OwnedAddress& end);

  const Job& job_;
  const Scope scope_;
  Locator& locator_;
  PathSink& sink_;

  SyncTracker sync_;
  bool counting_ = false;
  std::optional<Context> context_;
  std::optional<bool> stopped_at_target_;  // Set between an exception and its address.
  ModuleReturns module_returns_;

  // The open path.
  TracedPath open_;
  std::optional<RuntimeAddress> start_;
  bool is_thumb_ = false;
  std::vector<SourceAddress> source_addresses_;
  size_t executed_offset_ = 0;  // Of its last atom or exception, which dates it.
  size_t opened_offset_ = 0;
  size_t sync_before_open_ = 0;
  size_t last_sync_ = 0;
};

}  // namespace etmprof
