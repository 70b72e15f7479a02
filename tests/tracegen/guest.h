// The programs that run on the simulated machine. Nothing here knows about trace.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tracegen {

// How an instruction affects the flow.
enum class Kind { kCond, kJump, kCall, kIndirectJump, kIndirectCall, kReturn, kIsb, kSvc, kPlain };

inline bool IsBranch(Kind kind) { return kind <= Kind::kReturn; }
inline bool IsIndirect(Kind kind) { return IsBranch(kind) && kind >= Kind::kIndirectJump; }
inline bool IsCall(Kind kind) { return kind == Kind::kCall || kind == Kind::kIndirectCall; }

// Straight-line code of which only the last instruction may change the flow, by ELF address.
struct Block {
  const struct GuestBinary* binary = nullptr;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t target = 0;  // Of a direct branch.
  Kind kind = Kind::kPlain;
};

struct GuestBinary {
  std::filesystem::path source;
  std::string recorded_path;
  std::string build_id;  // Bytes.
  bool is_movable = true;
  struct Segment {
    uint64_t address, offset, size;
  };
  std::vector<Segment> segments;  // The executable ones, by address.
  std::string code;               // Of each in turn.

  static GuestBinary Load(const std::filesystem::path& elf_file);

  uint64_t end() const { return segments.back().address + segments.back().size; }
  uint64_t OffsetOf(uint64_t address) const;
  uint64_t AddressOf(uint64_t offset) const;
  // Between an address and its place in `code`.
  uint64_t PositionOf(uint64_t address) const;
  uint64_t AddressAt(uint64_t position) const;

  // Up to and including the first instruction that is not plain, or `most` instructions.
  Block BlockAt(uint64_t start, uint64_t most = UINT32_MAX) const;
};

// A process, as the blocks that it runs. After the last comes one with no binary.
struct GuestProcess {
  std::string name;
  std::function<Block()> next_block;
};

}  // namespace tracegen
