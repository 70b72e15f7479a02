#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

namespace tracegen {

struct GuestContext {
  uint32_t thread = 0;
  uint8_t exception_level = 0;
  bool is_aarch64 = true;
};

// Spells ETMv4 and ETE packets, each in its shortest form.
class PacketWriter {
 public:
  enum ExceptionType : uint8_t { kSystemCall = 2, kDataFault = 12, kInterrupt = 14 };

  PacketWriter(bool is_ete, bool thread_in_vmid)
      : is_ete_(is_ete), thread_in_vmid_(thread_in_vmid) {}

  std::string bytes;  // The owner drains it.
  size_t since_sync = 0;
  uint8_t cycle_threshold = 0;  // Below 128. Trace Info has it.

  // Atoms wait until there are enough for a long packet, or something else is written.
  void Atom(bool taken);
  void Flush();

  void Sync();  // An A-sync and a Trace Info.
  void TraceOn() { Put({0x04}); }
  void Overflow() { Put({0x00, 0x05}); }
  void ExceptionReturn() { Put({0x07}); }
  void Address(uint64_t address);
  void AddressWithContext(uint64_t address, GuestContext context);
  void Exception(ExceptionType type, uint64_t address, bool at_branch_target);
  void Timestamp(uint64_t time);
  void CycleCount(uint64_t cycles);
  void UnknownCycleCount() { Put({0x0f}); }
  void Put(std::initializer_list<uint8_t> packet);

 private:
  void PutAtomPacket();
  void PutLongAddress(uint8_t header, uint64_t address, int size);
  void PutLittleEndian(uint64_t value, int size);
  void Remember(uint64_t address) { history_ = {address, history_[0], history_[1]}; }

  const bool is_ete_;
  const bool thread_in_vmid_;
  uint32_t atoms_ = 0;  // Bit 0 is the oldest.
  int atom_count_ = 0;
  std::array<uint64_t, 3> history_{};
  uint64_t last_time_ = 0;
};

}  // namespace tracegen
