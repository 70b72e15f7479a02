// A path as an engine finds it, between two runtime addresses, and the one rule that turns that
// into a path of one binary.

#pragma once

#include "branchlist/path.h"
#include "recording/region.h"

namespace etmprof {

// An address, with whose code is there.
struct OwnedAddress {
  Owner owner;
  RuntimeAddress address;

  uint64_t InSection() const { return owner.InSection(address); }
};

struct TracedPath {
  OwnedAddress from, to;
  bool returns_from_exception = false;
  Path path;  // The engine sets its atoms and settings, and EndAt() the rest.

  // `ending` is kAddress also for an address in another binary.
  void EndAt(Ending ending, const OwnedAddress& end) {
    to = end;
    path.start = from.InSection();
    path.ending = ending;
    path.next = 0;
    if (ending == Ending::kException) {
      path.next = (stays() ? to : from).owner.InSection(to.address);
    } else if (ending == Ending::kAddress && stays()) {
      path.next = to.InSection();
    } else if (ending == Ending::kAddress) {
      path.ending = to.owner.loss == Loss::kAmbiguous ? Ending::kGap : Ending::kOutside;
    }
  }

  // Whether it is known whose code ran, be that code with no file.
  bool has_known_owner() const {
    return from.owner.binary || from.owner.loss == Loss::kNoFile ||
           from.owner.loss == Loss::kUnmapped;
  }
  bool BranchesIntoAnotherBinary() const {
    return path.ending == Ending::kOutside && to.owner.binary && has_known_owner() &&
           path.atoms.EndsTaken() && !returns_from_exception;
  }

 private:
  bool stays() const { return to.owner.binary == from.owner.binary; }
};

// Throws if a path would pass its limit with so many more atoms.
void RequireRoom(const Atoms& atoms, size_t more);
void AppendAtoms(Bytes atom_packets, Atoms& atoms);

}  // namespace etmprof
