#include "etm/engines/paths/traced_path.h"

#include <utility>

#include "etm/packets/tables.h"
#include "io/error.h"

namespace etmprof {

void RequireRoom(const Atoms& atoms, size_t more) {
  // Trace units send an address with each sync point, every few kilobytes.
  if (atoms.size() + more > Atoms::kMost)
    throw Error("a path passes the limit of 2 billion atoms. Record with periodic sync points");
}

void AppendAtoms(Bytes atom_packets, Atoms& atoms) {
  RequireRoom(atoms, 24 * atom_packets.size());
  uint64_t bits = 0;
  uint32_t count = 0;
  for (const uint8_t header : atom_packets) {
    const AtomPattern pattern = kAtomPatterns[header];
    if (count + pattern.count > 64) atoms.Append(std::exchange(bits, 0), std::exchange(count, 0));
    bits |= uint64_t{pattern.bits} << count;
    count += pattern.count;
  }
  if (count) atoms.Append(bits, count);
}

}  // namespace etmprof
