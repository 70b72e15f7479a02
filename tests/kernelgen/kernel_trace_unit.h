#pragma once

#include <map>
#include <string>
#include <tuple>

#include "tests/kernelgen/opcode.h"
#include "tests/tracegen/packet_writer.h"

namespace kernelgen {

// A plugin cannot read registers, so this address stands for all user code.
inline constexpr uint64_t kUserAddress = 0x400000;

// A trace unit that traces EL1 only: decides which packets to write as the kernel runs.
class KernelTraceUnit {
 public:
  explicit KernelTraceUnit(bool is_ete) : is_ete_(is_ete), packets_(is_ete, false) {}

  // An exception from user code turns the trace on.
  void Enter(uint64_t vector);
  // Any instruction but a plain one ran, and `next` ran after it.
  void Waypoint(Kind kind, bool is_taken, uint64_t next);
  void Exception(uint8_t type, uint64_t return_address, uint64_t vector);
  // The next ISB shows the new process.
  void WroteContextId();
  void EndChunk();

  // Each after its 8-byte size. They are raw for ETE, and in frames for ETMv4.
  const std::string& chunks() const { return chunks_; }
  // The trace from each address to the next, as lines of "START ATOMS ENDING NEXT COUNT". The
  // ending is x if NEXT is an exception's return address, and otherwise a.
  std::string PathsText() const;

 private:
  void AddressWithContext(uint64_t address);
  void Timestamp() { packets_.Timestamp(clock_ += 10); }
  void EndPath(char ending, uint64_t next);

  const bool is_ete_;
  tracegen::PacketWriter packets_;
  std::string chunks_;
  uint64_t clock_ = 1000;
  bool is_child_ = false;
  bool owes_context_ = false;
  uint64_t path_start_ = 0;
  std::string path_atoms_;
  std::map<std::tuple<uint64_t, std::string, char, uint64_t>, uint64_t> paths_;
};

}  // namespace kernelgen
