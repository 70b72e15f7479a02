// The programs that run on the simulated machine. Nothing here knows about trace.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tracegen {

// How an instruction affects the flow. The last two are for an empty block, at the instruction
// that a signal kept from running.
enum class Kind {
  kCond,
  kJump,
  kCall,
  kIndirectJump,
  kIndirectCall,
  kReturn,
  kIsb,
  kSvc,
  kPlain,
  kSignal,
  kFault
};

inline bool IsBranch(Kind kind) { return kind <= Kind::kReturn; }
inline bool IsIndirect(Kind kind) { return IsBranch(kind) && kind >= Kind::kIndirectJump; }
inline bool IsCall(Kind kind) { return kind == Kind::kCall || kind == Kind::kIndirectCall; }
inline bool IsSignal(Kind kind) { return kind >= Kind::kSignal; }

// Straight-line code of which only the last instruction may change the flow, by ELF address.
struct Block {
  const struct GuestBinary* binary = nullptr;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t target = 0;  // Of a direct branch.
  Kind kind = Kind::kPlain;
  uint32_t new_thread = 0;               // The number of the thread that its system call makes.
  const struct Frame* caller = nullptr;  // Null in a thread's first function, or if not known.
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
  // With no file, it has only the code that signal handlers return to.
  static GuestBinary Vdso(const std::filesystem::path& elf_file = {});

  uint64_t end() const { return segments.back().address + segments.back().size; }
  // Of the vDSO's code that signal handlers return to.
  uint64_t SigreturnAddress() const;
  uint64_t OffsetOf(uint64_t address) const;
  uint64_t AddressOf(uint64_t offset) const;
  // Between an address and its place in `code`.
  uint64_t PositionOf(uint64_t address) const;
  uint64_t AddressAt(uint64_t position) const;

  // Up to and including the first instruction that is not plain, or `most` instructions.
  Block BlockAt(uint64_t start, uint64_t most = UINT32_MAX) const;
};

// A thread, as the blocks that it runs. After the last comes one with no binary.
using GuestThread = std::function<Block()>;

struct GuestProcess {
  std::string name;
  GuestThread next_block;                             // Its first thread.
  std::function<GuestThread(uint32_t)> later_thread;  // For a block's `new_thread`.
};

}  // namespace tracegen
