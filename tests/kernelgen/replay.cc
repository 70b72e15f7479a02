#include "tests/kernelgen/replay.h"

#include <set>
#include <vector>

#include "io/byte_reader.h"
#include "io/error.h"
#include "tests/kernelgen/flow_format.h"
#include "tests/kernelgen/opcode.h"

namespace kernelgen {
namespace {

using etmprof::Error;

// These come after the last instruction that started. Any other is that instruction's fault.
bool LetsInstructionComplete(const Exception& exception) {
  constexpr uint8_t kCall = 2, kInstructionFault = 11, kInterrupt = 14;
  return exception.type == kCall || exception.type == kInstructionFault ||
         exception.type == kInterrupt;
}

// What a block did is known only from where the next one starts, so it runs one block behind.
class Cpu {
 public:
  Cpu(std::span<const Exception> exceptions, KernelTraceUnit& unit)
      : exceptions_(exceptions), unit_(unit) {
    for (const Exception& exception : exceptions) vectors_.insert(exception.vector);
  }

  void DefineBlock(etmprof::ByteReader& words) {
    Block& block = blocks_.emplace_back(Block{words.U64()});
    for (uint32_t left = words.U32(); left > 0; --left) block.instructions.push_back({words.U32()});
  }

  void CutLastBlock(uint32_t started) { started_ = started; }

  void GoTo(uint32_t block) {
    const uint64_t next = block == kUserCode ? kUserAddress : blocks_.at(block).address;
    if (vectors_.contains(next)) {
      TakeException(next);
    } else if (last_ != kUserCode) {
      RunLastBlock(started_, next);
    } else {
      throw Error("the kernel was entered at {:x} without an exception", next);
    }
    last_ = block;
    started_ = block == kUserCode ? 0 : blocks_[block].instructions.size();
  }

  Truth Finish() {
    if (!exceptions_.empty()) throw Error("QEMU logged more exceptions than the flow has");
    unit_.EndChunk();
    for (const Block& block : blocks_) {
      uint64_t address = block.address;
      for (const auto& [opcode, count] : block.instructions) {
        if (count) truth_.instructions[{address, opcode}] += count;
        address += 4;
      }
    }
    return std::move(truth_);
  }

 private:
  struct Instruction {
    uint32_t opcode;
    uint64_t count = 0;
  };
  struct Block {
    uint64_t address;
    std::vector<Instruction> instructions;
  };

  void TakeException(uint64_t vector) {
    if (exceptions_.empty() || exceptions_.front().vector != vector) {
      throw Error("QEMU logged no exception for the vector at {:x}", vector);
    }
    const Exception& exception = exceptions_.front();
    exceptions_ = exceptions_.subspan(1);
    // An interrupt may be taken from user code before any of it has run.
    const bool is_from_user = !IsKernel(exception.return_address);
    if (last_ != kUserCode) {
      RunLastBlock(started_ - !LetsInstructionComplete(exception),
                   is_from_user ? kUserAddress : exception.return_address);
    }
    if (is_from_user) {
      unit_.Enter(vector);
    } else {
      unit_.Exception(exception.type, exception.return_address, vector);
    }
  }

  void RunLastBlock(size_t completed, uint64_t next) {
    Block& block = blocks_[last_];
    for (size_t i = 0; i < completed; ++i) {
      const uint64_t address = block.address + 4 * i;
      Run(block.instructions.at(i), address, i + 1 < completed ? address + 4 : next);
    }
  }

  void Run(Instruction& instruction, uint64_t address, uint64_t next) {
    const Kind kind = KindOf(instruction.opcode);
    const bool is_direct = kind == Kind::kJump || kind == Kind::kConditional;
    const bool branches =
        kind == Kind::kIndirect || (is_direct && next == TargetOf(instruction.opcode, address));
    const bool falls_through = kind != Kind::kJump && next == address + 4;
    if (!branches && !falls_through && kind != Kind::kExceptionReturn) {
      throw Error("the flow breaks at {:x}", address);
    }
    ++instruction.count;
    if (branches) ++truth_.branches[{address, next}];
    if (WritesContextId(instruction.opcode)) unit_.WroteContextId();
    if (kind != Kind::kPlain) unit_.Waypoint(kind, branches || kind != Kind::kConditional, next);
  }

  std::span<const Exception> exceptions_;  // Those still to come.
  KernelTraceUnit& unit_;
  std::set<uint64_t> vectors_;
  std::vector<Block> blocks_;
  uint32_t last_ = kUserCode;
  size_t started_ = 0;
  Truth truth_;
};

}  // namespace

Truth Replay(etmprof::Bytes flow, std::span<const Exception> exceptions, KernelTraceUnit& unit) {
  Cpu cpu(exceptions, unit);
  for (etmprof::ByteReader words(flow, "the flow file"); !words.empty();) {
    switch (const uint32_t word = words.U32()) {
      case kDefineBlock: cpu.DefineBlock(words); break;
      case kPartialBlock: cpu.CutLastBlock(words.U32()); break;
      default: cpu.GoTo(word);
    }
  }
  return cpu.Finish();
}

}  // namespace kernelgen
